package kservetest_test

import (
	"fmt"
	"testing"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/kservetest"
)

func TestParallelClustersEndWithTheirTests(t *testing.T) {
	clusters := make([]*kserve.Cluster, 8)
	t.Run("group", func(t *testing.T) {
		for i := range clusters {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				t.Parallel()
				clusters[i] = kservetest.New(t, kserve.Topic("own", i+1, 1))
				if _, err := clusters[i].Partition("own", int32(i)); err != nil {
					t.Error(err)
				}
				if _, err := clusters[i].Partition("own", int32(i+1)); err == nil {
					t.Error("the cluster has another's partitions")
				}
			})
		}
	})
	for i, c := range clusters {
		if c.Broker(1).Restart() == nil {
			t.Errorf("cluster %d is still open", i)
		}
	}
}
