//go:build ecosystem

package clients_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
	"github.com/kserve-broker/kserve/compat_test/internal/script"
)

func TestOldJavaAndPythonClients(t *testing.T) {
	c := startThreeBrokers(t)
	atOnce(t, stories{
		"the distribution's kafka-python": func(t *testing.T) {
			testOldClient(t, c, "python", oldProgram(script.Python("testdata/oldclient.py").RunOnSystem))
		},
		"Java 2.8": func(t *testing.T) {
			testOldClient(t, c, "java", oldProgram(kafka.Program("testdata/OldClient.java").RunOnOldClient))

			client := clustertest.NewClient(t, c)
			clustertest.WriteValues(t, client, "java-copy", 0, "last")
			m := newMember(t, c, newFranzGoApp)
			m.join("reader", "java-copy", readCommitted)
			awaitRecords(t, 2, m)
			if got, want := m.read.takeRecords(), []string{"0 first", "0 last"}; !slices.Equal(got, want) {
				t.Errorf("a read_committed consumer got %q of the copy, want %q", got, want)
			}
			awaitOffsets(t, client, "java-copier", "java", 1)
		},
	})
}

// oldProgram is the oldClient of a program that takes the brokers, the name and the values, and
// prints what it read.
func oldProgram(run program) oldClient {
	return func(t *testing.T, brokers []string, name string, values []string) []string {
		out, err := run(rig.Context(t), append([]string{strings.Join(brokers, ","), name}, values...)...)
		must.NoError(t, err)
		return strings.Fields(out)
	}
}
