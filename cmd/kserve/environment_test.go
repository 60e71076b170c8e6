package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
)

func TestTheVariableForTopicsCreatesThem(t *testing.T) {
	addrs := launch(t, t.TempDir(), "KAFKA_CREATE_TOPICS=a:3:1,b:1:1:compact, --listen 127.0.0.1:0 --ephemeral --http off").ready()
	client, err := kgo.NewClient(kgo.SeedBrokers(addrs...))
	must.NoError(t, err)
	defer client.Close()
	admin := kadm.NewClient(client)
	topics, err := admin.ListTopics(t.Context())
	must.NoError(t, err)
	described, err := admin.DescribeTopicConfigs(t.Context(), "b")
	must.NoError(t, err)
	policy := ""
	for _, c := range described[0].Configs {
		if c.Key == "cleanup.policy" {
			policy = c.MaybeValue()
		}
	}
	if got := fmt.Sprint(topics.Names(), len(topics["a"].Partitions), " ", policy); got != "[a b] 3 compact" {
		t.Errorf("got %s", got)
	}
}

func TestAShellsVariableIsNamedAndBindsOnlyLoopback(t *testing.T) {
	p := launch(t, t.TempDir(), "KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://localhost:0 --ephemeral --http off")
	bound := p.ready()[0]
	if !strings.HasPrefix(bound, "127.0.0.1:") {
		t.Errorf("bound %s", bound)
	}
	said := p.logs("from the environment")
	if !strings.Contains(said, "advertised.listeners ($KAFKA_ADVERTISED_LISTENERS)") || strings.Contains(said, "localhost") {
		t.Errorf("logged %s", said)
	}
}
