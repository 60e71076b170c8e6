package config

import (
	"maps"
	"slices"
	"strings"
)

// The SASL mechanisms, under their names on the wire.
const (
	Plain       = "PLAIN"
	ScramSHA256 = "SCRAM-SHA-256"
	ScramSHA512 = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
	GSSAPI      = "GSSAPI" // Kerberos
)

// Mechanisms lists the SASL mechanisms that kserve offers.
func Mechanisms() []string { return []string{Plain, ScramSHA256, ScramSHA512, OAuthBearer, GSSAPI} }

// Users holds passwords by name. A user who is named in several places has the password of each.
type Users map[string][]string

// Add gives a user one more password. An empty name or password is ignored.
func (u Users) Add(name, password string) {
	if name != "" && password != "" && !slices.Contains(u[name], password) {
		u[name] = append(u[name], password)
	}
}

// MaxStaticUsers bounds the sasl.user.NAME settings of a node in a cluster of several processes. The node lists these
// users in the first message on each link of the quorum, which must stay small.
const MaxStaticUsers = 1000

// The iterations that Kafka allows a SCRAM credential.
const (
	MinScramIterations = 4096
	MaxScramIterations = 16384
)

// Credential is a SCRAM credential that a new cluster is to store. It lets a server check a login, but does not let a
// client log in.
type Credential struct {
	User, Mechanism            string
	Iterations                 int32
	Salt, StoredKey, ServerKey []byte
}

// StaticUsers returns the users of sasl.user.NAME, or nil if the node has no SASL listener. If the cluster also stores
// a credential for such a user, the node ignores it.
func (n *Node) StaticUsers() Users {
	if !n.Security.InUse().SASL {
		return nil
	}
	return n.users()
}

// users returns the users that every SASL listener has.
func (n *Node) users() Users {
	users := Users{}
	for setting, password := range n.static {
		if name, ok := strings.CutPrefix(setting, UserPrefix); ok {
			users.Add(name, password)
		}
	}
	return users
}

// HasStaticUser reports whether [Node.StaticUsers] has the name.
func (n *Node) HasStaticUser(name string) bool {
	return n.static[UserPrefix+name] != "" && n.Security.InUse().SASL
}

// Login is a user and a password with which the nodes log in to each other.
type Login struct {
	Mechanism, User, Password string
}

// FirstLogins returns the nodes' SCRAM logins that a new cluster is to store.
func (n *Node) FirstLogins() []Login {
	return slices.DeleteFunc([]Login{n.interBrokerLogin(), n.controllerLogin()}, func(l Login) bool {
		return l.Mechanism != ScramSHA256 && l.Mechanism != ScramSHA512
	})
}

// SharedLogin returns the login that all nodes have for a listener by Bitnami's convention, or the zero value.
func (n *Node) SharedLogin(listener string) Login {
	switch listener {
	case n.InterBrokerListener:
		return n.interBrokerLogin()
	case n.Security.QuorumListener:
		return n.controllerLogin()
	}
	return Login{}
}

func (n *Node) interBrokerLogin() Login {
	return scope{node: n, listener: n.InterBrokerListener}.login(InterBrokerMechanism, interBrokerUser, interBrokerPassword)
}

func (n *Node) controllerLogin() Login {
	return scope{node: n, listener: n.Security.QuorumListener}.login(ControllerMechanism, controllerUser, controllerPassword)
}

// login reads three settings as a login. It returns the zero value unless they give a user and a password.
func (s scope) login(mechanism, user, password string) Login {
	l := Login{Mechanism: strings.ToUpper(s.get(mechanism).text), User: s.get(user).text, Password: s.get(password).text}
	if l.User == "" || l.Password == "" {
		return Login{}
	}
	return l
}

func (d *Draft) checkUsers() error {
	for _, setting := range slices.Sorted(maps.Keys(d.static)) {
		if name, isUser := strings.CutPrefix(setting, UserPrefix); isUser && (name == "" || d.static[setting] == "") {
			return d.Errorf(setting, "needs both a name and a password, as in %salice=PASSWORD", UserPrefix)
		}
	}
	return nil
}
