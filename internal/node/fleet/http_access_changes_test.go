package fleet

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

func TestASecuredBrokerJoinsNoVoterThatLetsAnybodyIn(t *testing.T) {
	const accepted = "listener.security.protocol.map=CLIENTS:SASL_PLAINTEXT,BROKERS:PLAINTEXT,QUORUM:PLAINTEXT"
	const silent = "listener.security.protocol.map=CLIENTS:SASL_PLAINTEXT,BROKERS:PLAINTEXT"
	for name, tc := range map[string]struct {
		voter  []string
		broker string
		joins  bool
	}{
		"on loopback":            {[]string{"listeners=QUORUM://127.0.0.1:9209"}, silent, true},
		"on all interfaces":      {[]string{"listeners=QUORUM://:9209"}, silent, false},
		"accepted by the broker": {[]string{"listeners=QUORUM://:9209"}, accepted, true},
		"accepted by a secured voter": {
			[]string{"listeners=QUORUM://:9209", accepted, authorizer, "super.users=User:ANONYMOUS"}, silent, true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, quorum := newSite(t), []string{"controller.quorum.voters=9@127.0.0.1:9209", "controller.listener.names=QUORUM"}
				s.start(9, 0, slices.Concat(quorum, tc.voter, []string{"process.roles=controller"})...).await()
				secured := []string{"sasl.user.alice=secret", tc.broker}
				broker := s.start(1, 0, slices.Concat(quorum, brokerSettings(1, "SASL_PLAINTEXT", "PLAINTEXT"), secured)...)
				time.Sleep(10 * time.Second)
				log := broker.machine.logged()
				told := strings.Contains(log, "voter 9 has no security settings") && strings.Contains(log, "cluster.secret")
				if joined := broker.Metadata().Index > 0; joined != tc.joins || told == tc.joins {
					t.Errorf("joined: %t, want %t; the log:\n%s", joined, tc.joins, log)
				}
			})
		})
	}
}

func TestStoredTLSSettingsHoldFromTheFirstClientAfterARestart(t *testing.T) {
	const prefix = "listener.name.clients.ssl."
	wide, narrow := newIssuer(t), newIssuer(t)
	node, admin, mallory := wide.holder("node", loopback), narrow.holder("admin", loopback), wide.holder("mallory", loopback)
	anybody := visitor{name: "no certificate", tls: &tls.Config{InsecureSkipVerify: true}}
	var key string
	for _, setting := range node.asNode {
		_, text, _ := strings.Cut(setting, "=")
		key += text
	}
	stores := map[string]string{
		"first-key": key, "first-trust": pemOf("CERTIFICATE", wide.cert.Raw), "key": key, "trust": pemOf("CERTIFICATE", narrow.cert.Raw),
	}
	for missing, operator := range map[string]visitor{"nothing": admin, "key": admin, "trust": node} {
		t.Run(missing+" is missing", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				for name, text := range stores {
					wide.check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
				}
				settings := append(brokerSettings(1, "SSL", "PLAINTEXT"),
					"ssl.keystore.location="+filepath.Join(dir, "first-key"), "ssl.truststore.location="+filepath.Join(dir, "first-trust"))
				s := newSite(t)
				p := s.start(1, 0, settings...).await()
				addr := p.Addrs()[0]
				alter := func(v visitor, op kadm.IncrementalOp) {
					client := s.client(v, addr)
					defer client.Close()
					altered, err := kadm.NewClient(client).AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{
						{Op: op, Name: prefix + "client.auth", Value: new("required")},
						{Op: op, Name: prefix + "keystore.location", Value: new(filepath.Join(dir, "key"))},
						{Op: op, Name: prefix + "truststore.location", Value: new(filepath.Join(dir, "trust"))},
					}, 1)
					if err != nil || altered[0].Err != nil {
						t.Fatal(err, altered)
					}
				}
				alter(anybody, kadm.SetConfig)
				p.machine.check(p.Close())
				p.machine.check(os.RemoveAll(filepath.Join(dir, missing)))
				p.start(1, 0, settings...)
				p.await()
				for _, v := range []visitor{anybody, mallory} {
					if s.fetches(v, addr, -1) {
						t.Errorf("a client with %s is let in", v.name)
					}
				}
				alter(operator, kadm.DeleteConfig)
				if !s.fetches(anybody, addr, -1) {
					t.Error("the settings of the start do not return")
				}
			})
		})
	}
}
