package sasl

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
)

var saslShorthands = strings.NewReplacer("<krb5>", "com.sun.security.auth.module.Krb5LoginModule required",

	"<plain>", loginModule(config.Plain)+" required", "<scram>", loginModule(config.ScramSHA256)+" required", "<oauth>", loginModule(config.OAuthBearer)+" required",
	"<own>", "listener.name.my_l.", "<kafka>", config.KafkaSecurityPackage)

// loadListener loads a node from settings on lines of their own, and checks its SASL listener MY_L.
// With serves false, the node only dials that listener.
func loadListener(lines string, serves bool) (Listener, []string, error) {
	node := "listeners=MY_L://a:1\n"
	if !serves {
		node = "listeners=OTHER://a:1\ncontroller.quorum.voters=9@c:5\ncontroller.listener.names=MY_L\n"
	}
	var values []source.Value
	for line := range strings.Lines("listener.security.protocol.map=MY_L:SASL_PLAINTEXT,OTHER:PLAINTEXT\n" + node + saslShorthands.Replace(lines)) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), "=")
		values = append(values, source.Value{Name: name, Text: text, Origin: "--set"})
	}
	n, warnings, err := config.Load(values, func(d *config.Draft) error { return CheckListener(d, "MY_L") })
	return ListenerOf(n, "MY_L"), warnings, err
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
		{settings: config.JAASFile + "=" + file + "\nsasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256",
			users: "[PLAIN SCRAM-SHA-256] map[PLAIN:map[own:[2]] SCRAM-SHA-256:map[]]", login: "SCRAM-SHA-256 n 3"},
		{settings: config.JAASFile + "=" + file + "\nsasl.jaas.config=<plain> user_a=1;", users: "[PLAIN] map[PLAIN:map[a:[1]]]"},
		{settings: "<own>oauthbearer.sasl.jaas.config=<oauth> unsecuredLoginStringClaim_sub=n;", users: "[OAUTHBEARER] map[]", login: "OAUTHBEARER n", warning: "anybody"},
		{settings: "sasl.oauthbearer.allow.unsecured=true", users: "[OAUTHBEARER] map[]", warning: "anybody"},
		{settings: "sasl.jaas.config=<oauth> unsecuredLoginStringClaim_sub=n;\n" + config.JWKSURL + "=file:/k\n" + config.AllowAnyAudience + "=true\n" + config.AllowAnyIssuer + "=true",
			users: "[OAUTHBEARER] map[]"},
		{settings: "sasl.inter.broker.password=1", login: "PLAIN user 1",
			users: "[PLAIN SCRAM-SHA-256 SCRAM-SHA-512] map[PLAIN:map[user:[1]] SCRAM-SHA-256:map[] SCRAM-SHA-512:map[]]"},
		{settings: "sasl.inter.broker.password=1\nsasl.enabled.mechanisms=PLAIN\nsasl.jaas.config=<plain> user_a=2;", users: "[PLAIN] map[PLAIN:map[a:[2]]]"},
	} {
		l, warned, err := loadListener(tc.settings, !tc.dials)
		if err != nil {
			t.Errorf("%s: %v", tc.settings, err)
			continue
		}
		s := l.Settings()
		login, ok := l.Login()
		users, own := fmt.Sprint(s.Mechanisms, s.Users), strings.TrimSpace(fmt.Sprintln(login.Mechanism, login.User, login.Password))
		warnings := strings.Join(warned, "\n")
		if users != tc.users || own != tc.login || ok != (own != "") || !strings.Contains(warnings, tc.warning) ||
			len(warned) != min(1, len(tc.warning)) || l.AdmitsAnyone() != (tc.warning == "anybody") {
			t.Errorf("%s:\n got %s, %q, %q\nwant %s, %q, %q", tc.settings, users, own, warnings, tc.users, tc.login, tc.warning)
		}
		for _, e := range l.node.DescribeBroker(config.Dynamic{}) {
			if secret := strings.HasSuffix(e.Name, config.JAASConfig) || strings.HasPrefix(e.Name, config.UserPrefix); secret && (e.Value != nil || !e.ReadOnly) {
				t.Errorf("%s is shown, or can be stored", e.Name)
			}
		}
	}
}

func TestTokenRules(t *testing.T) {
	for settings, want := range map[string]TokenRules{
		"<own>oauthbearer." + config.JWKSURL + "=https://idp/keys\n<own>" + config.ExpectedAudience + "=a, b\n" + config.ExpectedIssuer + "=i\n" + config.SubjectClaim + "=azp\n" + config.AllowUnsecured + "=true": {
			KeysURL: "https://idp/keys", SubjectClaim: "azp", ClockSkew: 30 * time.Second, Refresh: time.Hour, Audiences: []string{"a", "b"}, Issuer: "i"},
		`sasl.jaas.config=<oauth> unsecuredValidatorPrincipalClaimName=who unsecuredValidatorRequiredScope="a b" unsecuredValidatorAllowableClockSkewMs="5";`: {
			Unsecured: true, SubjectClaim: "who", ClockSkew: 5 * time.Millisecond, ScopeClaim: "scope", Scopes: []string{"a", "b"}},
	} {
		l, _, err := loadListener(settings, true)
		if err != nil {
			t.Fatal(err)
		}
		if got := l.Settings().Tokens; !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", settings, got, want)
		}
	}
}

func TestANodeThatOnlyDialsChecksItsLoginWithoutAChosenMechanism(t *testing.T) {
	_, _, err := loadListener("<own>plain.sasl.jaas.config=<scram> username=n password=1;", false)
	if !strings.Contains(fmt.Sprint(err), "must name the login module") {
		t.Errorf("got %v", err)
	}
}

func TestSASLRefusals(t *testing.T) {
	const unsecured = "sasl.jaas.config=<oauth> unsecuredLoginStringClaim_sub=n"
	for _, tc := range []struct{ settings, want string }{
		{"", "without a mechanism"},
		{"sasl.enabled.mechanisms=", "without a mechanism"},
		{"sasl.enabled.mechanisms=GSSAPI", `sasl.enabled.mechanisms="GSSAPI" (--set) lists GSSAPI, but listener MY_L has no keytab`},
		{"sasl.jaas.config=<krb5> useTicketCache=true;", "sasl.jaas.config (--set) cannot be used for GSSAPI: kserve takes Kerberos keys only from"},
		{"sasl.jaas.config=<krb5> principal=k keyTab=k;\n" + config.KerberosConfigFile + "=" + filepath.Join(t.TempDir(), "absent"), "krb5.conf cannot be read"},
		{"sasl.jaas.config=<krb5>;\n<own>" + config.KerberosRules + "=DEFAULT,RULE:^CN=(.*)$/$1/", "(--set) has a rule that kserve cannot follow"},
		{"sasl.enabled.mechanisms=PLAIN,SCRAM", `lists "SCRAM"`},
		{"sasl.user.a=", "needs both"},
		{"sasl.user.a=hunter2\nprincipal.builder.class=x.Builder", "is a Java class"},
		{"sasl.user.=hunter2", "needs both"},
		{`<own>plain.sasl.jaas.config=<plain> user_a="hunter2`, "listener.name.my_l.plain.sasl.jaas.config (--set) is not a JAAS entry"},
		{"sasl.jaas.config=x.LdapLoginModule required p=hunter2;", `names "x.LdapLoginModule"`},
		{"sasl.jaas.config=<plain>; hunter2 required;", "names a login module"},
		{"<own>plain.sasl.jaas.config=<scram>;", "must name the login module"},
		{"sasl.user.a=hunter2\n<own>plain." + config.ServerHandler + "=x.Ldap", `"x.Ldap" (--set) names a Java class`},
		{config.JAASFile + "=" + filepath.Join(t.TempDir(), "absent"), "cannot be read"},
		{"sasl.enabled.mechanisms=OAUTHBEARER", "is needed for OAUTHBEARER"},
		{"sasl.jaas.config=<oauth>;", "is needed for OAUTHBEARER"},
		{unsecured + "\n" + config.AllowUnsecured + "=false", "is needed for OAUTHBEARER"},
		{unsecured + "\n" + config.ServerHandler + "=<kafka>oauthbearer.OAuthBearerValidatorCallbackHandler", "is needed for OAUTHBEARER"},
		{unsecured + " " + unsecuredSkew + "=-1", "whole number"},
		{config.JWKSURL + "=/etc/keys.json", "must start with"},
		{config.JWKSURL + "=https://me:hunter2@idp/keys", "no user or password"},
	} {
		if _, _, err := loadListener(tc.settings, true); !strings.Contains(fmt.Sprint(err), tc.want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s:\n got %v\nwant %s", tc.settings, err, tc.want)
		}
	}
}
