package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/config/source"
)

var saslShorthands = strings.NewReplacer(
	"<plain>", loginModule(Plain)+" required", "<scram>", loginModule(ScramSHA256)+" required", "<oauth>", loginModule(OAuthBearer)+" required",
	"<own>", "listener.name.my_l.", "<kafka>", kafkaSecurity)

// settledSASL settles the SASL of the listener MY_L alone, from settings on lines of their own.
func settledSASL(lines string, serves bool) (*draft, error) {
	d := &draft{Node: Node{static: map[string]string{}, InterBrokerListener: "MY_L"}, given: map[string]source.Value{}}
	for line := range strings.Lines(saslShorthands.Replace(lines)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		d.given[name] = source.Value{Name: name, Text: value, Origin: "--set"}
	}
	if !serves {
		d.InterBrokerListener = "OTHER"
	}
	return d, cmp.Or(d.admit(), d.settleSASL("MY_L", serves))
}

func TestSASLUsersAndLogins(t *testing.T) {
	file := filepath.Join(t.TempDir(), "jaas.conf")
	if err := os.WriteFile(file, []byte(saslShorthands.Replace(`KafkaServer { <plain> user_all="1"; };
		my_l.KafkaServer { <plain> user_own="2"; <scram> username="n" password="3"; }; Client { x.Zoo required; };`)), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		settings, users, login, warning string
		dials                           bool
	}{
		{settings: "sasl.user.a.b=1", users: "[PLAIN SCRAM-SHA-256 SCRAM-SHA-512] map[PLAIN:map[a.b:[1]] SCRAM-SHA-256:map[a.b:[1]] SCRAM-SHA-512:map[a.b:[1]]]"},
		{settings: "sasl.user.a=1\nsasl.enabled.mechanisms=gssapi, plain,PLAIN,", users: "[PLAIN] map[PLAIN:map[a:[1]]]", warning: "leaves out"},
		{settings: "sasl.enabled.mechanisms=PLAIN\n<own>sasl.enabled.mechanisms=SCRAM-SHA-512", users: "[SCRAM-SHA-512] map[SCRAM-SHA-512:map[]]"},
		{settings: "sasl.enabled.mechanisms=PLAIN", users: "[PLAIN] map[PLAIN:map[]]", warning: "nobody can log in"},
		{settings: "sasl.jaas.config=<plain> user_x=0;\n<own>plain.sasl.jaas.config=<plain> username=n password=1 user_n=2 user_a=3 user_b=\"\";",
			users: "[PLAIN] map[PLAIN:map[a:[3] n:[2]]]", login: "PLAIN n 1"},
		{settings: "listener.name.my.l.scram.sha.512.sasl.jaas.config=<scram> username=n password=1 user_a=2;",
			users: "[SCRAM-SHA-512] map[SCRAM-SHA-512:map[]]", login: "SCRAM-SHA-512 n 1"},
		{settings: "sasl.jaas.config=<scram> username=n password=1;\nsasl.mechanism.inter.broker.protocol=SCRAM-SHA-512\nsasl.mechanism.controller.protocol=PLAIN",
			users: "[SCRAM-SHA-256 SCRAM-SHA-512] map[SCRAM-SHA-256:map[] SCRAM-SHA-512:map[]]", login: "SCRAM-SHA-512 n 1"},
		{settings: "sasl.jaas.config=<plain> username=n password=1 user_n=1;\nsasl.mechanism.inter.broker.protocol=GSSAPI", users: "[PLAIN] map[PLAIN:map[n:[1]]]"},
		{settings: "sasl.enabled.mechanisms=OAUTHBEARER\n<own>plain.sasl.jaas.config=<plain> username=n password=1;\nsasl.mechanism.controller.protocol=PLAIN",
			dials: true, users: "[OAUTHBEARER] map[]", login: "PLAIN n 1"},
		{settings: jaasFile + "=" + file + "\nsasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256",
			users: "[PLAIN SCRAM-SHA-256] map[PLAIN:map[own:[2]] SCRAM-SHA-256:map[]]", login: "SCRAM-SHA-256 n 3"},
		{settings: jaasFile + "=" + file + "\nsasl.jaas.config=<plain> user_a=1;", users: "[PLAIN] map[PLAIN:map[a:[1]]]"},
		{settings: "<own>oauthbearer.sasl.jaas.config=<oauth> unsecuredLoginStringClaim_sub=n;", users: "[OAUTHBEARER] map[]", login: "OAUTHBEARER n", warning: "anybody"},
		{settings: "sasl.oauthbearer.allow.unsecured=true", users: "[OAUTHBEARER] map[]", warning: "anybody"},
		{settings: "sasl.jaas.config=<oauth> unsecuredLoginStringClaim_sub=n;\n" + jwksURL + "=file:/k\n" + anyAudience + "=true\n" + anyIssuer + "=true",
			users: "[OAUTHBEARER] map[]"},
		{settings: interBrokerPassword + "=1", login: "PLAIN user 1",
			users: "[PLAIN SCRAM-SHA-256 SCRAM-SHA-512] map[PLAIN:map[user:[1]] SCRAM-SHA-256:map[] SCRAM-SHA-512:map[]]"},
		{settings: interBrokerPassword + "=1\nsasl.enabled.mechanisms=PLAIN\nsasl.jaas.config=<plain> user_a=2;", users: "[PLAIN] map[PLAIN:map[a:[2]]]"},
	} {
		d, err := settledSASL(tc.settings, !tc.dials)
		if err != nil {
			t.Errorf("%s: %v", tc.settings, err)
			continue
		}
		s := d.SASL("MY_L")
		login, ok := d.Login("MY_L")
		users, own := fmt.Sprint(s.Mechanisms, s.Users), strings.TrimSpace(fmt.Sprintln(login.Mechanism, login.User, login.Password))
		warnings := strings.Join(d.warnings, "\n")
		if users != tc.users || own != tc.login || ok != (own != "") || !strings.Contains(warnings, tc.warning) ||
			len(d.warnings) != min(1, len(tc.warning)) || d.admitsAnyone("MY_L") != (tc.warning == "anybody") {
			t.Errorf("%s:\n got %s, %q, %q\nwant %s, %q, %q", tc.settings, users, own, warnings, tc.users, tc.login, tc.warning)
		}
		for _, e := range d.DescribeBroker(Dynamic{}) {
			if secret := strings.HasSuffix(e.Name, jaasConfig) || strings.HasPrefix(e.Name, UserPrefix); secret && (e.Value != nil || !e.ReadOnly) {
				t.Errorf("%s is shown, or can be stored", e.Name)
			}
		}
	}
}

func TestTokenRules(t *testing.T) {
	for settings, want := range map[string]Tokens{
		"<own>oauthbearer." + jwksURL + "=https://idp/keys\n<own>" + expectedAudience + "=a, b\n" + expectedIssuer + "=i\n" + subjectClaim + "=azp\n" + allowUnsecured + "=true": {
			KeysURL: "https://idp/keys", SubjectClaim: "azp", ClockSkew: 30 * time.Second, Refresh: time.Hour, Audiences: []string{"a", "b"}, Issuer: "i"},
		`sasl.jaas.config=<oauth> unsecuredValidatorPrincipalClaimName=who unsecuredValidatorRequiredScope="a b" unsecuredValidatorAllowableClockSkewMs="5";`: {
			Unsecured: true, SubjectClaim: "who", ClockSkew: 5 * time.Millisecond, ScopeClaim: "scope", Scopes: []string{"a", "b"}},
	} {
		d, err := settledSASL(settings, true)
		if got := d.SASL("MY_L").Tokens; err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v, %v\nwant %+v", settings, got, err, want)
		}
	}
}

func TestSASLRefusals(t *testing.T) {
	const unsecured = "sasl.jaas.config=<oauth> unsecuredLoginStringClaim_sub=n"
	for _, tc := range []struct{ settings, want string }{
		{"", "without a mechanism"},
		{"sasl.enabled.mechanisms=", "without a mechanism"},
		{"sasl.enabled.mechanisms=GSSAPI", `sasl.enabled.mechanisms="GSSAPI" (--set) lists "GSSAPI", which kserve does not offer`},
		{"sasl.enabled.mechanisms=PLAIN,SCRAM", `lists "SCRAM"`},
		{"sasl.user.a=", "needs both"},
		{"sasl.user.a=hunter2\nprincipal.builder.class=x.Builder", "is a Java class"},
		{"sasl.user.=hunter2", "needs both"},
		{`<own>plain.sasl.jaas.config=<plain> user_a="hunter2`, "listener.name.my_l.plain.sasl.jaas.config (--set) is not a JAAS entry"},
		{"sasl.jaas.config=x.LdapLoginModule required p=hunter2;", `names "x.LdapLoginModule"`},
		{"sasl.jaas.config=<plain>; hunter2 required;", "names a login module"},
		{"<own>plain.sasl.jaas.config=<scram>;", "must name the login module"},
		{"sasl.user.a=hunter2\n<own>plain." + serverHandler + "=x.Ldap", `"x.Ldap" (--set) names a Java class`},
		{jaasFile + "=" + filepath.Join(t.TempDir(), "absent"), "cannot be read"},
		{"sasl.enabled.mechanisms=OAUTHBEARER", "is needed for OAUTHBEARER"},
		{"sasl.jaas.config=<oauth>;", "is needed for OAUTHBEARER"},
		{unsecured + "\n" + allowUnsecured + "=false", "is needed for OAUTHBEARER"},
		{unsecured + "\n" + serverHandler + "=<kafka>oauthbearer.OAuthBearerValidatorCallbackHandler", "is needed for OAUTHBEARER"},
		{unsecured + " " + unsecuredSkew + "=-1", "whole number"},
		{jwksURL + "=/etc/keys.json", "must start with"},
		{jwksURL + "=https://me:hunter2@idp/keys", "no user or password"},
	} {
		if _, err := settledSASL(tc.settings, true); !strings.Contains(fmt.Sprint(err), tc.want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s:\n got %v\nwant %s", tc.settings, err, tc.want)
		}
	}
}
