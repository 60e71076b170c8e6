package config

import (
	"slices"
	"strings"
)

// MaxStaticUsers bounds the sasl.user.NAME settings of a node that links with other processes. It tells them of
// each such user in its hello, which must stay small.
const MaxStaticUsers = 1000

// The iterations that Kafka allows a SCRAM credential.
const (
	MinScramIterations = 4096
	MaxScramIterations = 16384
)

// Credential is a SCRAM credential for a cluster that has yet to be founded. It is not enough for a login.
type Credential struct {
	User, Mechanism            string
	Iterations                 int32
	Salt, StoredKey, ServerKey []byte
}

// StaticUsers returns the users of sasl.user.NAME, if the node checks any login. It ignores their stored credentials.
func (n *Node) StaticUsers() Users {
	if !n.checksLogins() {
		return nil
	}
	return n.users()
}

// HasStaticUser reports whether [Node.StaticUsers] has the name.
func (n *Node) HasStaticUser(name string) bool {
	return n.static[UserPrefix+name] != "" && n.checksLogins()
}

func (n *Node) checksLogins() bool { return n.Security.has(func(p Protocol) bool { return p.SASL }) }

// FirstLogins returns the nodes' SCRAM logins that a new cluster is to store.
func (n *Node) FirstLogins() []Login {
	return slices.DeleteFunc([]Login{n.interBrokerLogin(), n.controllerLogin()}, func(l Login) bool {
		return l.Mechanism != ScramSHA256 && l.Mechanism != ScramSHA512
	})
}

// sharedLogin returns the login that all nodes have for a listener by Bitnami's convention, or the zero value.
func (n *Node) sharedLogin(listener string) Login {
	switch listener {
	case n.InterBrokerListener:
		return n.interBrokerLogin()
	case n.Security.QuorumListener:
		return n.controllerLogin()
	}
	return Login{}
}

func (n *Node) interBrokerLogin() Login {
	return n.saslScope(n.InterBrokerListener, "").login(interBrokerMechanism, interBrokerUser, interBrokerPassword)
}

func (n *Node) controllerLogin() Login {
	return n.saslScope(n.Security.QuorumListener, "").login(controllerMechanism, controllerUser, controllerPassword)
}

// login reads three settings as a login. It returns the zero value unless they give a user and a password.
func (s scope) login(mechanism, user, password string) Login {
	l := Login{Mechanism: strings.ToUpper(s.get(mechanism).text), User: s.get(user).text, Password: s.get(password).text}
	if l.User == "" || l.Password == "" {
		return Login{}
	}
	return l
}

// loginOptions returns the options of a listener's JAAS entry for a mechanism, or else those that its shared login stands for.
func (n *Node) loginOptions(listener, mechanism string) map[string]string {
	options, found := n.jaas(listener, mechanism)
	shared := n.sharedLogin(listener)
	if found || shared.Password == "" {
		return options
	}
	return map[string]string{"username": shared.User, "password": shared.Password, "user_" + shared.User: shared.Password}
}
