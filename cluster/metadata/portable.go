package metadata

import (
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
)

// isLocal reports whether a record belongs to this cluster only, so that a backup does not copy it.
func isLocal(r Record) bool {
	overrides, isOverrides := r.(*BrokerOverrides)
	return RecordPolicy(r).Backup != BackupCopies || isOverrides && overrides.Broker != ids.NoNode
}

// Portable encodes the records that mean the same in another cluster, which are those that a backup copies.
func (im *Image) Portable() []byte { return Encode(slices.DeleteFunc(im.records(), isLocal)) }

// ApplyPortable applies what [Image.Portable] has encoded, and refuses any other record. The draft is that of a new
// cluster, so it takes on the format that the records need.
func (d *Draft) ApplyPortable(data []byte) error {
	records, err := decode(data)
	for i := 0; err == nil && i < len(records); i++ {
		if isLocal(records[i]) {
			return fmt.Errorf("a record of kind %d belongs to one cluster only", records[i].kind())
		}
		d.format = max(d.format, records[i].kind().format())
		err = d.Apply(records[i])
	}
	return err
}

// Snapshot encodes the draft as [Store.Restore] takes it.
func (d *Draft) Snapshot() []byte { return Encode(d.records()) }
