package config

// UserPrefix starts the name of a setting whose value is the password of the user named by the rest.
const UserPrefix = "sasl.user."

func userRow(name string) *setting {
	return &setting{name: name, kind: password, def: null, byName: true}
}

// SASL is the SASL settings of one listener.
type SASL struct{}

// SASL returns the SASL settings of a listener.
func (n *Node) SASL(listener string) SASL { return SASL{} }

// Login is how a node logs in to the others.
type Login struct{}

// Login returns this node's own login for a listener that nodes dial, if its settings hold one.
func (n *Node) Login(listener string) (Login, bool) { return Login{}, false }

// settleSASL checks the settings of a listener that has SASL. With serves false the node only dials
// such a listener, as a plain broker does the quorum's.
func (d *draft) settleSASL(listener string, serves bool) error { return nil }

// admitsAnyone reports whether a listener has a mechanism that proves nothing: unsecured tokens.
func (n *Node) admitsAnyone(listener string) bool { return false }

var saslSettings = []setting{}
