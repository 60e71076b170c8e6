package fleet

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

func TestAResetReturnsToTheChosenLevels(t *testing.T) {
	const upgrade, downgrade = 1, 2
	onOneMachine(t, func(t *testing.T, m *machine) {
		f := m.await(m.start(m.options(1, 0, "initial.feature.levels=transaction.version=1,metadata.version=4.0")))
		m.check(second(f.Ask(t.Context(), 1, &kmsg.UpdateFeaturesRequest{FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
			{Feature: "transaction.version", MaxVersionLevel: 2, UpgradeType: upgrade},
			{Feature: "metadata.version", MaxVersionLevel: 33, UpgradeType: upgrade},
			{Feature: "group.version", UpgradeType: downgrade},
		}})))
		m.check(f.Reset(t.Context()))
		for name, want := range map[metadata.Feature]int16{
			metadata.TransactionVersion: 1, metadata.GroupVersion: 1, metadata.ShareVersion: 0, metadata.MetadataVersion: 33,
		} {
			if got := f.Metadata().Features.Level(name); got != want {
				t.Errorf("%s is at level %d, want %d", name, got, want)
			}
		}
	})
}
