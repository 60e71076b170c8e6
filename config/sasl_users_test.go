package config

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/config/source"
)

func TestBitnamisVariablesGiveTheNodesTheirLogins(t *testing.T) {
	n, warnings, err := loadVariables(t, true, `KAFKA_CFG_NODE_ID=0 KAFKA_CFG_CONTROLLER_QUORUM_VOTERS=0@a:9093,1@b:9093,2@c:9093
		KAFKA_CFG_LISTENERS=INTERNAL://a:9092,CONTROLLER://a:9093 KAFKA_CFG_CONTROLLER_LISTENER_NAMES=CONTROLLER
		KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP=INTERNAL:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT KAFKA_CFG_SASL_ENABLED_MECHANISMS=SCRAM-SHA-512
		KAFKA_CFG_SASL_MECHANISM_INTER_BROKER_PROTOCOL=SCRAM-SHA-512 KAFKA_INTER_BROKER_USER=b KAFKA_INTER_BROKER_PASSWORD=1
		KAFKA_CFG_SASL_MECHANISM_CONTROLLER_PROTOCOL=PLAIN KAFKA_CONTROLLER_USER=c KAFKA_CONTROLLER_PASSWORD=2`, nil)
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	for listener, want := range map[string]string{
		"INTERNAL": "SCRAM-SHA-512 b 1 map[SCRAM-SHA-512:map[]]", "CONTROLLER": "PLAIN c 2 map[PLAIN:map[c:[2]]]",
	} {
		login, _ := n.Login(listener)
		if got := fmt.Sprintf("%s %s %s %v", login.Mechanism, login.User, login.Password, n.SASL(listener).Users); got != want {
			t.Errorf("%s: got %s, want %s", listener, got, want)
		}
	}
	if first := n.FirstLogins(); len(first) != 1 || first[0].User != "b" {
		t.Errorf("a new cluster would store %v", first)
	}
}

func TestANodeAmongProcessesHasABoundedNumberOfStaticUsers(t *testing.T) {
	values := []source.Value{{Name: nodeID, Text: "1"}, {Name: quorumVoters, Text: "1@localhost:1"}}
	for i := range MaxStaticUsers {
		values = append(values, source.Value{Name: UserPrefix + strconv.Itoa(i), Text: "pw"})
	}
	_, _, err := Load(values)
	if err != nil {
		t.Errorf("at the limit: %v", err)
	}
	_, _, err = Load(append(values, source.Value{Name: UserPrefix + "more", Text: "pw"}))
	if !strings.Contains(fmt.Sprint(err), "above the limit") {
		t.Errorf("above the limit: %v", err)
	}
}
