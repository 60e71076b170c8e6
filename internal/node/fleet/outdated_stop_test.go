package fleet

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/fault"
)

// A marker that cannot be removed leaves what a kill does that comes just after the broker's registration.
func TestAKillThatLeavesTheLastCleanStopsMarkerLosesNothing(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		const seed = "topics: [{name: t, records: [first]}]"
		m.check(m.await(m.start(m.seeded(1, "", seed))).Close())
		m.disk.Intercept(func(op vfs.Op, name string) error {
			if op == vfs.OpRemove && filepath.Base(name) == "clean-stop" {
				return errors.New("not yet")
			}
			return nil
		})
		f := m.await(m.start(m.options(1, 0, "")))
		m.check(m.seedClient(f).ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: []byte("second")}).FirstErr())
		kill, err := f.Inject(t.Context(), fault.Fault{Kind: fault.Kill, Broker: new(int32(1))})
		m.check(err)
		m.disk.Intercept(nil)
		m.check(second(vfs.ReadFile(m.disk, "data/clean-stop")))
		m.check(f.Heal(t.Context(), kill.ID))
		m.holdsRecords(f, "t", "0@0:first 0@1:second")
	})
}
