//go:build ecosystem

package cluster_test

import (
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
)

// These tests hold Apache Kafka to what the others expect of kserve. A failure here means that an
// expectation is wrong.

func TestApacheKafkaRefusesTheSameInput(t *testing.T) {
	c := kafka.Start(t, kafka.Options{Brokers: 1})
	t.Run("batches", func(t *testing.T) { testBadBatches(t, c) })
	t.Run("frames", func(t *testing.T) { testBadFrames(t, c) })
}

func TestApacheKafkaClusterSurvivesAKilledLeader(t *testing.T) {
	testKilledLeader(t, kafka.Start(t, kafka.Options{Brokers: 3}))
}
