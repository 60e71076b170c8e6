package security_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
)

const (
	authorizer      = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	openWithoutACLs = "allow.everyone.if.no.acl.found=true"
)

// issuer returns a function that gives the settings for a certificate of one CA. Each is valid for every node's host.
func issuer() func(name string) []string {
	key := must.Value(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	encode := func(label string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
	}
	from, until := time.Unix(0, 0), time.Now().AddDate(1, 0, 0)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "ca"}, NotBefore: from, NotAfter: until, BasicConstraintsValid: true, IsCA: true}
	trusted := encode("CERTIFICATE", must.Value(x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)))
	return func(name string) []string {
		own := must.Value(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		leaf := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: from, NotAfter: until, DNSNames: []string{"n1", "n2", "n3"}}
		return []string{
			"ssl.truststore.certificates=" + trusted,
			"ssl.keystore.key=" + encode("PRIVATE KEY", must.Value(x509.MarshalPKCS8PrivateKey(own))),
			"ssl.keystore.certificate.chain=" + encode("CERTIFICATE", must.Value(x509.CreateCertificate(rand.Reader, leaf, ca, own.Public(), key))),
		}
	}
}

// certified has three voters whose quorum requires certificates. The brokers log in to each other as the admin.
func certified(issue func(string) []string, settings ...string) sim.Layout {
	return sim.Layout{Brokers: 3, Secured: true, Settings: slices.Concat(issue("node"), []string{
		"cluster.secret", "controller.listener.names=C", "listener.security.protocol.map=C:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
		"listener.name.c.ssl.client.auth=required", "super.users=User:CN=node;User:" + sim.Admin, "sasl.user.alice=hunter2",
		`sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="` + sim.Admin +
			`" password="` + sim.AdminPassword + `";`,
	}, settings)}
}

// setClusterAction creates an ACL for ClusterAction, through broker 1.
func setClusterAction(t *testing.T, c *sim.Cluster, principal string, permission kmsg.ACLPermissionType) {
	t.Helper()
	resp := sim.Ask[*kmsg.CreateACLsResponse](c.Node(1), &kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeCluster, ResourceName: "kafka-cluster", ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: principal, Host: "*", Operation: kmsg.ACLOperationClusterAction, PermissionType: permission,
	}}})
	if code := resp.Results[0].ErrorCode; code != 0 {
		t.Fatal(kerr.ErrorForCode(code))
	}
}

// wantSent creates a topic, and checks whether its name reaches a machine's metadata log.
func wantSent(t *testing.T, c *sim.Cluster, m *sim.Machine, topic string, want bool) {
	t.Helper()
	time.Sleep(4 * time.Second) // time to link, or to elect a leader
	resp := sim.Ask[*kmsg.CreateTopicsResponse](c.Node(1), &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 5000,
		Topics: []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: 1, ReplicationFactor: 1}}})
	if code := resp.Topics[0].ErrorCode; code != 0 {
		t.Fatal(kerr.ErrorForCode(code))
	}
	time.Sleep(time.Second)
	stored, _ := vfs.ReadFile(m.Disk, sim.DataDir+"/quorum/metadata.log") // a node that has never joined has none
	if got := bytes.Contains(stored, []byte(topic)); got != want {
		t.Fatalf("node %d was sent the topic %s: %v, want %v", m.ID, topic, got, want)
	}
}

func TestTheQuorumTakesOnlyThoseWithClusterAction(t *testing.T) {
	for name, start := range map[string]func(c *sim.Cluster, settings []string) *sim.Machine{
		"a broker": func(c *sim.Cluster, settings []string) *sim.Machine { return c.AddBroker(settings...) },
		"a voter, which the others dial": func(c *sim.Cluster, settings []string) *sim.Machine {
			m := c.Node(3)
			m.Wipe()
			m.Set(settings...)
			m.Start()
			return m
		},
	} {
		t.Run(name, func(t *testing.T) {
			issue := issuer()
			sim.Run(t, certified(issue, authorizer), func(t *testing.T, c *sim.Cluster) {
				app := start(c, issue("app"))
				wantSent(t, c, app, "before-the-grant", false)
				for _, line := range []string{"refusing a link of the metadata quorum", "a peer refuses this node's link"} {
					wantLogged(t, c, line, `"User:CN=app" lacks ClusterAction on the cluster, as no ACL allows it`)
				}
				setClusterAction(t, c, "User:CN=app", kmsg.ACLPermissionTypeAllow)
				wantSent(t, c, app, "after-the-grant", true)
				c.AwaitReady()

				setClusterAction(t, c, "User:CN=app", kmsg.ACLPermissionTypeDeny)
				wantSent(t, c, app, "after-the-denial", false)
				wantLogged(t, c, "closing a link of the metadata quorum", "an ACL denies it")
				if c.Node(1).Ready() != nil || c.Node(2).Ready() != nil {
					t.Error("the super users have suffered too")
				}
			})
		})
	}
}

func TestAHostsCertificateCountsOnlyWhereNoACLGuardsTheCluster(t *testing.T) {
	for name, settings := range map[string][]string{"no authorizer": nil, "open without ACLs": {authorizer, openWithoutACLs}} {
		t.Run(name, func(t *testing.T) {
			issue := issuer()
			sim.Run(t, certified(issue, settings...), func(t *testing.T, c *sim.Cluster) {
				app := c.AddBroker(issue("app")...)
				wantSent(t, c, app, "while-open", true)
				if settings != nil {
					setClusterAction(t, c, "User:another", kmsg.ACLPermissionTypeAllow)
					wantSent(t, c, app, "once-guarded", false)
				}
			})
		})
	}
}

func TestAVoterWithoutMetadataTakesNoHostsCertificate(t *testing.T) {
	issue := issuer()
	sim.Run(t, certified(issue, authorizer, openWithoutACLs), func(t *testing.T, c *sim.Cluster) {
		for _, m := range c.Machines() {
			m.Wipe()
		}
		c.Node(1).Start()
		c.AddBroker(issue("app")...)
		time.Sleep(time.Second)
		wantLogged(t, c, `"User:CN=app" lacks ClusterAction`, "has no ACLs yet")
	})
}

// A broker's idle connections stay open, and so do those of whoever has its rights.
func TestANodesRightsOnAConnectionFollowTheACLs(t *testing.T) {
	sim.Run(t, certified(issuer(), authorizer, "connections.max.idle.ms=10000"), func(t *testing.T, c *sim.Cluster) {
		c.CreateTopic("t", []int32{1, 2})
		client := dial(t, c)
		client.logIn(alice, nil)
		follows := func() bool {
			fetch := sim.FetchRequest("t", 0, 0)
			fetch.ReplicaID = 2
			resp := must.Value(client.do(fetch)).(*kmsg.FetchResponse)
			return resp.Topics[0].Partitions[0].ErrorCode != kerr.TopicAuthorizationFailed.Code
		}
		client.client = protocol.NewClientOn(client.Conn, protocol.PeerClientPrefix+"login")
		if follows() {
			t.Error("alice follows without an ACL")
		}
		wantLogged(t, c, "a request is not authorized", `"User:alice" lacks ClusterAction`)
		setClusterAction(t, c, "User:alice", kmsg.ACLPermissionTypeAllow)
		time.Sleep(time.Minute)
		if !follows() {
			t.Error("alice does not follow with an ACL")
		}
		setClusterAction(t, c, "User:alice", kmsg.ACLPermissionTypeDeny)
		if follows() {
			t.Error("alice follows after the denial")
		}
		if after := client.closedAfter(); after > 20*time.Second {
			t.Errorf("her idle connection lasted %v", after)
		}
		if strings.Contains(c.History.String(), "quorum remote") {
			t.Error("a super user's link was refused")
		}
	})
}
