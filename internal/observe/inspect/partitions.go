package inspect

import (
	"context"
	"slices"
	"sync"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/query"
	"github.com/kserve-broker/kserve/protocol/record"
)

// unknown stands for an offset or a lag that no broker has reported.
const unknown = -1

// PartitionList is a page of a topic's partitions, in order.
type PartitionList struct {
	Total      int32       `json:"total"`
	Partitions []Partition `json:"partitions"`
}

// Partition is a partition with its replicas. Its offsets are its leader's, and nil if the leader has not answered.
type Partition struct {
	Index         int32          `json:"partition"`
	Leader        ids.Node       `json:"leader"`
	LeaderEpoch   record.Epoch   `json:"leader_epoch"`
	MinISR        int            `json:"min_insync_replicas"`
	Start         *record.Offset `json:"log_start"`
	HighWatermark *record.Offset `json:"high_watermark"`
	Stable        *record.Offset `json:"last_stable"`
	End           *record.Offset `json:"log_end"`
	Wait          *WatermarkWait `json:"watermark_wait,omitempty"`
	Replicas      []Replica      `json:"replicas"`
}

// Replica is one copy of a partition. Its offsets come from its own broker. If that has not answered, they are
// what the leader last knew, and if neither has answered they are nil.
type Replica struct {
	Broker    ids.Node       `json:"broker"`
	Leader    bool           `json:"leader"`
	InSync    bool           `json:"in_sync"`
	Eligible  bool           `json:"eligible"`
	Reachable bool           `json:"reachable"`
	Trouble   Trouble        `json:"trouble,omitempty"`
	Start     *record.Offset `json:"log_start"`
	End       *record.Offset `json:"log_end"`
	Lag       *int64         `json:"lag"`
	Size      *int64         `json:"size_bytes"`
}

// replicaQuery answers with nil for a replica that the broker lacks, or cannot read.
var replicaQuery = query.AboutEach("replica", func(n *query.Node, id metadata.PartitionID) *replica.Stats {
	s, ok := n.Replicas.Stats(id)
	if !ok || s.Offline {
		return nil
	}
	s.Topic = "" // The asker knows the topic, so the answer need not carry it.
	return &s
})

// replicaStats is what each broker that has answered says of its replicas.
type replicaStats map[ids.Node]map[metadata.PartitionID]*replica.Stats

// Partitions describes a topic's partitions.
func (c *Cluster) Partitions(ctx context.Context, topic string, page Page) (PartitionList, error) {
	image := c.Metadata()
	t, err := admin.FindTopic(image, topic)
	if err != nil {
		return PartitionList{}, err
	}
	var shown []*metadata.Partition
	hosted := map[ids.Node][]metadata.PartitionID{}
	for i := page.Offset; i < int(t.Len()) && len(shown) < page.Limit; i++ {
		p := t.Partition(int32(i))
		shown = append(shown, p)
		for _, id := range p.Replicas {
			hosted[id] = append(hosted[id], p.ID)
		}
	}
	var (
		asking sync.WaitGroup
		faults []FaultInForce
	)
	asking.Go(func() { faults = c.faultsOfBrokers(ctx, image) })
	stats := query.Gather(ctx, c, replicaQuery, hosted)
	asking.Wait()

	list := PartitionList{t.Len(), make([]Partition, len(shown))}
	for i, p := range shown {
		list.Partitions[i] = describePartition(image, p, stats, faults)
	}
	return list, nil
}

func describePartition(image *metadata.Image, p *metadata.Partition, stats replicaStats, faults []FaultInForce) Partition {
	d := Partition{Index: p.ID.Index, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, MinISR: image.MinISR(p)}
	leader := stats[p.Leader][p.ID]
	if leader != nil && !leader.Leads {
		leader = nil
	}
	for _, id := range p.Replicas {
		r := Replica{
			Broker: id, Leader: id == p.Leader, InSync: p.InISR(id), Eligible: slices.Contains(p.Eligible, id),
			Reachable: stats[id] != nil,
		}
		r.Trouble = troubleOf(r, p.Leader, image, faults)
		r.locate(stats[id][p.ID], leader)
		d.Replicas = append(d.Replicas, r)
	}
	if leader != nil {
		d.Start = &leader.Start
		d.HighWatermark = &leader.HighWatermark
		d.Stable = &leader.Stable
		d.End = &leader.End
		d.Wait = watermarkWait(d, leader)
	}
	return d
}

// locate fills in a replica's figures from its own broker's answer and from its leader's. Either may be nil.
func (r *Replica) locate(own, leader *replica.Stats) {
	fetched := followerOf(leader, r.Broker)
	if fetched.End != unknown {
		r.Start = &fetched.Start
		r.End = &fetched.End
	}
	if own != nil {
		r.Start = &own.Start
		r.End = &own.End
		r.Size = &own.Size
		// The two have answered at different moments. Under load, that alone would show a follower
		// in sync below the high watermark, or past its leader.
		if r.InSync && fetched.End != unknown {
			r.End = new(min(max(own.End, fetched.End), leader.End))
		}
	}
	if r.End != nil && leader != nil {
		r.Lag = new(int64(max(leader.End-*r.End, 0)))
	}
}

// followerOf returns what a leader, which may be nil, knows of a follower.
func followerOf(leader *replica.Stats, id ids.Node) replica.FollowerStats {
	if leader != nil {
		for _, f := range leader.Followers {
			if f.ID == id {
				return f
			}
		}
	}
	return replica.FollowerStats{ID: id, Start: unknown, End: unknown}
}
