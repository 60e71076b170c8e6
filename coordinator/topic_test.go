package coordinator

import (
	"fmt"
	"testing"

	"github.com/kserve-broker/kserve/config"
)

// The partitions are those that Kafka 4.4's own code gives, among 50.
func TestKeysHashAsInKafka(t *testing.T) {
	for key, want := range map[string]int32{
		"": 0, "my-group": 12, "console-consumer-12345": 6, "zzzzzzzzzz": 36,
		"polygenelubricants": 0, // its hash is the least int32
		"grüppe-😀":           14,
	} {
		if got := int32(ShardAmong(key, 50)); got != want {
			t.Errorf("%q: got %d, want %d", key, got, want)
		}
	}
}

func TestTopicFitsTheCluster(t *testing.T) {
	for name, tc := range map[string]struct {
		topic   config.InternalTopic
		brokers int
		want    string
	}{
		"offsets, one broker":       {config.InternalTopic{}, 1, "factor 1, minimum "},
		"offsets, five brokers":     {config.InternalTopic{}, 5, "factor 3, minimum "},
		"transactions, one broker":  {config.InternalTopic{Strict: true}, 1, "factor 1, minimum 1"},
		"transactions, two brokers": {config.InternalTopic{Strict: true}, 2, "factor 2, minimum 1"},
		"transactions, three":       {config.InternalTopic{Strict: true}, 3, "factor 3, minimum 2"},
		"as set":                    {config.InternalTopic{Strict: true, Factor: 5, MinISR: 3}, 1, "factor 5, minimum 3"},
	} {
		made, minimum := Topic{InternalTopic: tc.topic}.creation(tc.brokers).Topics[0], ""
		for _, c := range made.Configs {
			if c.Name == "min.insync.replicas" {
				minimum = *c.Value
			}
		}
		if got := fmt.Sprintf("factor %d, minimum %s", made.ReplicationFactor, minimum); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}
