package reset

import (
	"reflect"
	"testing"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// The tests that reset whole clusters are in package fleet.
func TestEveryKindOfRecordThatAResetRevertsHasAStep(t *testing.T) {
	hasStep := map[reflect.Type]bool{}
	for _, phase := range new(Applier).phases(nil) {
		for _, s := range phase {
			hasStep[reflect.TypeOf(s.reverts)] = true
		}
	}
	for _, r := range metadata.RecordKinds() {
		reverts := metadata.RecordPolicy(r).Reset == metadata.ResetReverts
		if reverts != hasStep[reflect.TypeOf(r)] {
			t.Errorf("%T: the policy reverts it: %v, but it has a step: %v", r, reverts, !reverts)
		}
	}
}
