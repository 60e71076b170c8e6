package sasl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/security/jaas"
	"github.com/kserve-broker/kserve/security/kerberos"
)

var passwordMechanisms = []string{config.Plain, config.ScramSHA256, config.ScramSHA512}

// Listener reads the SASL settings of one of a node's listeners.
type Listener struct {
	node *config.Node
	name string
}

// ListenerOf returns the reader for a listener that has SASL.
func ListenerOf(node *config.Node, name string) Listener { return Listener{node, name} }

// value returns a setting as it holds for one mechanism, or with "" for the whole listener.
func (l Listener) value(mechanism, setting string) config.ListenerValue {
	return l.node.ListenerValue(l.name, mechanism, setting)
}

// Settings says whom a listener lets in.
type Settings struct {
	Mechanisms []string
	// Users holds the static users of each enabled mechanism that has passwords.
	Users    map[string]config.Users
	Tokens   TokenRules        // for OAUTHBEARER
	Kerberos kerberos.Settings // for GSSAPI
}

// Settings returns what a [Server] for the listener needs.
func (l Listener) Settings() Settings {
	s := Settings{Mechanisms: l.mechanisms(), Users: map[string]config.Users{}}
	for _, mechanism := range s.Mechanisms {
		if mechanism == config.OAuthBearer {
			s.Tokens = l.tokens()
			continue
		}
		if mechanism == config.GSSAPI {
			s.Kerberos = l.kerberos()
			continue
		}
		users := l.node.StaticUsers()
		options := l.loginOptions(mechanism)
		for option, password := range options {
			if name, ok := strings.CutPrefix(option, "user_"); ok && mechanism == config.Plain {
				users.Add(name, password)
			}
		}
		s.Users[mechanism] = users
	}
	return s
}

// mechanisms lists what a listener offers.
func (l Listener) mechanisms() []string {
	var enabled []string
	listed, shared := l.value("", config.EnabledMechanisms), l.node.SharedLogin(l.name)
	switch {
	case l.name == l.node.Security.QuorumListener && slices.Contains(passwordMechanisms, shared.Mechanism) &&
		listed.Name == config.EnabledMechanisms:
		enabled = []string{shared.Mechanism} // as in Bitnami's image, where the general list need not have it
	case listed.Given:
		for _, item := range listed.Items {
			// Setups often list GSSAPI only because it is Kafka's default.
			m := strings.ToUpper(item)
			if slices.Contains(config.Mechanisms(), m) && !slices.Contains(enabled, m) && (m != config.GSSAPI || l.hasKerberos()) {
				enabled = append(enabled, m)
			}
		}
	case len(l.node.StaticUsers()) > 0 || shared.Password != "":
		enabled = slices.Clone(passwordMechanisms)
	default:
		for _, m := range config.Mechanisms() {
			if _, ok := l.jaasOptions(m); ok || m == config.OAuthBearer && (l.tokens().KeysURL != "" || l.asksForUnsecured()) {
				enabled = append(enabled, m)
			}
		}
	}
	return enabled
}

// jaasOptions returns the options of a listener's JAAS entry for a mechanism, if it has one.
func (l Listener) jaasOptions(mechanism string) (map[string]string, bool) {
	entries, _ := jaas.Parse(l.value(mechanism, config.JAASConfig).Text) // CheckListener has checked it
	for _, e := range entries {
		if servesMechanism(e, mechanism) {
			return e.Options, true
		}
	}
	return nil, false
}

func (l Listener) hasKerberos() bool {
	_, found := l.jaasOptions(config.GSSAPI)
	return found
}

func (l Listener) kerberos() kerberos.Settings {
	options, _ := l.jaasOptions(config.GSSAPI)
	s := kerberos.SettingsOf(options)
	s.ServiceName = cmp.Or(s.ServiceName, l.value(config.GSSAPI, config.KerberosServiceName).Text)
	s.Rules = source.NonEmpty(l.value(config.GSSAPI, config.KerberosRules).Items)
	s.ConfigFile = l.node.ListenerValue("", "", config.KerberosConfigFile).Text
	return s
}

// servesMechanism reports whether a JAAS entry is for a mechanism. IBM's Java has its Kerberos module in another package.
func servesMechanism(e jaas.Entry, mechanism string) bool {
	return e.Module == loginModule(mechanism) || mechanism == config.GSSAPI && strings.HasSuffix(e.Module, ".Krb5LoginModule")
}

// loginModule returns the Java class that a JAAS entry names for a mechanism.
func loginModule(mechanism string) string {
	if mechanism == config.GSSAPI {
		return "com.sun.security.auth.module.Krb5LoginModule"
	}
	return config.KafkaSecurityPackage + map[string]string{
		config.Plain:       "plain.PlainLoginModule",
		config.ScramSHA256: "scram.ScramLoginModule",
		config.ScramSHA512: "scram.ScramLoginModule",
		config.OAuthBearer: "oauthbearer.OAuthBearerLoginModule",
	}[mechanism]
}

// Login is how this node logs in to other nodes. It gives nobody access to this node.
type Login struct {
	Mechanism, User string
	Password        string            // for PLAIN and SCRAM
	Tokens          TokenRules        // for OAUTHBEARER: the rules that the node's own unsecured token must meet
	Kerberos        kerberos.Settings // for GSSAPI, whose User follows from these
}

// Login returns this node's own login for a listener that nodes dial, if its settings hold one.
// A signed token is no such login, because kserve fetches none.
func (l Listener) Login() (Login, bool) {
	candidates := l.mechanisms()
	if chosen := l.loginMechanism(); chosen.Given {
		candidates = []string{strings.ToUpper(chosen.Text)}
	}
	for _, mechanism := range candidates {
		options := l.loginOptions(mechanism)
		switch {
		case slices.Contains(passwordMechanisms, mechanism) && options["username"] != "" && options["password"] != "":
			return Login{Mechanism: mechanism, User: options["username"], Password: options["password"]}, true
		case mechanism == config.OAuthBearer && unsecuredUser(options) != "" && l.tokens().KeysURL == "":
			return Login{Mechanism: mechanism, User: unsecuredUser(options), Tokens: l.tokens()}, true
		case mechanism == config.GSSAPI && l.hasKerberos():
			return Login{Mechanism: mechanism, Kerberos: l.kerberos()}, true
		}
	}
	return Login{}, false
}

func (l Listener) loginMechanism() config.ListenerValue {
	if l.name == l.node.InterBrokerListener {
		return l.value("", config.InterBrokerMechanism)
	}
	return l.value("", config.ControllerMechanism)
}

// loginOptions returns the options of a listener's JAAS entry for a mechanism, or else those that its shared login stands for.
func (l Listener) loginOptions(mechanism string) map[string]string {
	options, found := l.jaasOptions(mechanism)
	shared := l.node.SharedLogin(l.name)
	if found || shared.Password == "" {
		return options
	}
	return map[string]string{"username": shared.User, "password": shared.Password, "user_" + shared.User: shared.Password}
}
