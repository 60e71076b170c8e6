package inspect

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
)

// Overview is the cluster at a glance.
type Overview struct {
	ClusterID string    `json:"cluster_id"`
	Time      time.Time `json:"time"`
	Healthy   bool      `json:"healthy"`
	Problems  []Problem `json:"problems"`
	// CutOff says that this process's node runs, but can reach no node of another process.
	CutOff bool `json:"cut_off"`
	// FaultsIncomplete says that a node of another process has not reported its faults, so that Faults lacks them.
	Faults           []FaultInForce `json:"faults"`
	FaultsIncomplete bool           `json:"faults_incomplete"`
	Controller       ids.Node       `json:"controller"`
	// Topics and Partitions leave out the internal ones, as the list of topics does.
	Topics             int `json:"topics"`
	Partitions         int `json:"partitions"`
	InternalTopics     int `json:"internal_topics"`
	InternalPartitions int `json:"internal_partitions"`
	// These four count among all partitions. They are nil while there is no controller, since nobody then records a failure.
	UnderReplicated *int `json:"under_replicated"`
	BelowMinimum    *int `json:"below_minimum"`
	Offline         *int `json:"offline"`
	LeaderImbalance *int `json:"leader_imbalance"`

	Quorum     Quorum     `json:"quorum"`
	LocalNodes []ids.Node `json:"local_nodes"`
}

// Quorum is the nodes that keep the metadata.
type Quorum struct {
	Leader ids.Node `json:"leader"`
	// Term is nil unless some node has answered.
	Term   *uint64 `json:"term"`
	Voters []Voter `json:"voters"`
}

// Voter is one of the nodes that elect the controller.
type Voter struct {
	ID        ids.Node `json:"id"`
	Reachable bool     `json:"reachable"`
}

// Overview says whether the cluster is healthy, and why not.
func (c *Cluster) Overview(ctx context.Context) Overview {
	report := c.askStatus(ctx, c.Metadata())
	image := c.Metadata() // The image is read again because waiting for a silent node takes a while.
	o := Overview{
		Time: time.Now(), Problems: problemsOf(image, report), CutOff: report.outOfTouch != nil, Faults: report.faults,
		Controller: report.leader, Quorum: Quorum{Leader: report.leader}, LocalNodes: c.Local(),
	}
	if len(report.answered) > 0 {
		o.Quorum.Term = &report.term
	}
	o.Healthy = len(o.Problems) == 0
	o.FaultsIncomplete = slices.ContainsFunc(c.remoteNodes(), func(id ids.Node) bool { return report.answered[id].Faults == nil })
	for t := range image.Topics() {
		if metadata.IsInternal(t.Name) {
			o.InternalTopics++
			o.InternalPartitions += int(t.Len())
		} else {
			o.Topics++
			o.Partitions += int(t.Len())
		}
	}
	if report.leader != quorum.NoLeader {
		health := HealthOf(image, image.Partitions())
		o.UnderReplicated = &health.UnderReplicated
		o.BelowMinimum = &health.BelowMinimum
		o.Offline = &health.Offline
		o.LeaderImbalance = &health.Imbalanced
	}
	for _, s := range report.answered {
		o.ClusterID = cmp.Or(o.ClusterID, s.ClusterID)
	}
	for _, id := range report.voters {
		o.Quorum.Voters = append(o.Quorum.Voters, Voter{id, report.reached(id)})
	}
	return o
}
