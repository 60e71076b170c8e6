package config

import (
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/config/source"
)

func TestUsersAndAutomaticTLSChooseTheDefaultListenersProtocol(t *testing.T) {
	for pairs, want := range map[string]string{
		"":                            "PLAINTEXT",
		"sasl.user.a=b":               "SASL_PLAINTEXT",
		"ssl.auto=TRUE":               "SSL",
		"sasl.user.a=b ssl.auto=true": "SASL_SSL",
		"sasl.user.a=b listeners=h:1 advertised.listeners=x:2": "SASL_PLAINTEXT",
		"sasl.user.a=b listener.security.protocol.map=A:SSL":   "SASL_PLAINTEXT",
	} {
		n := mustLoad(t, pairs)
		name := n.Listeners[0].Name
		if got := n.Security.Protocols[name].String(); name != want || got != want || n.Advertised[0].Name != want {
			t.Errorf("%s: listener %s is %s, want %s", pairs, name, got, want)
		}
	}
}

func TestAListenersOwnSettingWins(t *testing.T) {
	n := mustLoad(t, "listeners=A_B://a:1 listener.security.protocol.map=A_B:PLAINTEXT "+
		"connections.max.reauth.ms=1 listener.name.a_b.connections.max.reauth.ms=2 "+
		"listener.name.a.b.scram.sha.256.connections.max.reauth.ms=3")
	for _, tc := range []struct {
		listener, mechanism string
		want                int64
	}{{"A", "PLAIN", 1}, {"A_B", "PLAIN", 2}, {"A_B", "SCRAM-SHA-256", 3}} {
		if got := n.LoginLifetime(tc.listener, tc.mechanism).Milliseconds(); got != tc.want {
			t.Errorf("%+v: got %d", tc, got)
		}
	}
}

func TestTheLinesOfABrokenSecretAreNotShown(t *testing.T) {
	values, err := source.ParseProperties("f", "ssl.keystore.key=-----BEGIN PRIVATE KEY-----\nMIGHhunter2/x+Y\nhunter2==\nnum.partitons=2\n")
	if err != nil {
		t.Fatal(err)
	}
	_, warnings, err := Load(append(values, given("sasl.users:hunter2=")...))
	if said := strings.Join(warnings, "\n"); err != nil || strings.Contains(said, "hunter2") || !strings.Contains(said, "f:2: unknown") || !strings.Contains(said, "num.partitons") {
		t.Errorf("got %q, %v", warnings, err)
	}
}
