package metadata

import (
	"testing"

	"github.com/kserve-broker/kserve/config"
)

func TestEveryKindOfRecordHasAPolicy(t *testing.T) {
	for _, r := range RecordKinds() {
		if p := RecordPolicy(r); p.Reset == 0 || p.Backup == 0 {
			t.Errorf("%T has the policy %+v: say in policy.go what a reset and a backup do with it", r, p)
		}
	}
}

func TestEveryInternalTopicHasAPolicy(t *testing.T) {
	for name := range new(config.Node).InternalTopics() {
		if !IsInternal(name) {
			t.Errorf("%s has no policy: say in policy.go what a reset and a backup do with it", name)
		}
	}
	for _, row := range policies.internalTopics {
		if row.Reset == 0 || row.Backup == 0 {
			t.Errorf("%s has only a part of a policy: %+v", row.name, row.Policy)
		}
	}
}
