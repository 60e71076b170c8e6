package config

// Protocol says how a listener is protected.
type Protocol struct {
	TLS, SASL bool
}

// Security says who may connect to a node, and what they may do.
type Security struct {
	// Protocols holds the protocol of each of Node.Listeners, and of QuorumListener.
	Protocols map[string]Protocol
	// QuorumListener names the listener whose protocol and settings the quorum's links have.
	QuorumListener string
	// Secret, unless empty, is how the nodes of the cluster know each other.
	Secret string
	// AutoTLS asks for a local CA and certificate.
	AutoTLS bool
	// Made is what was made for AutoTLS. The fleet sets it before the node starts.
	Made PEM

	// Authorizer switches the ACLs on.
	Authorizer   bool
	AllowIfNoACL bool
	SuperUsers   []string // principals, such as User:admin
}

// PEM is a key with its certificate chain, and the certificates to trust.
type PEM struct {
	Key, Chain, Trusted string
}

var securitySettings = []setting{
	{name: "authorizer.class.name", kind: text,
		doc:  "Switches the ACLs on, by naming one of Kafka's own authorizers.",
		node: func(d *draft, v parsed) { d.Security.Authorizer = v.text != "" }},
	{name: "super.users", kind: text, def: null, internal: true,
		doc:  "The principals that no ACL binds, such as User:admin, with semicolons between them.",
		node: func(d *draft, v parsed) { d.Security.SuperUsers = splitAt(v.text, ";") }},
	{name: "allow.everyone.if.no.acl.found", kind: boolean, def: "false", internal: true,
		doc:  "Whether a resource that no ACL matches is open to everybody.",
		node: func(d *draft, v parsed) { d.Security.AllowIfNoACL = v.on }},
}
