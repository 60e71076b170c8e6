package security_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/sim"
)

const secret = "cluster.secret=known to the nodes alone"

// jaas gives the quorum and the brokers SASL in Kafka's way, with a login for the nodes. The user node can log in.
func jaas(mechanism, user string) []string {
	module := "scram.ScramLoginModule"
	if mechanism == "PLAIN" {
		module = "plain.PlainLoginModule"
	}
	entry := `.sasl.jaas.config=org.apache.kafka.common.security.` + module + ` required username="` + user + `" password="` + user + `'s";`
	return []string{
		"cluster.secret", "super.users", "controller.listener.names=C", "listener.security.protocol.map=C:SASL_PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512", "sasl.user.mallory=mallory's", "sasl.user.node=node's",
		"connections.max.reauth.ms=10000",
		"sasl.mechanism.inter.broker.protocol=" + mechanism, "sasl.mechanism.controller.protocol=" + mechanism,
		"listener.name.c." + strings.ToLower(mechanism) + entry, "listener.name.sasl_plaintext." + strings.ToLower(mechanism) + entry,
	}
}

func TestOnlyNodesReplicateAndJoin(t *testing.T) {
	for name, tc := range map[string]struct {
		nodes, impostor []string
		logged          string
	}{
		"another secret":      {nil, []string{"cluster.secret=a guess at what it may be"}, "has another cluster.secret"},
		"a user for a secret": {append(jaas("PLAIN", "node"), secret), jaas("PLAIN", "mallory"), `"User:mallory" is not known as a node`},
		"a user's PLAIN":      {jaas("PLAIN", "node"), jaas("PLAIN", "mallory"), `"User:mallory" is not known as a node`},
		"a user's SCRAM":      {jaas("SCRAM-SHA-512", "node"), jaas("SCRAM-SHA-512", "mallory"), `"User:mallory" is not known as a node`},
		"a made-up user":      {jaas("PLAIN", "node"), jaas("PLAIN", "nobody"), `PLAIN as "nobody"`},
		"no login at all":     {nil, []string{"cluster.secret", "sasl.user.admin", "listeners=PLAINTEXT://n4:9092"}, "does not log in as a node"},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, sim.Layout{Brokers: 3, Secured: true, Settings: tc.nodes}, func(t *testing.T, c *sim.Cluster) {
				c.CreateTopic("t", []int32{1, 2, 3}, "min.insync.replicas=3")
				for range 4 { // past the lifetime of the followers' logins
					c.Node(1).Produce("t", -1, "replicated")
					time.Sleep(8 * time.Second)
				}
				commitATransaction(t, c)
				if strings.Contains(c.History.String(), "has expired") {
					t.Error("a broker let its login expire")
				}

				fetch := sim.FetchRequest("t", 0, 0)
				fetch.ReplicaID = 2
				resp := sim.Ask[*kmsg.FetchResponse](c.Node(1), fetch)
				if p := resp.Topics[0].Partitions[0]; p.ErrorCode != kerr.TopicAuthorizationFailed.Code || len(p.RecordBatches) > 0 {
					t.Errorf("a user fetched as a follower: %+v", p)
				}

				impostor := c.AddBroker(tc.impostor...)
				time.Sleep(10 * time.Second)
				if impostor.Ready() == nil || c.Metadata().Broker(impostor.ID) != nil {
					t.Error("the impostor has joined")
				}
				wantLogged(t, c, tc.logged)

				impostor.Wipe()
				c.AddBroker()
				c.AwaitReady()
			})
		})
	}
}

// commitATransaction has the brokers verify a write and send markers to each other.
func commitATransaction(t *testing.T, c *sim.Cluster) {
	t.Helper()
	topics := []string{"on1", "on2", "on3"}
	for i, topic := range topics {
		c.CreateTopic(topic, []int32{int32(i + 1)})
	}
	client := c.Client(kgo.TransactionalID("x"))
	if _, _, err := client.ProducerID(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := client.BeginTransaction(); err != nil {
		t.Fatal(err)
	}
	for _, topic := range topics {
		if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: topic}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	if err := client.EndTransaction(t.Context(), kgo.TryCommit); err != nil {
		t.Fatal(err)
	}
	time.Sleep(time.Second)
	for i, topic := range topics {
		if batches, err := c.Brokers()[i].Batches(topic, 0); err != nil || len(batches) != 2 {
			t.Errorf("%s has %d batches, want a record and its marker: %v", topic, len(batches), err)
		}
	}
	client.Close()
}

func TestADelegationTokenOfTheNodesUserIsNoNode(t *testing.T) {
	settings := append(jaas("PLAIN", "node"), "delegation.token.secret.key=k")
	sim.Run(t, sim.Layout{Brokers: 3, Secured: true, Settings: settings}, func(t *testing.T, c *sim.Cluster) {
		c.CreateTopic("t", []int32{1, 2})
		user := c.ClientAs("node", "node's")
		token := must.Value(kadm.NewClient(user).CreateDelegationToken(t.Context(), kadm.CreateDelegationToken{}))
		auth := scram.Auth{User: token.TokenID, Pass: base64.StdEncoding.EncodeToString(token.HMAC), IsToken: true}
		holder := sim.NewClient(t, c, kgo.SASL(auth.AsSha512Mechanism()))
		for client, wantRefused := range map[*kgo.Client]bool{user: false, holder: true} {
			marker := &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
				Committed: true, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "t", Partitions: []int32{0}}},
			}}}
			resp := must.Value(marker.RequestWith(t.Context(), client.Broker(1)))
			if code := resp.Markers[0].Topics[0].Partitions[0].ErrorCode; (code == kerr.ClusterAuthorizationFailed.Code) != wantRefused {
				t.Errorf("writing a marker: %v; want it refused: %v", kerr.ErrorForCode(code), wantRefused)
			}
		}
	})
}
