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
		if has := n.Security.Secret != ""; has != (want != plaintext) {
			t.Errorf("%s: a secret was made: %v", pairs, has)
		}
	}
}

func TestTheWayInForNodes(t *testing.T) {
	const (
		far     = "controller.quorum.voters=1@a:5,2@b:5,3@c:5 "
		near    = "controller.quorum.voters=1@127.0.0.1:5,2@localhost:6,3@[::1]:7 "
		user    = "sasl.user.u=hunter2 "
		secret  = "cluster.secret=0123456789abcdef "
		acls    = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer "
		compose = "listeners=IN://:1,OUT://:2,C://:5 controller.listener.names=C inter.broker.listener.name=IN "
		mapping = "listener.security.protocol.map=OUT:SASL_PLAINTEXT,"
	)
	for name, tc := range map[string]struct{ pairs, refusal, warning string }{
		"nothing secured":             {pairs: far + "listeners=a:1"},
		"users on several hosts":      {pairs: far + user + "listeners=a:1", refusal: "could pose as a voter"},
		"ACLs on several hosts":       {pairs: far + acls + "listeners=a:1", refusal: "could pose as a voter"},
		"a broker that is no voter":   {pairs: near + acls + "node.id=4 listeners=d:1", refusal: "could pose as a follower"},
		"one that cannot log in":      {pairs: near + user + "node.id=4 listeners=d:1", refusal: "no login of its own"},
		"with a secret":               {pairs: far + user + secret + "listeners=a:1"},
		"ACLs on loopback":            {pairs: near + acls},
		"users on loopback":           {pairs: near + user, warning: "by their users' passwords"},
		"only the voters on loopback": {pairs: near + user + "listeners=a:1", refusal: "no login of its own"},
		"mapped, as in compose":       {pairs: far + user + compose + mapping + "IN:PLAINTEXT,C:PLAINTEXT", warning: "listener IN is PLAINTEXT, so anybody"},
		"the controller's unmapped":   {pairs: far + user + compose + mapping + "IN:PLAINTEXT", refusal: "could pose as a voter"},
		"mapped, with a secret":       {pairs: far + user + secret + compose + mapping + "IN:PLAINTEXT,C:PLAINTEXT"},
		"TLS that asks for nothing":   {pairs: "controller.quorum.voters=1@a:5 ssl.auto=true " + user + compose + mapping + "IN:PLAINTEXT,C:SSL", refusal: "could pose as a voter"},

		"far voters that may be open": {pairs: far + acls + "node.id=4", refusal: "name that listener in controller.listener.names and map"},
		"their listener unmapped":     {pairs: far + acls + "node.id=4 controller.listener.names=C", refusal: "could pose as a voter"},
		"their listener mapped": {
			pairs:   far + acls + "node.id=4 controller.listener.names=C listener.security.protocol.map=C:PLAINTEXT",
			warning: "the quorum's listener is PLAINTEXT, so anybody",
		},

		"a short secret":                    {pairs: "cluster.secret=hunter2", refusal: "cluster.secret (--set) must have at least 16"},
		"a user with no listener":           {pairs: user + "listeners=PLAINTEXT://a:1", refusal: "no listener that asks for a login"},
		"a certificate for nothing":         {pairs: "ssl.auto=true listeners=PLAINTEXT://a:1", refusal: "no listener that uses TLS"},
		"a CA for each process":             {pairs: near + "ssl.auto=true", refusal: "the others do not trust"},
		"somebody's authorizer":             {pairs: "authorizer.class.name=x.Y", refusal: `authorizer.class.name="x.Y" (--set) cannot be honoured`},
		"commas between super users":        {pairs: "super.users=User:a,User:b", refusal: "with semicolons"},
		"replication meant to be encrypted": {pairs: "security.inter.broker.protocol=SSL", refusal: "cannot be honoured"},
	} {
		_, warnings, err := Load(given(tc.pairs))
		said := strings.Join(warnings, "\n")
		if err != nil {
			said = err.Error()
		}
		want := tc.refusal + tc.warning
		if (err != nil) != (tc.refusal != "") || !strings.Contains(said, want) || want == "" && said != "" || strings.Contains(said, "hunter2") {
			t.Errorf("%s: got %q, %v; want %q", name, warnings, err, want)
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
