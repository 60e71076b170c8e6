package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/admin"
)

type clusterCommand struct {
	Connection
	Status    clusterStatus    `cmd:"" help:"Show the brokers, their load, and partitions in trouble."`
	Rebalance rebalanceCluster `cmd:"" help:"Spread replicas and leaders evenly over the brokers."`
	Drain     drainBroker      `cmd:"" help:"Move every replica off a broker."`
}

func (*clusterCommand) Help() string {
	return examples("kserve cluster status", "kserve cluster rebalance --dry-run", "kserve cluster drain 3")
}

type clusterStatus struct{}

type clusterSummary struct {
	ClusterID       string         `json:"cluster_id"`
	Controller      *int32         `json:"controller"`
	Brokers         []brokerStatus `json:"brokers"`
	Topics          int            `json:"topics"`
	Partitions      int            `json:"partitions"`
	UnderReplicated int            `json:"under_replicated_partitions"`
	Unavailable     int            `json:"unavailable_partitions"`
}

type brokerStatus struct {
	admin.Broker
	Live     bool `json:"live"`
	Leaders  int  `json:"leaders"`
	Replicas int  `json:"replicas"`
}

func (*clusterStatus) Help() string { return examples("kserve cluster status") }

// summarize counts the partitions and each broker's load. It also lists the brokers that are known only by the replicas that they hold.
func summarize(l admin.Layout) clusterSummary {
	st := clusterSummary{ClusterID: l.ClusterID, Topics: len(l.Topics), Brokers: []brokerStatus{}}
	brokers := make(map[int32]brokerStatus)
	for _, b := range l.Brokers {
		brokers[b.ID] = brokerStatus{Broker: b, Live: true}
	}
	for _, p := range l.Partitions() {
		st.Partitions++
		if p.UnderReplicated() {
			st.UnderReplicated++
		}
		if p.Offline() {
			st.Unavailable++
		}
		for _, id := range p.Replicas {
			b := brokers[id]
			b.ID, b.Replicas = id, b.Replicas+1
			if id == p.Leader {
				b.Leaders++
			}
			brokers[id] = b
		}
	}
	for _, id := range slices.Sorted(maps.Keys(brokers)) {
		st.Brokers = append(st.Brokers, brokers[id])
	}
	return st
}

// controller returns the leader of the metadata quorum, or nil if none is known. The controller id of a Metadata
// response is of no use here, because under KRaft it names an arbitrary broker.
func (s *Session) controller(ctx context.Context) *int32 {
	ctx, cancel := context.WithTimeout(ctx, ShortWait)
	defer cancel()
	if q, err := s.Quorum(ctx); err == nil && q.LeaderID >= 0 {
		return &q.LeaderID
	}
	return nil
}

func (*clusterStatus) run(ctx context.Context, s *Session) error {
	l, err := s.Layout(ctx)
	if err != nil {
		return err
	}
	st, controller := summarize(l), "unknown"
	st.Controller = s.controller(ctx)
	if st.Controller != nil {
		controller = Number(*st.Controller)
	}
	rows := NewTable("BROKER", "STATE", "ADDRESS", "RACK", "LEADERS", "REPLICAS")
	for _, b := range st.Brokers {
		state := "down"
		if b.Live {
			state = "live"
		}
		rows.Add(Number(b.ID), state, b.Address, b.Rack, Number(b.Leaders), Number(b.Replicas))
	}
	return show(s, st, fmt.Sprintf("Cluster %s, controller %s\n%s, %s: %d under-replicated, %d unavailable\n\n%s",
		visible.Line(st.ClusterID), controller, Count(st.Topics, "topic"), Count(st.Partitions, "partition"),
		st.UnderReplicated, st.Unavailable, rows))
}

// A Quorum is the state of the metadata log.
type Quorum struct {
	kmsg.DescribeQuorumResponseTopicPartition
	Nodes []kmsg.DescribeQuorumResponseNode
}

// Quorum asks the bootstrap server for the state of the metadata quorum.
func (s *Session) Quorum(ctx context.Context) (Quorum, error) {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
	}
	resp, err := req.RequestWith(ctx, s.Client.SeedBrokers()[0])
	if err != nil {
		return Quorum{}, err
	}
	if len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		return Quorum{}, cmp.Or(kerr.ErrorForCode(resp.ErrorCode), errors.New("the broker has left the quorum out of its answer"))
	}
	q := Quorum{resp.Topics[0].Partitions[0], resp.Nodes}
	return q, kerr.ErrorForCode(q.ErrorCode)
}
