package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/config/source"
)

func valuesOf(t *testing.T, environ []string) []source.Value {
	t.Helper()
	values, err := source.NewEnvironment(environ).Values()
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func TestAVariableCanSpellEverySetting(t *testing.T) {
	for _, name := range brokerNames() {
		variable := "KAFKA_" + strings.ToUpper(strings.ReplaceAll(name, ".", "_"))
		if got := valuesOf(t, []string{variable + "=1"}); len(got) != 1 || got[0].Name != name {
			t.Errorf("%s gives %q", variable, got)
		}
	}
}

func TestEachImagesEnvironmentGivesABroker(t *testing.T) {
	for name, tc := range map[string]struct{ environ, want string }{
		"Apache's, with only the advertised listeners": {
			"KAFKA_ADVERTISED_LISTENERS=IN://kafka:29092,OUT://localhost:9092 KAFKA_INTER_BROKER_LISTENER_NAME=IN " +
				"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=IN:PLAINTEXT,OUT:PLAINTEXT",
			"1 [IN://:29092 OUT://:9092] [IN://kafka:29092 OUT://localhost:9092]"},
		"Confluent's, with ZooKeeper": {
			"KAFKA_BROKER_ID=7 KAFKA_ZOOKEEPER_CONNECT=zk:2181 KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://k:9092 KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=1",
			"7 [PLAINTEXT://:9092] [PLAINTEXT://k:9092]"},
		"Bitnami's": {
			"KAFKA_NODE_ID=5 KAFKA_CFG_NODE_ID=0 KAFKA_CFG_PROCESS_ROLES=controller,broker KAFKA_CFG_LISTENERS=PLAINTEXT://:9092,CONTROLLER://:9093 " +
				"KAFKA_CFG_ADVERTISED_LISTENERS=PLAINTEXT://kafka:9092 KAFKA_CFG_CONTROLLER_QUORUM_VOTERS=0@kafka:9093 KAFKA_CFG_CONTROLLER_LISTENER_NAMES=CONTROLLER",
			"0 [PLAINTEXT://:9092] [PLAINTEXT://kafka:9092]"},
		"Bitnami's, with users": {
			"KAFKA_CFG_ADVERTISED_LISTENERS=SASL_PLAINTEXT://k:9092 KAFKA_CLIENT_USERS=a,b KAFKA_CLIENT_PASSWORDS=x,y",
			"1 [SASL_PLAINTEXT://:9092] [SASL_PLAINTEXT://k:9092]"},
		"wurstmeister's": {
			"KAFKA_ADVERTISED_HOST_NAME=192.0.2.1 KAFKA_ADVERTISED_PORT=32000 KAFKA_PORT=tcp://10.0.0.1:9092 KAFKA_ZOOKEEPER_CONNECT=zk:2181",
			"1 [PLAINTEXT://:9092] [PLAINTEXT://192.0.2.1:32000]"},
	} {
		n, warnings, err := loadVariables(t, true, tc.environ, nil)
		if err == nil {
			err = n.CheckZooKeeperEra(0)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if got := fmt.Sprint(n.ID, " ", n.Listeners, " ", n.Advertised); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
		if said := strings.Join(warnings, "\n"); strings.Contains(said, "needs no ZooKeeper") != strings.Contains(tc.environ, "ZOOKEEPER") || strings.Contains(said, "unknown") {
			t.Errorf("%s: warned %q", name, warnings)
		}
	}
}

func TestBrokersThatReliedOnZooKeeperDoNotEachFoundACluster(t *testing.T) {
	const era = "zookeeper.connect=zk:2181 offsets.topic.replication.factor=3 "
	for _, tc := range []struct {
		pairs   string
		brokers int
		refused bool
	}{
		{era, 0, true},
		{era, 2, true},
		{era, 3, false},
		{era + "controller.quorum.voters=1@a:1,2@b:1,3@c:1", 0, false},
		{"zookeeper.connect=zk:2181 transaction.state.log.replication.factor=2", 0, true},
		{"zookeeper.connect=zk:2181 default.replication.factor=2", 0, true},
		{"offsets.topic.replication.factor=3", 0, false},
	} {
		err := mustLoad(t, tc.pairs).CheckZooKeeperEra(tc.brokers)
		if (err != nil) != tc.refused || tc.refused && !strings.Contains(err.Error(), "KAFKA_CONTROLLER_QUORUM_VOTERS") {
			t.Errorf("%+v: %v", tc, err)
		}
	}
}
