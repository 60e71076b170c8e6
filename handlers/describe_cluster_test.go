package handlers_test

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestDescribeClusterAtEveryVersion(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 2, Controllers: 1, Racks: []string{"east"}}, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{2, 1})
		c.Node(2).Kill()
		m.AwaitState("t", 1, 1)
		live := kmsg.DescribeClusterResponseBroker{NodeID: 1, Host: "n1", Port: 9092, Rack: new("east")}
		fenced := kmsg.DescribeClusterResponseBroker{NodeID: 2, Host: "n2", Port: 9092, IsFenced: true}
		eachVersion(m, kmsg.DescribeCluster, func(v int16) {
			req := &kmsg.DescribeClusterRequest{Version: v, EndpointType: 1}
			ask := func() *kmsg.DescribeClusterResponse { return sim.Ask[*kmsg.DescribeClusterResponse](m, req) }
			want := &kmsg.DescribeClusterResponse{
				Version: v, EndpointType: 1, ClusterID: *metadataOf(m, 13).ClusterID, ControllerID: 1,
				Brokers: []kmsg.DescribeClusterResponseBroker{live}, ClusterAuthorizedOperations: math.MinInt32,
			}
			equal(t, at(v, "the answer"), ask(), want)

			req.IncludeClusterAuthorizedOperations, req.IncludeFencedBrokers, want.ClusterAuthorizedOperations = true, true, 8096
			if v >= 2 {
				want.Brokers = append(want.Brokers, fenced)
			}
			equal(t, at(v, "with everything"), ask(), want)

			req.EndpointType = 2
			wantCode(t, at(v, "expecting a controller"), ask().ErrorCode, since(v, 1, kerr.MismatchedEndpointType, nil))
			req.EndpointType = 3
			wantCode(t, at(v, "an unknown kind of endpoint"), ask().ErrorCode, since(v, 1, kerr.UnsupportedEndpointType, nil))
		})
	})
}
