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

	// minSecretBytes makes the secret too long to guess for somebody who has recorded two nodes' login.
	minSecretBytes = 16
)

// Protocol says how a listener is protected.
type Protocol struct {
	TLS, SASL bool
	// Authenticates says that the listener authenticates every client, by a login or a required certificate.
	Authenticates bool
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
	// QuorumListener names the listener whose protocol and settings the quorum's links have. If it is empty, only
	// Secret protects those links.
	QuorumListener string
	// Checked says that security.Load has completed these settings. That function sets Protocol.Authenticates
	// and ReliesOnLoopback, and generates a Secret if all nodes are in this process.
	Checked bool
	// Secret is the cluster secret. If there is one, only a peer that proves it counts as a node.
	Secret string
	// ReliesOnLoopback says that the node is secured, and that only loopback keeps strangers out of its quorum.
	ReliesOnLoopback bool
	// AutoTLS asks for a local CA and certificate.
	AutoTLS bool
	// AutoPEM is the key and the certificates that were made for AutoTLS. The fleet sets it before the node starts.
	AutoPEM PEM
	// FormatCredentials holds the credentials of kafka-storage format --add-scram. The fleet sets it before the node starts.
	FormatCredentials []Credential

	// Authorizer switches the ACLs on.
	Authorizer   bool
	AllowIfNoACL bool
	SuperUsers   []string // principals, such as User:admin

	DelegationTokens DelegationTokens

	FailedLoginDelay time.Duration
	IdleTimeout      time.Duration // 0: none
}

// Secured reports whether anything is protected, so that not everybody may act as a node.
func (s *Security) Secured() bool {
	return s.Authorizer || s.Secret != "" || s.InUse() != Protocol{}
}

// Serves reports whether the node accepts connections on a listener. A broker that does not vote only dials the quorum's.
func (n *Node) Serves(listener string) bool {
	return listener != n.Security.QuorumListener || n.QuorumAddr != ""
}

// LogsInOn reports whether the node needs a login of its own to reach other nodes on a listener, if that has SASL.
func (n *Node) LogsInOn(listener string) bool {
	return n.Security.Secret == "" && (listener == n.Security.QuorumListener || listener == n.InterBrokerListener)
}

// InUse returns a protocol that has TLS if any listener has it, and likewise SASL.
func (s *Security) InUse() (inUse Protocol) {
	for _, p := range s.Protocols {
		inUse.TLS, inUse.SASL = inUse.TLS || p.TLS, inUse.SASL || p.SASL
	}
	return inUse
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
		doc: "Switches the ACLs on, by naming one of Kafka's own authorizers, " +
			"such as org.apache.kafka.metadata.authorizer.StandardAuthorizer.",
		node: func(d *Draft, v parsed) { d.Security.Authorizer = v.text != "" }},
	{name: "super.users", kind: text, def: null, internal: true, check: principals,
		doc:  "The principals that may do everything, whatever the ACLs say, as in User:admin;User:ops.",
		node: func(d *Draft, v parsed) { d.Security.SuperUsers = splitPrincipals(v) }},
	{name: "allow.everyone.if.no.acl.found", kind: boolean, def: "false", internal: true,
		doc:  "Whether a resource that no ACL matches is open to everybody.",
		node: func(d *Draft, v parsed) { d.Security.AllowIfNoACL = v.on }},
	{name: clusterSecret, kind: password, def: null, internal: true, check: longEnough,
		doc:  "The secret with which the nodes authenticate each other. It has at least 16 characters, and is the same on every node.",
		node: func(d *Draft, v parsed) { d.Security.Secret = v.text }},
	{name: autoTLS, kind: boolean, def: "false", internal: true,
		doc:  "Whether to make a local CA and a certificate, for the TLS listeners that have no key store.",
		node: func(d *Draft, v parsed) { d.Security.AutoTLS = v.on }},
	{name: interBrokerProtocol, kind: text, def: plaintext, check: knownProtocol,
		doc:  "Names the listener through which brokers replicate, unless inter.broker.listener.name does.",
		node: func(d *Draft, v parsed) { d.interBrokerProtocol = strings.ToUpper(v.text) }},
	{name: reauthInterval, kind: long, def: "0", perListener: true,
		doc: "How long a SASL login lasts before the client must re-authenticate. With 0, a login ends only when its token expires."},
	{name: "connection.failed.authentication.delay.ms", kind: integer, def: "100", check: atLeast(0),
		doc:  "How long the answer to a failed login is held back, to slow down guessing.",
		node: func(d *Draft, v parsed) { d.Security.FailedLoginDelay = v.millis() }},
	{name: "connections.max.idle.ms", kind: long, def: "600000",
		doc: "How long a client's connection may be idle before it is closed; -1 for ever. " +
			"A connection that waits for an answer is not idle.",
		node: func(d *Draft, v parsed) { d.Security.IdleTimeout = max(v.millis(), 0) }},
}

func knownAuthorizer(p parsed) error {
	const standard = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	known := []string{"", standard, "kafka.security.authorizer.AclAuthorizer", "kafka.security.auth.SimpleAclAuthorizer"}
	if !slices.Contains(known, p.text) {
		return errors.New("cannot be honoured, as kserve loads no Java classes: for ACLs, name " + standard)
	}
	return nil
}

func splitPrincipals(p parsed) []string {
	return source.NonEmpty(source.SplitAt(p.text, ";"))
}

func principals(p parsed) error {
	for _, principal := range splitPrincipals(p) {
		if !strings.Contains(principal, ":") || strings.Contains(principal, ",User:") {
			return fmt.Errorf("has the entry %s: write each as User:NAME, with semicolons between them", source.Quote(principal))
		}
	}
	return noQuotesOrComment(p)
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

// checkSecurity checks each listener's stores, classes and users. It also refuses users and automatic TLS that no
// listener would use.
func (d *Draft) checkSecurity() error {
	s := &d.Security
	for _, name := range slices.Sorted(maps.Keys(s.Protocols)) {
		var err error
		p, serves := s.Protocols[name], d.Serves(name)
		// A principal builder matters on a PLAINTEXT listener too, because ACLs match the names that it gives.
		if serves && (s.Authorizer || p.SASL) {
			err = d.refuseSecurityClasses(name)
		}
		if p.TLS {
			err = cmp.Or(err, d.checkListenerTLS(name, serves))
		}
		if p.SASL && serves {
			err = cmp.Or(err, d.checkUsers())
		}
		if err != nil {
			return err
		}
	}
	switch users := d.UserSettings(); {
	case len(users) > 0 && d.IsBroker && !s.InUse().SASL:
		return d.Errorf(users[0], "names a user, but %s has no listener that asks for a login: make one SASL_PLAINTEXT or SASL_SSL",
			d.Cite(listeners))
	case len(users) > MaxStaticUsers && d.IsNetworked():
		return d.Errorf(users[MaxStaticUsers], "is above the limit of %d such users on a node with %s: store them as SCRAM credentials, "+
			"or list them in a PlainLoginModule entry", MaxStaticUsers, quorumVoters)
	case s.AutoTLS && len(d.QuorumAddrs()) > 1:
		return d.Errorf(autoTLS, "would give each process a CA that the others do not trust: with %s, use ssl.keystore.location",
			quorumVoters)
	case s.AutoTLS && !s.InUse().TLS:
		return d.Errorf(autoTLS, "makes a certificate, but %s has no listener that uses TLS: make one SSL or SASL_SSL", d.Cite(listeners))
	}
	return nil
}

// quoteName quotes an unknown name for a message, unless the name may be a piece of a secret. That happens when the
// lines of a key lack their backslashes in a properties file. A name is safe to show if it has the form of a
// setting's, is close to a known one, or comes from a variable's name.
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
