//go:build ecosystem

package clients_test

import (
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
	"github.com/kserve-broker/kserve/compat_test/internal/script"
)

func TestPacedClientsFollowTheirSubscriptions(t *testing.T) {
	t.Parallel()
	c := kserve.Start(t, kserve.Options{Brokers: 1})
	for _, name := range []string{"a", "b", "c"} {
		clustertest.CreateTopic(t, c, raw.Topic{Name: name, Partitions: 2, Factor: 1})
	}
	for library, want := range map[string]string{"kafka-python": "a\na c\n", "confluent-kafka": "a\nc\n"} {
		t.Run(library, func(t *testing.T) {
			got, err := script.Python("testdata/resubscribe.py").Run(rig.Context(t), c.Addrs()[0], library)
			must.NoError(t, err)
			if got != want {
				t.Errorf("the first and the last assignment are of the topics %q, want %q", got, want)
			}
		})
	}
}
