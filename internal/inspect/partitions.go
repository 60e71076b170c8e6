package inspect

import (
	"context"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// unknown stands for an offset or a lag that nobody has told.
const unknown = -1

// PartitionList is a page of a topic's partitions, in order.
type PartitionList struct {
	Total      int32       `json:"total"`
	Partitions []Partition `json:"partitions"`
}

// Partition is a partition with its replicas. Its offsets are its leader's.
type Partition struct {
	Index         int32         `json:"partition"`
	Leader        config.NodeID `json:"leader"`
	LeaderEpoch   record.Epoch  `json:"leader_epoch"`
	MinISR        int           `json:"min_insync_replicas"`
	Start         record.Offset `json:"log_start"`
	HighWatermark record.Offset `json:"high_watermark"`
	Stable        record.Offset `json:"last_stable"`
	End           record.Offset `json:"log_end"`
	Replicas      []Replica     `json:"replicas"`
}

// Replica is one copy of a partition. Its offsets are its own word, or else what its leader last knew.
type Replica struct {
	Broker    config.NodeID `json:"broker"`
	Leader    bool          `json:"leader"`
	InSync    bool          `json:"in_sync"`
	Eligible  bool          `json:"eligible"`
	Reachable bool          `json:"reachable"`
	Start     record.Offset `json:"log_start"`
	End       record.Offset `json:"log_end"`
	Lag       int64         `json:"lag"`
	Size      int64         `json:"size_bytes"`
}

// replicaQuery answers with nil for a replica that the broker lacks, or cannot read.
var replicaQuery = aboutEach("replica", func(n *Node, id metadata.PartitionID) *replica.Stats {
	s, ok := n.Replicas.Stats(id)
	if !ok || s.Offline {
		return nil
	}
	s.Topic = "" // which the asker knows
	return &s
})

// replicaWords is what each broker that has answered says of its replicas.
type replicaWords map[config.NodeID]map[metadata.PartitionID]*replica.Stats

// Partitions describes a topic's partitions.
func (c *Cluster) Partitions(ctx context.Context, topic string, page Page) (PartitionList, error) {
	image := c.Metadata()
	t, err := findTopic(image, topic)
	if err != nil {
		return PartitionList{}, err
	}
	var shown []*metadata.Partition
	hosted := map[config.NodeID][]metadata.PartitionID{}
	for i := page.Offset; i < int(t.Len()) && len(shown) < page.Limit; i++ {
		p := t.Partition(int32(i))
		shown = append(shown, p)
		for _, id := range p.Replicas {
			hosted[id] = append(hosted[id], p.ID)
		}
	}
	words, list := gather(ctx, c, replicaQuery, hosted), PartitionList{t.Len(), make([]Partition, len(shown))}
	for i, p := range shown {
		list.Partitions[i] = describePartition(image, p, words)
	}
	return list, nil
}

func describePartition(image *metadata.Image, p *metadata.Partition, words replicaWords) Partition {
	lead := words[p.Leader][p.ID]
	if lead == nil || !lead.Leads {
		lead = &replica.Stats{Start: unknown, HighWatermark: unknown, Stable: unknown, End: unknown}
	}
	d := Partition{
		Index: p.ID.Index, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, MinISR: image.MinISR(p),
		Start: lead.Start, HighWatermark: lead.HighWatermark, Stable: lead.Stable, End: lead.End,
	}
	for _, id := range p.Replicas {
		r := Replica{
			Broker: id, Leader: id == p.Leader, InSync: p.InISR(id), Eligible: slices.Contains(p.Eligible, id), Reachable: words[id] != nil,
			Start: unknown, End: unknown, Lag: unknown,
		}
		if i := slices.IndexFunc(lead.Followers, func(f replica.FollowerStats) bool { return f.ID == id }); i >= 0 {
			r.Start, r.End = lead.Followers[i].Start, lead.Followers[i].End
		}
		if own := words[id][p.ID]; own != nil {
			known := r.End
			r.Start, r.End, r.Size = own.Start, own.End, own.Size
			// The two have answered at different moments. Under load, that alone would show a follower
			// in sync below the high watermark, or past its leader.
			if r.InSync && known != unknown {
				r.End = min(max(own.End, known), lead.End)
			}
		}
		if r.End != unknown && lead.End != unknown {
			r.Lag = int64(max(lead.End-r.End, 0))
		}
		d.Replicas = append(d.Replicas, r)
	}
	return d
}
