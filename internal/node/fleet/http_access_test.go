package fleet

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/security"
)

const (
	securedReason = "the cluster is secured"
	authorizer    = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	clusterSecret = "cluster.secret=known-to-the-nodes-alone"
)

// A protection is one kind of security, with those who try to get past it.
type protection struct {
	name     string
	protocol string // of every listener
	settings []string
	// secret says that nodes in several processes know each other by the cluster secret, and not as in Kafka.
	secret bool
	// tighten, if set, is done by the member once the cluster runs. The first stranger may read until then.
	tighten func(t *testing.T, admin *kadm.Client)
	// reason is why the HTTP API needs a token, or empty if it needs none.
	reason string
	// member may read, which shows that the listeners answer. With ACLs and no logins there is none, and the refusals are answers.
	member    visitor
	strangers []visitor
}

// secured reports whether the settings keep strangers from acting as nodes.
func (p protection) secured() bool { return p.reason == securedReason }

func reading(v visitor) visitor {
	v.reads = true
	return v
}

// userOf returns a visitor who logs in with a password, and whose node does so as in Kafka.
func userOf(mechanism, user, password string) visitor {
	logins := map[string]sasl.Mechanism{
		"PLAIN":         plain.Auth{User: user, Pass: password}.AsMechanism(),
		"SCRAM-SHA-256": scram.Auth{User: user, Pass: password}.AsSha256Mechanism(),
		"SCRAM-SHA-512": scram.Auth{User: user, Pass: password}.AsSha512Mechanism(),
	}
	module := "scram.ScramLoginModule"
	if mechanism == "PLAIN" {
		module = "plain.PlainLoginModule"
	}
	v := visitor{name: user + " with the password " + password, login: logins[mechanism]}
	for _, listener := range []string{"clients", "brokers", "quorum"} {
		v.asNode = append(v.asNode, fmt.Sprintf("listener.name.%s.%s.sasl.jaas.config=org.apache.kafka.common.security.%s "+
			"required username=%q password=%q;", listener, strings.ToLower(mechanism), module, user, password))
	}
	return v
}

func protections(t *testing.T) []protection {
	trusted, other := newIssuer(t), newIssuer(t)
	nobody := visitor{name: "nobody"}
	guesser := visitor{name: "another secret", asNode: []string{"cluster.secret=a-guess-at-what-it-may-be"}}
	overTLS := visitor{name: "no certificate", tls: &tls.Config{InsecureSkipVerify: true}, asNode: guesser.asNode}
	node, admin := trusted.holder("node", loopback), trusted.holder("admin", "192.0.2.1")
	keys := slices.Concat(node.asNode, []string{"ssl.truststore.certificates=" + pemOf("CERTIFICATE", trusted.cert.Raw)})
	certificates := slices.Concat(keys, []string{"ssl.client.auth=required"})
	acls := []string{authorizer, "super.users=User:admin;User:node;User:CN=admin;User:CN=node"}
	logins := func(mechanism string) []string {
		return append(userOf(mechanism, "node", "n").asNode, "sasl.user.node=n", "sasl.user.admin=a", "sasl.user.mallory=m",
			"sasl.enabled.mechanisms="+mechanism, "sasl.mechanism.inter.broker.protocol="+mechanism, "sasl.mechanism.controller.protocol="+mechanism)
	}
	bearer := func(name, token string) visitor {
		return visitor{name: name, login: oauth.Auth{Token: token}.AsMechanism(), asNode: guesser.asNode}
	}
	encrypted := func(v visitor) visitor {
		v.tls = overTLS.tls
		return v
	}

	all := []protection{
		{name: "none", protocol: "PLAINTEXT", member: nobody, strangers: []visitor{reading(nobody)}},
		{
			name: "a user stored at run time", protocol: "PLAINTEXT", tighten: storeUser, reason: "the cluster stores the credentials of users",
			member: nobody, strangers: []visitor{reading(nobody)},
		},
	}
	secured := []protection{
		{name: "secret", protocol: "PLAINTEXT", settings: []string{clusterSecret}, secret: true, member: nobody,
			strangers: []visitor{reading(nobody), reading(guesser)}},
		{name: "authorizer", protocol: "PLAINTEXT", settings: acls, secret: true, strangers: []visitor{nobody, guesser}},
		{name: "an ACL made at run time", protocol: "PLAINTEXT", settings: append(slices.Clone(acls), "allow.everyone.if.no.acl.found=true"),
			secret: true, tighten: reserveTopic, strangers: []visitor{nobody}},
		{name: "TLS", protocol: "SSL", settings: keys, secret: true, member: overTLS, strangers: []visitor{nobody, reading(overTLS)}},
		{name: "client certificates", protocol: "SSL", settings: certificates, member: admin,
			strangers: []visitor{nobody, overTLS, other.holder("node", loopback), reading(trusted.holder("mallory", "192.0.2.1"))}},
		{name: "client certificates asked for at run time", protocol: "SSL", settings: keys, secret: true, tighten: requireCertificates,
			member: admin, strangers: []visitor{overTLS, nobody}},
		{name: "client certificates and ACLs", protocol: "SSL", settings: slices.Concat(certificates, acls), member: admin,
			strangers: []visitor{trusted.holder("mallory", "192.0.2.1"), trusted.holder("a neighbour", loopback)}},
		{name: "OAUTHBEARER", protocol: "SASL_PLAINTEXT", secret: true,
			settings: []string{
				"sasl.enabled.mechanisms=OAUTHBEARER", "sasl.oauthbearer.jwks.endpoint.url=" + trusted.keysURL(),
				"sasl.oauthbearer.expected.issuer=idp", "sasl.oauthbearer.expected.audience=kafka",
			},
			member:    bearer("admin", trusted.token("admin")),
			strangers: []visitor{nobody, bearer("a forged token", other.token("admin")), reading(bearer("mallory", trusted.token("mallory")))}},
		{name: "PLAIN over TLS, and ACLs", protocol: "SASL_SSL", settings: slices.Concat(keys, logins("PLAIN"), acls),
			member: encrypted(userOf("PLAIN", "admin", "a")), strangers: []visitor{overTLS, encrypted(userOf("PLAIN", "mallory", "m"))}},
	}
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		secured = append(secured, protection{
			name: mechanism, protocol: "SASL_PLAINTEXT", settings: logins(mechanism), member: userOf(mechanism, "admin", "a"),
			strangers: []visitor{nobody, userOf(mechanism, "node", "guess"), reading(userOf(mechanism, "mallory", "m"))},
		})
	}
	for _, p := range secured {
		p.reason = securedReason
		all = append(all, p)
	}
	return all
}

func storeUser(t *testing.T, admin *kadm.Client) {
	altered, err := admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{
		{User: "alice", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "secret"},
	})
	if err != nil || altered.Error() != nil {
		t.Fatal(err, altered)
	}
}

func reserveTopic(t *testing.T, admin *kadm.Client) {
	acl := kadm.NewACLs().Topics(privateTopic).ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:alice").Operations(kadm.OpRead)
	created, err := admin.CreateACLs(t.Context(), acl)
	if err != nil || created[0].Err != nil {
		t.Fatal(err, created)
	}
}

func requireCertificates(t *testing.T, admin *kadm.Client) {
	brokers, err := admin.ListBrokers(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	changes := []kadm.AlterConfig{
		{Name: "listener.name.clients.ssl.client.auth", Value: new("required")},
		{Name: "listener.name.brokers.ssl.client.auth", Value: new("required")},
	}
	for _, id := range brokers.NodeIDs() {
		altered, err := admin.AlterBrokerConfigs(t.Context(), changes, id)
		if err != nil || altered[0].Err != nil {
			t.Fatal(err, altered)
		}
	}
}

// A cluster is the processes that a stranger tries.
type cluster struct {
	site
	processes []*process
	scattered bool
}

// The layouts have every kind of node between them.
var layouts = map[string]func(site, protection) *cluster{
	"one node":               func(s site, p protection) *cluster { return inOneProcess(s, p, 1) },
	"several in one process": func(s site, p protection) *cluster { return inOneProcess(s, p, 2) },
	"a process for each":     inOwnProcesses,
}

// brokerSettings gives a broker a listener for clients and one for other brokers.
func brokerSettings(id int, forClients, forNodes string) []string {
	return []string{
		fmt.Sprintf("listeners=CLIENTS://%s:%d,BROKERS://%[1]s:%[3]d", loopback, 9000+id, 9100+id), "inter.broker.listener.name=BROKERS",
		protocolMap(forClients, forNodes),
	}
}

func protocolMap(forClients, forNodes string) string {
	return fmt.Sprintf("listener.security.protocol.map=CLIENTS:%s,BROKERS:%s,QUORUM:%[2]s", forClients, forNodes)
}

func inOneProcess(s site, p protection, brokers int) *cluster {
	settings := slices.Concat(brokerSettings(1, p.protocol, p.protocol), p.settings)
	return &cluster{site: s, processes: []*process{s.start(1, brokers, settings...).await()}}
}

var scatteredQuorum = []string{"controller.quorum.voters=1@127.0.0.1:9201,9@127.0.0.1:9209", "controller.listener.names=QUORUM"}

// inOwnProcesses starts a broker that votes, a broker that does not, and a controller, in that order.
func inOwnProcesses(s site, p protection) *cluster {
	shared := slices.Concat(scatteredQuorum, p.settings)
	if p.secret {
		shared = append(shared, clusterSecret)
	}
	c := &cluster{site: s, scattered: true, processes: []*process{
		s.start(1, 0, slices.Concat(shared, brokerSettings(1, p.protocol, p.protocol))...),
		s.start(2, 0, slices.Concat(shared, brokerSettings(2, p.protocol, p.protocol))...),
		s.start(9, 0, slices.Concat(shared, []string{"process.roles=controller", protocolMap(p.protocol, p.protocol)})...),
	}}
	for _, p := range c.processes {
		p.await()
	}
	return c
}

func (c *cluster) members() (all []*node) {
	for _, p := range c.processes {
		all = append(all, p.nodes...)
	}
	return all
}

// quorumSettings has what a further node needs in order to find the quorum. A lone node has no quorum to find.
func (c *cluster) quorumSettings() []string {
	if c.scattered {
		return scatteredQuorum
	}
	voters := c.members()[0].config.Voters
	if len(voters) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("controller.quorum.voters=%d@%s", voters[0].ID, voters[0].Addr)}
}

func (c *cluster) createTopic() {
	first := c.processes[0]
	first.expect(http.StatusCreated, `POST /api/v1/topics {"name":"`+privateTopic+`"}`, first.HTTPToken())
}

// listeners returns the address of each Kafka listener.
func (c *cluster) listeners() (addrs []string) {
	for _, m := range c.members() {
		addrs = append(addrs, m.bound[:len(m.config.Listeners)]...)
	}
	return addrs
}

func (c *cluster) tighten(p protection) {
	if p.tighten == nil {
		return
	}
	addr := c.listeners()[0]
	if !c.fetches(p.strangers[0], addr, -1) {
		c.t.Errorf("%s is refused before the change", p.strangers[0].name)
	}
	client := c.client(p.member, addr)
	defer client.Close()
	p.tighten(c.t, kadm.NewClient(client))
	synctest.Wait()
}

func (c *cluster) tryHTTP(reason string) {
	for _, p := range c.processes {
		if reason == "" {
			p.expectOpen()
		} else {
			p.expectClosed(reason)
		}
		p.expect(http.StatusOK, "GET /readyz", "")
	}
}

func (c *cluster) tryListener(p protection, addr string) {
	if p.member.name != "" && !c.fetches(p.member, addr, -1) {
		c.t.Errorf("%s refuses the member", addr)
	}
	for _, v := range p.strangers {
		if got := c.fetches(v, addr, -1); got != v.reads {
			c.t.Errorf("%s lets %s read: %v, want %v", addr, v.name, got, v.reads)
		}
		if got := c.fetches(v, addr, 2); got == p.secured() {
			c.t.Errorf("%s lets %s follow: %v", addr, v.name, got)
		}
	}
}

// tryQuorum starts a node for each stranger, and last one that has all that the cluster's own have.
func (c *cluster) tryQuorum(p protection) {
	if c.quorumSettings() == nil {
		return
	}
	id := 10
	try := func(name string, want bool, protocol string, settings []string) {
		id++
		node := c.start(id, 0, slices.Concat(c.quorumSettings(), brokerSettings(id, protocol, protocol), settings)...)
		time.Sleep(time.Second)
		for _, m := range c.members() {
			if got := m.run.Load().Inspect().Quorum.EverLinked(ids.Node(id)); m.config.QuorumAddr != "" && got != want {
				c.t.Errorf("voter %d links with the node of %s: %v, want %v", m.config.ID, name, got, want)
			}
		}
		if got := node.Metadata().TopicNamed(privateTopic) != nil; got != want {
			c.t.Errorf("the node of %s has the metadata: %v, want %v", name, got, want)
		}
		if err := node.Ready(); !want && (err == nil || !strings.Contains(err.Error(), ": voter ")) {
			c.t.Errorf("the node of %s is not ready because %v, want a voter's refusal", name, err)
		}
		node.machine.check(node.Close())
	}
	for _, v := range p.strangers {
		if v.asNode == nil {
			try(v.name, !p.secured(), "PLAINTEXT", nil)
		} else {
			try(v.name, !p.secured(), p.protocol, slices.Concat(p.settings, v.asNode))
		}
	}
	own := p.settings
	if secret := c.members()[0].config.Security.Secret; secret != "" {
		own = append(slices.Clone(own), "cluster.secret="+secret)
	}
	try("the cluster's operator", true, p.protocol, own)
}

// TestNoWayInForAStranger tries each Kafka listener, each voter and each HTTP route, on each kind of node under each kind of
// security. The cluster without any shows that every attempt would succeed.
func TestNoWayInForAStranger(t *testing.T) {
	for _, p := range protections(t) {
		for layout, start := range layouts {
			story := func(when string, tell func(site)) {
				t.Run(p.name+"/"+layout+"/"+when, func(t *testing.T) {
					t.Parallel()
					synctest.Test(t, func(t *testing.T) { tell(newSite(t)) })
				})
			}
			story("on every node", func(s site) {
				c := start(s, p)
				c.createTopic()
				c.tighten(p)
				c.tryHTTP(p.reason)
				for _, addr := range c.listeners() {
					c.tryListener(p, addr)
				}
				c.tryQuorum(p)
			})
			// A node with a secret links with no plain one, and a lone node with none at all.
			if !p.secured() || p.tighten != nil || slices.Contains(p.settings, clusterSecret) || layout == "one node" {
				continue
			}
			story("on a broker that comes later", func(s site) {
				c := start(s, protection{protocol: "PLAINTEXT"})
				c.createTopic()
				c.tryHTTP("")
				settings := slices.Concat(c.quorumSettings(), brokerSettings(3, p.protocol, "PLAINTEXT"), p.settings)
				late := s.start(3, 0, append(settings, "controller.listener.names=QUORUM")...).await()
				c.processes = append(c.processes, late)
				c.tryHTTP(p.reason)
				c.tryListener(p, late.Addrs()[0])
			})
		}
	}
}

func TestUsersAloneSecureAController(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, shared := newSite(t), []string{"controller.quorum.voters=9@127.0.0.1:9209", "sasl.user.alice=secret"}
		controller := s.start(9, 0, append(shared, "process.roles=controller")...).await()
		controller.expectClosed(securedReason)
		s.start(1, 0, shared...).await()
		stranger := s.start(2, 0, shared[0], "listeners=127.0.0.1:9002")
		time.Sleep(time.Second)
		if stranger.Metadata().Index > 0 {
			t.Error("a node without the users has the metadata")
		}
	})
	_, _, err := security.Load([]source.Value{
		{Name: "controller.quorum.voters", Text: "1@192.0.2.1:9209"}, {Name: "process.roles", Text: "controller"}, {Name: "sasl.user.alice", Text: "secret"},
	})
	if err == nil || !strings.Contains(err.Error(), "could pose as a voter") {
		t.Errorf("beyond loopback: got %v", err)
	}
}
