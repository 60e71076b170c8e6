package security_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/security"
	"github.com/kserve-broker/kserve/security/sasl"
)

const plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule"

// given turns NAME=VALUE pairs, parted by spaces, into values from --set.
func given(pairs string) (values []source.Value) {
	for pair := range strings.FieldsSeq(pairs) {
		name, text, _ := strings.Cut(pair, "=")
		values = append(values, source.Value{Name: name, Text: text, Origin: "--set"})
	}
	return values
}

// loadVariables loads a node from variables, as in a container. In them, DIR stands for Bitnami's directory, which holds the files.
func loadVariables(t *testing.T, variables string, files map[string]string) (*config.Node, []string, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	environ := strings.Fields(variables)
	for i := range environ {
		environ[i] = strings.Replace(environ[i], "=DIR", "="+dir, 1)
	}
	e := source.NewEnvironment(environ)
	e.InContainer, e.BitnamiDirs = true, []string{dir}
	defaults, values, err := e.Read()
	if err != nil {
		t.Fatal(err)
	}
	return security.Load(slices.Concat(defaults, values))
}

func TestAGuardRefusesSettingsThatItsPackageHasNotChecked(t *testing.T) {
	node, _, err := config.Load(given("sasl.user.a=b"))
	if err == nil {
		_, err = security.New(security.Options{Config: node})
	}
	if !strings.Contains(fmt.Sprint(err), "security.Load") {
		t.Errorf("got %v", err)
	}
}

func TestASecuredProcessMakesUpItsOwnSecret(t *testing.T) {
	for pairs, want := range map[string]bool{
		"":                            false,
		"sasl.user.a=b":               true,
		"ssl.auto=TRUE":               true,
		"sasl.user.a=b ssl.auto=true": true,
		"sasl.user.a=b listeners=h:1 advertised.listeners=x:2": true,
		"sasl.user.a=b listener.security.protocol.map=A:SSL":   true,
	} {
		n, _, err := security.Load(given(pairs))
		if err != nil || (n.Security.Secret != "") != want {
			t.Errorf("%s: got %v, or want a secret: %t", pairs, err, want)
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
		_, warnings, err := security.Load(given(tc.pairs))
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

func TestTheQuorumsListenerNeedsAnIssuerToo(t *testing.T) {
	_, _, err := security.Load(given("node.id=1 controller.quorum.voters=1@localhost:1 process.roles=controller " +
		"controller.listener.names=C listener.security.protocol.map=C:SASL_PLAINTEXT " +
		"listener.name.c." + config.JWKSURL + "=file:/k " + config.ExpectedAudience + "=a"))
	if !strings.Contains(fmt.Sprint(err), config.ExpectedIssuer+" (unset) is needed on listener C") {
		t.Errorf("got %v", err)
	}
}

func TestCipherSuitesAreCheckedWithoutATLSListenerToo(t *testing.T) {
	for name, refused := range map[string]bool{
		"ssl.cipher.suites":                         true,
		"listener.name.plaintext.ssl.cipher.suites": true,
		"producer.ssl.cipher.suites":                false,
	} {
		_, _, err := security.Load(given(name + "=TLS_RSA_WITH_RC4_128_SHA"))
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "(--set) leaves no cipher suite") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestBitnamisVariablesGiveTheNodesTheirLogins(t *testing.T) {
	n, warnings, err := loadVariables(t, `KAFKA_CFG_NODE_ID=0 KAFKA_CFG_CONTROLLER_QUORUM_VOTERS=0@a:9093,1@b:9093,2@c:9093
		KAFKA_CFG_LISTENERS=INTERNAL://a:9092,CONTROLLER://a:9093 KAFKA_CFG_CONTROLLER_LISTENER_NAMES=CONTROLLER
		KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP=INTERNAL:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT KAFKA_CFG_SASL_ENABLED_MECHANISMS=SCRAM-SHA-512
		KAFKA_CFG_SASL_MECHANISM_INTER_BROKER_PROTOCOL=SCRAM-SHA-512 KAFKA_INTER_BROKER_USER=b KAFKA_INTER_BROKER_PASSWORD=1
		KAFKA_CFG_SASL_MECHANISM_CONTROLLER_PROTOCOL=PLAIN KAFKA_CONTROLLER_USER=c KAFKA_CONTROLLER_PASSWORD=2`, nil)
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	for listener, want := range map[string]string{
		"INTERNAL": "SCRAM-SHA-512 b 1 map[SCRAM-SHA-512:map[]]", "CONTROLLER": "PLAIN c 2 map[PLAIN:map[c:[2]]]",
	} {
		login, _ := sasl.ListenerOf(n, listener).Login()
		if got := fmt.Sprintf("%s %s %s %v", login.Mechanism, login.User, login.Password, sasl.ListenerOf(n, listener).Settings().Users); got != want {
			t.Errorf("%s: got %s, want %s", listener, got, want)
		}
	}
	if first := n.FirstLogins(); len(first) != 1 || first[0].User != "b" {
		t.Errorf("a new cluster would store %v", first)
	}
}

func TestBitnamisNodesLogInToEachOther(t *testing.T) {
	const variables = "KAFKA_CFG_CONTROLLER_QUORUM_VOTERS=1@a:2,2@b:2,3@c:2 KAFKA_CFG_CONTROLLER_LISTENER_NAMES=CONTROLLER " +
		"KAFKA_CFG_LISTENERS=IN://:1,CONTROLLER://:2 KAFKA_CFG_INTER_BROKER_LISTENER_NAME=IN " +
		"KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP=IN:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT KAFKA_CLIENT_USERS=a " +
		"KAFKA_CLIENT_PASSWORDS=b " +
		"KAFKA_CFG_SASL_MECHANISM_INTER_BROKER_PROTOCOL=SCRAM-SHA-256 KAFKA_CFG_SASL_MECHANISM_CONTROLLER_PROTOCOL=PLAIN " +
		`KAFKA_INTER_BROKER_USER=broker KAFKA_INTER_BROKER_PASSWORD=p"\n `
	n, _, err := loadVariables(t, variables+"KAFKA_CONTROLLER_PASSWORD_FILE=DIR/pw", map[string]string{"pw": "q\n"})
	if err != nil {
		t.Fatal(err)
	}
	for listener, want := range map[string]string{"IN": `SCRAM-SHA-256 broker p"\n`, "CONTROLLER": "PLAIN controller_user q"} {
		login, _ := sasl.ListenerOf(n, listener).Login()
		got := login.Mechanism + " " + login.User + " " + login.Password
		if got != want {
			t.Errorf("%s: got %s, want %s", listener, got, want)
		}
	}
	_, _, err = loadVariables(t, variables, nil)
	if err == nil {
		t.Error("a node has a default password")
	}

	jaas := map[string]string{"kafka_jaas.conf": "KafkaServer { " + plainModule + ` required user_al="pw"; };`}
	n, _, err = loadVariables(t, "KAFKA_CFG_LISTENERS=SASL_PLAINTEXT://:1", jaas)
	if err != nil || len(sasl.ListenerOf(n, "SASL_PLAINTEXT").Settings().Users[config.Plain]["al"]) != 1 {
		t.Errorf("the mounted JAAS file was not read: %v", err)
	}
}
