package controller

import (
	"context"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// asksAboutQuorum reports whether the call's decision needs the quorum's description.
func (c call) asksAboutQuorum() bool {
	f, ok := c.request.(*forwarded)
	if !ok {
		return false
	}
	switch kmsg.Key(f.key) {
	case kmsg.DescribeQuorum, kmsg.UpdateFeatures, kmsg.AddRaftVoter, kmsg.RemoveRaftVoter, kmsg.UnregisterController:
		return true
	}
	return false
}

// describeQuorum shows the quorum as Kafka shows its own: as one partition, whose offsets count
// the log's entries.
func (d *decision) describeQuorum(req *kmsg.DescribeQuorumRequest) *kmsg.DescribeQuorumResponse {
	resp := kmsg.NewPtrDescribeQuorumResponse()
	for _, t := range req.Topics {
		results := kmsg.DescribeQuorumResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			result := kmsg.DescribeQuorumResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.UnknownTopicOrPartition.Code}
			if len(req.Topics) == 1 && len(t.Partitions) == 1 && t.Topic == metadata.QuorumTopic && p.Partition == 0 {
				result, resp.Nodes = d.describeMembers(), d.describeVoters()
			}
			results.Partitions = append(results.Partitions, result)
		}
		resp.Topics = append(resp.Topics, results)
	}
	return resp
}

func (d *decision) describeMembers() kmsg.DescribeQuorumResponseTopicPartition {
	q := d.quorum
	millis := func(t time.Time) int64 {
		if t.IsZero() {
			return -1
		}
		return t.UnixMilli()
	}
	p := kmsg.DescribeQuorumResponseTopicPartition{LeaderID: int32(q.Leader), LeaderEpoch: int32(q.Term), HighWatermark: int64(q.Commit)}
	for _, m := range q.Members {
		if c, ok := d.Controllers.Find(m.NodeID); ok && m.Voter && m.DirectoryID == [16]byte{} {
			m.DirectoryID = c.Directory // It is down, and an operator needs the id to remove it.
		}
		state := kmsg.DescribeQuorumResponseTopicPartitionReplicaState{
			ReplicaID: int32(m.NodeID), ReplicaDirectoryID: m.DirectoryID, LogEndOffset: int64(m.Match),
			LastFetchTimestamp: millis(m.LastHeard), LastCaughtUpTimestamp: millis(m.LastCaughtUp),
		}
		if m.Voter {
			p.CurrentVoters = append(p.CurrentVoters, state)
		} else {
			p.Observers = append(p.Observers, state)
		}
	}
	return p
}

func (d *decision) describeVoters() (nodes []kmsg.DescribeQuorumResponseNode) {
	voters := d.Controllers.Voters()
	if !d.Controllers.Dynamic() {
		voters = d.cfg.FirstVoters()
	}
	for _, v := range voters {
		if v.Addr == "" {
			continue
		}
		host, digits, _ := net.SplitHostPort(v.Addr) // checked when it was given
		port, _ := strconv.ParseUint(digits, 10, 16)
		nodes = append(nodes, kmsg.DescribeQuorumResponseNode{NodeID: int32(v.ID), Listeners: []kmsg.DescribeQuorumResponseNodeListener{
			{Name: d.cfg.QuorumListenerName(), Host: host, Port: uint16(port)},
		}})
	}
	return nodes
}

// membersSeen is the state in which forgetDeparted last ran, so that it can skip its work if nothing has changed.
type membersSeen struct {
	links   <-chan struct{} // from quorum.Node.Status, which returns a new channel after each change
	brokers []*metadata.Broker
}

// forgetDeparted removes the learners that are neither registered nor linked from the quorum. It checks whenever a
// link or a registration may have gone, so the order of the two does not matter, nor which controller saw them.
func (t *term) forgetDeparted(ctx context.Context, links <-chan struct{}) {
	image, last := t.Store.Image(), t.membersSeen
	t.membersSeen = membersSeen{links, image.Brokers()}
	if links == last.links && !slices.ContainsFunc(last.brokers, func(b *metadata.Broker) bool { return image.Broker(b.ID) == nil }) {
		return
	}
	q, err := t.quorum.Describe(ctx)
	if err != nil {
		return // the term is over
	}
	for _, m := range q.Members {
		if !m.Voter && image.Broker(m.NodeID) == nil && !t.quorum.Linked(m.NodeID) {
			t.quorum.Forget(m.NodeID)
		}
	}
}
