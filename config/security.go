package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/kserve-broker/kserve/config/source"
)

const (
	clusterSecret       = "cluster.secret"
	autoTLS             = "ssl.auto"
	interBrokerProtocol = "security.inter.broker.protocol"
	reauthInterval      = "connections.max.reauth.ms"

	// minSecretBytes keeps whoever overhears a proof of the secret from guessing it.
	minSecretBytes = 16
)

// Protocol says how a listener is protected.
type Protocol struct {
	TLS, SASL bool
	// Proves says that every client has shown who it is, by a login or a certificate.
	Proves bool
}

func protocolNamed(name string) Protocol {
	return Protocol{TLS: strings.HasSuffix(name, "SSL"), SASL: strings.HasPrefix(name, "SASL")}
}

// String returns Kafka's name for the protocol.
func (p Protocol) String() string {
	name := plaintext
	if p.TLS {
		name = "SSL"
	}
	if p.SASL {
		name = "SASL_" + name
	}
	return name
}

// Security says who may connect to a node, and what they may do.
type Security struct {
	// Protocols holds the protocol of each of Node.Listeners, and of QuorumListener.
	Protocols map[string]Protocol
	// QuorumListener names the listener whose protocol and settings the quorum's links have. If it
	// is empty, they have nothing but Secret.
	QuorumListener string
	// Checked says that security.Load has completed the settings. It sets Protocol.Proves and ReliesOnLoopback, and may make up a Secret.
	Checked bool
	// Secret, unless empty, is how the nodes of the cluster know each other, and the only way.
	Secret string
	// ReliesOnLoopback says that the node is secured, and that only loopback keeps strangers out of its quorum.
	ReliesOnLoopback bool
	// AutoTLS asks for a local CA and certificate.
	AutoTLS bool
	// Made is what was made for AutoTLS. The fleet sets it before the node starts.
	Made PEM
	// Formatted holds what kafka-storage was given with --add-scram. The fleet sets it likewise.
	Formatted []Credential

	// Authorizer switches the ACLs on.
	Authorizer   bool
	AllowIfNoACL bool
	SuperUsers   []string // principals, such as User:admin

	FailedLoginDelay time.Duration
	IdleTimeout      time.Duration // 0: none
}

// Secured reports whether anything is protected, so that not everybody may act as a node.
func (s *Security) Secured() bool {
	return s.Authorizer || s.Secret != "" || s.has(func(p Protocol) bool { return p.TLS || p.SASL })
}

// Serves reports whether the node accepts connections on a listener. A broker that does not vote only dials the quorum's.
func (n *Node) Serves(listener string) bool {
	return listener != n.Security.QuorumListener || n.QuorumAddr != ""
}

func (s *Security) has(condition func(Protocol) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.Protocols)), condition)
}

// PEM is a key with its certificate chain, and the certificates to trust.
type PEM struct {
	Key, Chain, Trusted string
}

// LoginLifetime returns how long a login on a listener holds at most, or 0 for no limit.
func (n *Node) LoginLifetime(listener, mechanism string) time.Duration {
	return max(scope{node: n, listener: listener, mechanism: mechanism}.get(reauthInterval).millis(), 0)
}

var securitySettings = []setting{
	{name: "authorizer.class.name", kind: text, check: knownAuthorizer,
		doc:  "Switches the ACLs on, by naming one of Kafka's own authorizers, such as org.apache.kafka.metadata.authorizer.StandardAuthorizer.",
		node: func(d *Draft, v parsed) { d.Security.Authorizer = v.text != "" }},
	{name: "super.users", kind: text, def: null, internal: true, check: principals,
		doc:  "The principals that no ACL binds, such as User:admin, with semicolons between them.",
		node: func(d *Draft, v parsed) { d.Security.SuperUsers = splitPrincipals(v) }},
	{name: "allow.everyone.if.no.acl.found", kind: boolean, def: "false", internal: true,
		doc:  "Whether a resource that no ACL matches is open to everybody.",
		node: func(d *Draft, v parsed) { d.Security.AllowIfNoACL = v.on }},
	{name: clusterSecret, kind: password, def: null, internal: true, check: longEnough,
		doc:  "At least 16 characters, the same on every node, by which the nodes know each other.",
		node: func(d *Draft, v parsed) { d.Security.Secret = v.text }},
	{name: autoTLS, kind: boolean, def: "false", internal: true,
		doc:  "Whether to make a local CA and a certificate, for the TLS listeners that have no key store.",
		node: func(d *Draft, v parsed) { d.Security.AutoTLS = v.on }},
	{name: interBrokerProtocol, kind: text, def: plaintext, check: knownProtocol,
		doc:  "Names the listener through which brokers replicate, unless inter.broker.listener.name does.",
		node: func(d *Draft, v parsed) { d.interBrokerProtocol = strings.ToUpper(v.text) }},
	{name: reauthInterval, kind: long, def: "0", perListener: true,
		doc: "How long a SASL login holds before the client has to renew it. With 0, only a token's expiry ends it."},
	{name: "connection.failed.authentication.delay.ms", kind: integer, def: "100", check: atLeast(0),
		doc:  "How long the answer to a failed login is held back, to slow down guessing.",
		node: func(d *Draft, v parsed) { d.Security.FailedLoginDelay = v.millis() }},
	{name: "connections.max.idle.ms", kind: long, def: "600000",
		doc:  "How long a client's connection may neither send nor await anything before it is closed. With -1, for ever.",
		node: func(d *Draft, v parsed) { d.Security.IdleTimeout = max(v.millis(), 0) }},
}

func knownAuthorizer(p parsed) error {
	const standard = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	if !slices.Contains([]string{"", standard, "kafka.security.authorizer.AclAuthorizer", "kafka.security.auth.SimpleAclAuthorizer"}, p.text) {
		return errors.New("cannot be honoured, as kserve loads no Java classes: for ACLs, name " + standard)
	}
	return nil
}

func splitPrincipals(p parsed) []string {
	return slices.DeleteFunc(source.SplitAt(p.text, ";"), func(s string) bool { return s == "" })
}

func principals(p parsed) error {
	for _, principal := range splitPrincipals(p) {
		if !strings.Contains(principal, ":") || strings.Contains(principal, ",User:") {
			return fmt.Errorf("has the entry %s: write each as User:NAME, with semicolons between them", source.Quote(principal))
		}
	}
	return bare(p)
}

func longEnough(p parsed) error {
	if len(p.text) < minSecretBytes {
		return fmt.Errorf("must have at least %d characters: make one with openssl rand -hex 16", minSecretBytes)
	}
	return nil
}

func knownProtocol(p parsed) error {
	return oneOf(protocolNames()...)(parsed{text: strings.ToUpper(p.text)})
}

// UserSettings lists the settings that name a user, sorted.
func (d *Draft) UserSettings() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.Given)), func(name string) bool { return !strings.HasPrefix(name, UserPrefix) })
}

// settleSecurity checks each protected listener, and refuses what is asked for but would protect nothing.
func (d *Draft) settleSecurity() error {
	err := d.refuseIgnored()
	if err != nil {
		return err
	}
	s := &d.Security
	for _, name := range slices.Sorted(maps.Keys(s.Protocols)) {
		p, serves := s.Protocols[name], d.Serves(name)
		// ACLs go by the names that a principal builder gives, on an open listener too.
		if serves && (s.Authorizer || p.SASL) {
			err = d.refuseSecurityClasses(name)
		}
		if p.TLS {
			err = cmp.Or(err, d.settleTLS(name, serves))
		}
		if p.SASL && serves {
			err = cmp.Or(err, d.checkUsers())
		}
		if err != nil {
			return err
		}
	}
	switch users := d.UserSettings(); {
	case len(users) > 0 && d.IsBroker && !s.has(func(p Protocol) bool { return p.SASL }):
		return d.Errorf(users[0], "names a user, but %s has no listener that asks for a login: make one SASL_PLAINTEXT or SASL_SSL", d.Cite(listeners))
	case len(users) > MaxStaticUsers && len(d.Voters) > 0:
		return d.Errorf(users[MaxStaticUsers], "is above the limit of %d such users on a node with %s: store them as SCRAM credentials, "+
			"or list them in a PlainLoginModule entry", MaxStaticUsers, quorumVoters)
	case s.AutoTLS && len(d.Voters) > 1:
		return d.Errorf(autoTLS, "would give each process a CA that the others do not trust: with %s, use ssl.keystore.location", quorumVoters)
	case s.AutoTLS && !s.has(func(p Protocol) bool { return p.TLS }):
		return d.Errorf(autoTLS, "makes a certificate, but %s has no listener that uses TLS: make one SSL or SASL_SSL", d.Cite(listeners))
	}
	return nil
}

// quoteName shows an unknown name, unless it lacks the form of a setting's. It may then be a piece
// of a secret, as the lines of a key are whose backslashes were forgotten. The name of a variable
// is no such piece, nor is one that is nearly a setting's.
func quoteName(v source.Value) string {
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
	}
	hasForm := strings.Contains(v.Name, ".") && !strings.ContainsFunc(v.Name, odd)
	near := func(known string) bool { return isNear(source.Dotted(v.Name), known) }
	if hasForm || v.IsVariable() || len(switchSubjects(v.Name)) > 0 || slices.ContainsFunc(brokerNames(), near) {
		return source.Quote(v.Name)
	}
	return "(not shown, as it may be part of a secret)"
}
