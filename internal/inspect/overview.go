package inspect

import (
	"cmp"
	"context"
	"time"

	"github.com/kserve-broker/kserve/internal/config"
)

// Overview is the cluster at a glance.
type Overview struct {
	ClusterID       string          `json:"cluster_id"`
	Time            time.Time       `json:"time"`
	Healthy         bool            `json:"healthy"`
	Problems        []Problem       `json:"problems"`
	Controller      config.NodeID   `json:"controller"`
	Topics          int             `json:"topics"`
	Partitions      int             `json:"partitions"`
	UnderReplicated int             `json:"under_replicated"`
	BelowMinimum    int             `json:"below_minimum"`
	Offline         int             `json:"offline"`
	LeaderImbalance int             `json:"leader_imbalance"`
	Quorum          Quorum          `json:"quorum"`
	LocalNodes      []config.NodeID `json:"local_nodes"`
}

// Quorum is the nodes that keep the metadata.
type Quorum struct {
	Leader config.NodeID `json:"leader"`
	Term   uint64        `json:"term"`
	Voters []Voter       `json:"voters"`
}

// Voter is one of the nodes that elect the controller.
type Voter struct {
	ID        config.NodeID `json:"id"`
	Reachable bool          `json:"reachable"`
}

// Overview says whether the cluster is healthy, and why not.
func (c *Cluster) Overview(ctx context.Context) Overview {
	roll := c.callRoll(ctx, c.Metadata())
	image := c.Metadata() // anew, as a silent node has taken a while
	health := HealthOf(image, image.Partitions())
	o := Overview{
		Time: time.Now(), Problems: problemsOf(image, roll), Controller: roll.leader, Partitions: image.PartitionCount(),
		UnderReplicated: health.UnderReplicated, BelowMinimum: health.BelowMinimum, Offline: health.Offline, LeaderImbalance: health.Imbalanced,
		Quorum: Quorum{Leader: roll.leader, Term: roll.term}, LocalNodes: c.Local(),
	}
	o.Healthy = len(o.Problems) == 0
	for range image.Topics() {
		o.Topics++
	}
	for _, s := range roll.answered {
		o.ClusterID = cmp.Or(o.ClusterID, s.ClusterID)
	}
	for _, id := range roll.voters {
		o.Quorum.Voters = append(o.Quorum.Voters, Voter{id, roll.reached(id)})
	}
	return o
}
