package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/config/source"
)

func TestOutsideAContainerOnlyAListenerOpensAPort(t *testing.T) {
	const advertised, voters = "KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://", "KAFKA_CONTROLLER_QUORUM_VOTERS="
	const loopback = "[PLAINTEXT://127.0.0.1:9092]"
	const provider = " KAFKA_CONFIG_PROVIDERS=env KAFKA_CONFIG_PROVIDERS_ENV_CLASS=" + envVarProvider
	t.Setenv("TEST_ADDRESS", "h:7")
	for _, tc := range []struct{ variables, binds, said string }{
		{advertised + "localhost:9092", loopback, ""},
		{advertised + ":9092", loopback, ""},
		{advertised + "[::1]:1", "[PLAINTEXT://[::1]:1]", ""},
		{advertised + "${env:TEST_ADDRESS}" + provider, "[PLAINTEXT://127.0.0.1:7]", "binds only"},
		{advertised + "h:9092", loopback, "binds only 127.0.0.1:9092, although $KAFKA_ADVERTISED_LISTENERS"},
		{"KAFKA_CFG_ADVERTISED_LISTENERS=PLAINTEXT://192.0.2.7:9092", loopback, "binds only"},
		{"KAFKA_ADVERTISED_HOST_NAME=h KAFKA_PORT=1", "[PLAINTEXT://127.0.0.1:1]", "binds only"},
		{"KAFKA_ADVERTISED_HOST_NAME=localhost KAFKA_PORT=1,0.0.0.0:2", loopback, ""},
		{"KAFKA_PORT=9099", "[PLAINTEXT://127.0.0.1:9099]", ""},
		{"KAFKA_PORT=9099 KAFKA_CLIENT_USERS=a KAFKA_CLIENT_PASSWORDS=b", "[SASL_PLAINTEXT://127.0.0.1:9099]", ""},
		{"KAFKA_PORT=9099 KAFKA_LISTENERS=h:1", "[PLAINTEXT://h:1]", ""},
		{"KAFKA_PORT=9099 " + advertised + "localhost:9092", loopback, ""},
		{"KAFKA_PORT=tcp://192.0.2.7:9099", loopback, ""},
		{"KAFKA_PORT=65536", "", "($KAFKA_PORT)"},
		{advertised + "h:1 KAFKA_LISTENERS=PLAINTEXT://:1", "[PLAINTEXT://:1]", ""},
		{advertised + "localhost:9092,C://h:2 KAFKA_CONTROLLER_LISTENER_NAMES=C " + voters + "1@h:2", loopback + "127.0.0.1:2", ""},

		{voters + "1@localhost:2", loopback + "localhost:2", ""},
		{voters + "1@0.0.0.0:2", loopback + "127.0.0.1:2", "the quorum binds only"},
		{voters + "1@h:2", loopback + "127.0.0.1:2", "the quorum binds only"},
		{voters + "1@h:2,2@i:2,3@j:2", "", "would have this voter bind h:2"},
		{voters + "1@h:2 KAFKA_PROCESS_ROLES=controller", "", "would have this voter bind h:2"},
		{voters + "1@h:2,2@i:2,3@j:2 KAFKA_LISTENERS=h:1", "[PLAINTEXT://h:1]h:2", ""},
		{voters + "1@h:2 KAFKA_PROCESS_ROLES=controller KAFKA_LISTENERS=C://:2 KAFKA_CONTROLLER_LISTENER_NAMES=C", "[]:2", ""},
	} {
		n, warnings, err := loadVariables(t, false, tc.variables, nil)
		binds, said := "", fmt.Sprint(err)
		if err == nil {
			binds, said = fmt.Sprint(n.Listeners)+n.QuorumAddr, strings.Join(warnings, "\n")
		}
		if binds != tc.binds || !strings.Contains(said, tc.said) || tc.said == "" && said != "" {
			t.Errorf("%s: binds %s and says %q, want %s and %q", tc.variables, binds, said, tc.binds, tc.said)
		}
	}
}

func TestInAContainerThePortAloneBindsAllInterfaces(t *testing.T) {
	n, _, err := loadVariables(t, true, "KAFKA_PORT=9099", nil)
	if err != nil || fmt.Sprint(n.Listeners) != "[PLAINTEXT://:9099]" {
		t.Errorf("got %+v, %v", n, err)
	}
}

func TestTheSettingsOfVariablesAreNamedWithoutTheirValues(t *testing.T) {
	file, err := source.ParseProperties("f", "compression.type=lz4\nnum.partitions=3\nlog.retention.hours=1\nbroker.rack=r\n")
	if err != nil {
		t.Fatal(err)
	}
	variables := valuesOf(t, strings.Fields("KAFKA_COMPRESSION_TYPE=gzip KAFKA_NUM_PARTITIONS=3 "+
		"KAFKA_LOG_RETENTION_MS=5 KAFKA_BROKER_RACK=s "+
		"KAFKA_CLIENT_USERS=al,bo KAFKA_CLIENT_PASSWORDS=p,q KAFKA_HEAP_OPTS=-Xmx1g"))
	n, warnings, err := Load(slices.Concat(file, variables, given("broker.rack=t")))
	if err != nil {
		t.Fatal(err)
	}
	const named = "[compression.type ($KAFKA_COMPRESSION_TYPE) log.retention.ms ($KAFKA_LOG_RETENTION_MS) " +
		"num.partitions ($KAFKA_NUM_PARTITIONS) sasl.user.NAME ($KAFKA_CLIENT_USERS)]"
	if fmt.Sprint(n.FromEnvironment) != named {
		t.Errorf("got %v", n.FromEnvironment)
	}
	overrides := []string{
		"$KAFKA_COMPRESSION_TYPE overrides compression.type of f:1",
		"$KAFKA_LOG_RETENTION_MS overrides log.retention.hours of f:3",
	}
	if !slices.Equal(warnings, overrides) {
		t.Errorf("warned %q", warnings)
	}
}
