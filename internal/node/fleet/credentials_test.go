package fleet

import (
	"fmt"
	"testing"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

const (
	withLogins = "listeners=SASL_PLAINTEXT://h:9092 sasl.enabled.mechanisms=SCRAM-SHA-512 "
	twoUsers   = "users: [{name: alice, password: a, mechanisms: [SCRAM-SHA-512]}, {name: bob, password: b, mechanisms: [SCRAM-SHA-512]}]"
)

func (m *machine) storesUsers(f *Fleet, want string) {
	m.t.Helper()
	var users []string
	for id := range f.Metadata().Credentials.All() {
		users = append(users, id.User)
	}
	if got := fmt.Sprint(users); got != want {
		m.t.Errorf("the cluster stores the users %s, want %s", got, want)
	}
}

func TestASeedStoresNoCredentialThatTheSettingsHide(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		m.refuses(m.seeded(1, withLogins+"sasl.user.alice=other", twoUsers), `seed.yaml:1: the user "alice" has another password`)
		f := m.await(m.start(m.seeded(1, withLogins+"sasl.user.alice=a", twoUsers)))
		m.storesUsers(f, "[bob]")
		m.check(f.Close())

		// A credential that was stored before the setting was given does not stop a reset.
		f = m.await(m.start(m.seeded(1, withLogins+"sasl.user.bob=b", twoUsers)))
		m.check(f.ForceReset(t.Context()))
		m.storesUsers(f, "[alice bob]")
	})
}

func TestFormattedCredentialsOutliveAReset(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		key := []byte("key")
		m.check(datadir.Preset(m.disk, "data", datadir.Formatting{ClusterID: "preset", Credentials: []config.Credential{{
			User: "pat", Mechanism: config.ScramSHA512, Iterations: 4096, Salt: key, StoredKey: key, ServerKey: key,
		}}}))
		f := m.await(m.start(m.options(3, 0, withLogins)))
		m.check(f.Reset(t.Context()))
		m.storesUsers(f, "[pat]")
		m.check(f.Close())

		whole, err := vfs.ReadFile(m.disk, "data/first-credentials")
		m.check(err)
		m.check(vfs.WriteAtomic(m.disk, "data/first-credentials", whole[:len(whole)-1]))
		m.refuses(m.options(3, 0, withLogins), "first-credentials is damaged")
	})
}
