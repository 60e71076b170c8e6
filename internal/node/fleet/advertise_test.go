package fleet

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

func (m *machine) describe(f *Fleet, broker ids.Node) (clusterID, addrs string) {
	m.t.Helper()
	resp, err := f.Ask(m.t.Context(), broker, kmsg.NewPtrMetadataRequest())
	m.check(err)
	described := resp.(*kmsg.MetadataResponse)
	for _, b := range described.Brokers {
		addrs += fmt.Sprint(b.Host, ":", b.Port, " ")
	}
	return *described.ClusterID, addrs
}

func TestAddressesSetAtRunTimeLastAsLongAsTheFleet(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		f := m.run(2, 0)
		expect := func(when, want string) {
			t.Helper()
			for _, id := range []ids.Node{1, 2} {
				if _, got := m.describe(f, id); got != want {
					t.Errorf("%s: broker %d gives %s, want %s", when, id, got, want)
				}
			}
		}
		for _, bad := range [][]string{{"a:1"}, {"a:1", "0.0.0.0:2"}, {"a:1", "b"}, {"a:1", "b:0"}} {
			if err := f.Advertise(t.Context(), "", bad); !errors.Is(err, apierr.ErrInvalid) {
				t.Errorf("%v: got %v", bad, err)
			}
		}
		if err := f.Advertise(t.Context(), "other", nil); !errors.Is(err, apierr.ErrNotFound) {
			t.Errorf("an unknown listener: got %v", err)
		}
		expect("after refusals", "h:9092 h:9093 ")

		m.check(f.Advertise(t.Context(), "plaintext", []string{"a:1", " b:2"}))
		expect("once set", "a:1 b:2 ")
		if got := f.Metadata().Broker(1).PeerAddr(); got != "h:9092" {
			t.Errorf("followers dial %s", got)
		}
		m.check(f.Restart(t.Context(), 2))
		m.check(f.Reset(t.Context()))
		expect("after a restart and a reset", "a:1 b:2 ")
		m.check(f.Advertise(t.Context(), "", nil))
		expect("once withdrawn", "h:9092 h:9093 ")

		m.check(f.Advertise(t.Context(), "", []string{"a:1", "b:2"}))
		m.check(f.Close())
		f = m.run(2, 0)
		expect("in the next process", "h:9092 h:9093 ")
	})
}

func TestANewClusterTakesTheIDThatItIsGiven(t *testing.T) {
	for settings, want := range map[string]string{"": "preset", "cluster.id=set": "set"} {
		onOneMachine(t, func(t *testing.T, m *machine) {
			m.check(datadir.Preset(m.disk, "data", datadir.Formatting{ClusterID: "preset"}))
			for _, settings := range []string{settings, "cluster.id=later"} {
				f := m.await(m.start(m.options(2, 0, settings)))
				if got, _ := m.describe(f, 1); got != want {
					t.Errorf("with %q the id is %s, want %s", settings, got, want)
				}
				m.check(f.Close())
			}
			if err := datadir.Preset(m.disk, "data", datadir.Formatting{ClusterID: "again"}); !errors.Is(err, datadir.ErrFormatted) {
				t.Errorf("formatting again: got %v", err)
			}
		})
	}
}
