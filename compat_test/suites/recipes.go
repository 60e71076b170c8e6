package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	fullRecords  = 500_000 // franz-go's own default
	smallRecords = 20_000

	plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule required"
	scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule required"
	oauthModule = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
)

var suites = []suite{
	{
		name: "franz-go", module: "github.com/twmb/franz-go", version: "v1.22.3",
		packages: []testPackage{{dir: "pkg/kgo"}},
		setUp:    setUpFranzGo,
	},
	{
		name: "sarama", module: "github.com/IBM/sarama", version: "v1.62.0",
		packages: []testPackage{{}}, tags: "functional",
		tool:  "github.com/Shopify/toxiproxy/v2/cmd/server@v2.11.0",
		ports: []int{29091, 29092, 29093, 29094, 29095},
		setUp: setUpSarama,
	},
	{
		name: "kafka-go", module: "github.com/segmentio/kafka-go", version: "v0.4.51",
		packages: []testPackage{{}, {"compress", "compress."}, {"sasl", "sasl."}, {"topics", "topics."}},
		// No broker passes these subtests. Three call a nil function, and the panic ends the run;
		// the last expects two readers to have equal shares of three partitions.
		skip:  "^TestReaderConsumerGroup$/(verify_offset_committed|commits_on_close|rebalance$)",
		ports: []int{9092, 9093},
		setUp: setUpKafkaGo,
	},
}

// franz-go takes any addresses, and tests logins if it is given listeners for them.
func setUpFranzGo(ctx context.Context, st *stage) (env []string, err error) {
	addrs, err := st.aside.ReservePorts(2)
	if err != nil {
		return nil, err
	}
	scram, oauth := addrs[0], addrs[1]
	records := fullRecords
	if st.small {
		records = smallRecords
	}
	err = st.startBrokers(ctx, layout{
		nodes: []node{{listeners: []listener{{"SCRAM", scram, scram}, {"OAUTH", oauth, oauth}}}},
		settings: []string{
			protocols + "SCRAM:SASL_PLAINTEXT,OAUTH:SASL_PLAINTEXT",
			"listener.name.scram.sasl.enabled.mechanisms=SCRAM-SHA-256",
			"listener.name.scram.scram-sha-256.sasl.jaas.config=" + scramModule + ";",
			"listener.name.oauth.sasl.enabled.mechanisms=OAUTHBEARER",
			"listener.name.oauth.oauthbearer.sasl.jaas.config=" + oauthModule + ` unsecuredLoginStringClaim_sub="broker";`,
			"group.consumer.min.heartbeat.interval.ms=1000", "group.consumer.heartbeat.interval.ms=1000",
			"group.share.delivery.count.limit=10",
		},
		users: []kadm.UpsertSCRAM{{User: "testuser", Mechanism: kadm.ScramSha256, Password: "testpass"}},
	})
	if err != nil {
		return nil, err
	}
	return []string{
		"KGO_SEEDS=" + st.cluster.Addrs()[0], "KGO_TEST_RF=1", "KGO_LOG_LEVEL=none", fmt.Sprint("KGO_TEST_RECORDS=", records),
		"KGO_TEST_SCRAM_SEEDS=" + scram, "KGO_TEST_SCRAM=testuser:testpass", "KGO_TEST_OAUTH_SEEDS=" + oauth,
	}, nil
}

// sarama reaches five brokers through toxiproxy, with which it cuts and slows its connections.
func setUpSarama(ctx context.Context, st *stage) (env []string, err error) {
	type proxy struct {
		Name     string `json:"name"`
		Listen   string `json:"listen"`
		Upstream string `json:"upstream"`
		Enabled  bool   `json:"enabled"`
	}
	l := layout{settings: []string{
		protocols + "PROXIED:PLAINTEXT", "auto.create.topics.enable=false", "default.replication.factor=2",
	}}
	var proxies []proxy
	for i, port := range st.ports {
		addrs, err := st.aside.ReservePorts(1)
		if err != nil {
			return nil, err
		}
		proxies = append(proxies, proxy{fmt.Sprint("kafka", i+1), fmt.Sprint("127.0.0.1:", port), addrs[0], true})
		l.nodes = append(l.nodes, node{
			listeners: []listener{{"PROXIED", addrs[0], fmt.Sprint("localhost:", port)}},
			settings:  []string{fmt.Sprint("broker.rack=", i+1)},
		})
	}
	// The proxies must exist before the suite starts, or it makes its own, for hosts in Docker.
	config, err := json.Marshal(proxies)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(st.aside.Dir, "toxiproxy.json")
	if err := os.WriteFile(file, config, 0o600); err != nil {
		return nil, err
	}
	api, err := st.startToxiproxy(ctx, file)
	if err != nil {
		return nil, err
	}
	// Without TOXIPROXY_ADDR the suite would run docker compose. A version below 4.0 would add
	// clients with message formats that Kafka 4 has dropped.
	return []string{"TOXIPROXY_ADDR=http://" + api, "KAFKA_VERSION=4.1.0"}, st.startBrokers(ctx, l)
}

// kafka-go's tests have the addresses, the node id and the users written into them.
func setUpKafkaGo(ctx context.Context, st *stage) (env []string, err error) {
	// From 4.0 on, the suite expects other names for the SCRAM users.
	return []string{"KAFKA_VERSION=3.7.0", "KAFKA_SKIP_NETTEST=1"}, st.startBrokers(ctx, layout{
		nodes: []node{{listeners: []listener{{"OPEN", "127.0.0.1:9092", "localhost:9092"}, {"SASL", "127.0.0.1:9093", "localhost:9093"}}}},
		settings: []string{
			protocols + "OPEN:PLAINTEXT,SASL:SASL_PLAINTEXT", "message.max.bytes=200000000",
			"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found=true",
			"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
			"listener.name.sasl.plain.sasl.jaas.config=" + plainModule + ` user_adminplain="admin-secret";`,
			"listener.name.sasl.scram-sha-256.sasl.jaas.config=" + scramModule + ";",
			"listener.name.sasl.scram-sha-512.sasl.jaas.config=" + scramModule + ";",
		},
		users: []kadm.UpsertSCRAM{
			{User: "adminscram", Mechanism: kadm.ScramSha256, Password: "admin-secret-256"},
			{User: "adminscram", Mechanism: kadm.ScramSha512, Password: "admin-secret-512"},
		},
	})
}
