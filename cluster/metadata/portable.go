package metadata

import (
	"fmt"

	"github.com/kserve-broker/kserve/base/ids"
)

// portable reports whether a record means the same in another cluster: it names no broker and no topic.
func portable(r Record) bool {
	switch r := r.(type) {
	case *GroupOverrides, *ACLSet, *CredentialSet, *QuotaSet, *FeatureSet:
		return true
	case *BrokerOverrides:
		return r.Broker == ids.NoNode
	}
	return false
}

// Portable encodes the settings of the cluster and of groups, and the ACLs, credentials, quotas and features.
func (im *Image) Portable() []byte {
	var records []Record
	for _, r := range im.records() {
		if portable(r) {
			records = append(records, r)
		}
	}
	return Encode(records)
}

// ApplyPortable applies what [Image.Portable] has encoded, and refuses any other record.
func (d *Draft) ApplyPortable(data []byte) error {
	records, err := decode(data)
	for i := 0; err == nil && i < len(records); i++ {
		if !portable(records[i]) {
			return fmt.Errorf("a record of kind %d belongs to one cluster only", records[i].kind())
		}
		err = d.Apply(records[i])
	}
	return err
}

// Snapshot encodes the draft as [Store.Restore] takes it.
func (d *Draft) Snapshot() []byte { return Encode(d.records()) }
