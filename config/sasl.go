package config

import (
	"slices"
	"strings"
)

// The SASL mechanisms, under their names on the wire.
const (
	Plain       = "PLAIN"
	ScramSHA256 = "SCRAM-SHA-256"
	ScramSHA512 = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"

	gssapi = "GSSAPI" // Kerberos, which is Kafka's default and is not offered
)

var (
	passwordMechanisms = []string{Plain, ScramSHA256, ScramSHA512}
	allMechanisms      = []string{Plain, ScramSHA256, ScramSHA512, OAuthBearer}
)

// SASL is the SASL settings of one listener.
type SASL struct {
	Mechanisms []string
	// Users holds the static users of each enabled mechanism that has passwords.
	Users  map[string]Users
	Tokens Tokens // for OAUTHBEARER
}

// Users holds passwords by name. A user who is named in several places has the password of each.
type Users map[string][]string

func (u Users) add(name, password string) {
	if name != "" && password != "" && !slices.Contains(u[name], password) {
		u[name] = append(u[name], password)
	}
}

// SASL returns the SASL settings of a listener.
func (n *Node) SASL(listener string) SASL {
	s := SASL{Mechanisms: n.mechanisms(listener), Users: map[string]Users{}}
	for _, mechanism := range s.Mechanisms {
		if mechanism == OAuthBearer {
			s.Tokens = n.tokens(listener)
			continue
		}
		users := n.users()
		options := n.loginOptions(listener, mechanism)
		for option, password := range options {
			if name, ok := strings.CutPrefix(option, "user_"); ok && mechanism == Plain {
				users.add(name, password)
			}
		}
		s.Users[mechanism] = users
	}
	return s
}

// users returns the users that every SASL listener has.
func (n *Node) users() Users {
	users := Users{}
	for setting, password := range n.static {
		if name, ok := strings.CutPrefix(setting, UserPrefix); ok {
			users.add(name, password)
		}
	}
	return users
}

// mechanisms lists what a listener offers.
func (n *Node) mechanisms(listener string) []string {
	var enabled []string
	listed, shared := n.saslScope(listener, "").get(enabledMechanisms), n.sharedLogin(listener)
	switch {
	case listener == n.Security.QuorumListener && slices.Contains(passwordMechanisms, shared.Mechanism) && listed.name == enabledMechanisms:
		enabled = []string{shared.Mechanism} // as in Bitnami's image, where the general list need not have it
	case listed.given:
		for _, item := range listed.items {
			if m := strings.ToUpper(item); slices.Contains(allMechanisms, m) && !slices.Contains(enabled, m) {
				enabled = append(enabled, m)
			}
		}
	case len(n.users()) > 0 || shared.Password != "":
		enabled = slices.Clone(passwordMechanisms)
	default:
		for _, m := range allMechanisms {
			if _, ok := n.jaas(listener, m); ok || m == OAuthBearer && (n.tokens(listener).KeysURL != "" || n.asksForUnsecured(listener)) {
				enabled = append(enabled, m)
			}
		}
	}
	return enabled
}

func (n *Node) saslScope(listener, mechanism string) scope {
	return scope{node: n, listener: strings.ToLower(listener), mechanism: strings.ToLower(mechanism)}
}

// jaas returns the options of a listener's JAAS entry for a mechanism, if it has one.
func (n *Node) jaas(listener, mechanism string) (map[string]string, bool) {
	entries, _ := parseJAAS(n.saslScope(listener, mechanism).get(jaasConfig).text) // settleSASL has checked it
	for _, e := range entries {
		if e.module == loginModule(mechanism) {
			return e.options, true
		}
	}
	return nil, false
}

func loginModule(mechanism string) string {
	switch mechanism {
	case Plain:
		return kafkaSecurity + "plain.PlainLoginModule"
	case OAuthBearer:
		return kafkaSecurity + "oauthbearer.OAuthBearerLoginModule"
	default:
		return kafkaSecurity + "scram.ScramLoginModule"
	}
}

// Login is how a node logs in to the others. It does not let anybody in here.
type Login struct {
	Mechanism, User string
	Password        string // for PLAIN and SCRAM
	Tokens          Tokens // for OAUTHBEARER: the rules that the node's own unsecured token must meet
}

// Login returns this node's own login for a listener that nodes dial, if its settings hold one.
// A signed token is no such login, because kserve fetches none.
func (n *Node) Login(listener string) (Login, bool) {
	candidates := n.mechanisms(listener)
	if chosen := n.loginMechanism(listener); chosen.given {
		candidates = []string{strings.ToUpper(chosen.text)}
	}
	for _, mechanism := range candidates {
		options := n.loginOptions(listener, mechanism)
		switch {
		case slices.Contains(passwordMechanisms, mechanism) && options["username"] != "" && options["password"] != "":
			return Login{Mechanism: mechanism, User: options["username"], Password: options["password"]}, true
		case mechanism == OAuthBearer && unsecuredUser(options) != "" && n.tokens(listener).KeysURL == "":
			return Login{Mechanism: mechanism, User: unsecuredUser(options), Tokens: n.tokens(listener)}, true
		}
	}
	return Login{}, false
}

func (n *Node) loginMechanism(listener string) scoped {
	if listener == n.InterBrokerListener {
		return n.saslScope(listener, "").get(interBrokerMechanism)
	}
	return n.saslScope(listener, "").get(controllerMechanism)
}
