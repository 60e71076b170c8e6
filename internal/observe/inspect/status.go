package inspect

import (
	"context"
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/cluster/replica/tier"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// nodeStatus is what a node reports about itself: its place in the quorum, its disk, its tier and its faults.
type nodeStatus struct {
	ClusterID string
	// Leader is NoLeader unless the node has a link with the quorum's leader.
	Leader ids.Node
	Term   uint64
	// Index is the last entry of the metadata log that the node has applied.
	Index uint64
	Tier  tier.Stats
	// SetAside counts the things that a broker has moved to its set-aside directory.
	SetAside int
	Disk     vfs.Condition
	// Offline and Corrupt are those of [replica.Damage].
	Offline, Corrupt shortList
	// Faults are those of the node's process. The asker uses them only if that is another process. Such a process runs
	// a single node, so no fault is listed twice.
	// They are nil in the answer of the release before format 2, which does not tell them.
	Faults []FaultInForce
}

var statusQuery = query.Query[struct{}, nodeStatus]{Name: "standing", AnyNode: true, Answer: statusOf}

func statusOf(_ context.Context, n *query.Node, _ struct{}) (nodeStatus, error) {
	status, _ := n.Quorum.Status()
	if !n.Quorum.Linked(status.Leader) {
		status.Leader = quorum.NoLeader
	}
	s := nodeStatus{ClusterID: status.ClusterID, Leader: status.Leader, Term: status.Term, Index: n.Image().Index, Disk: n.Disk.Condition()}
	if n.Faults != nil {
		s.Faults = describeFaults(n.Faults())
	}
	if n.Replicas != nil {
		s.Tier = n.Replicas.Tier.Stats()
		s.SetAside = n.Replicas.SetAside()
		damage := n.Replicas.Damage()
		s.Offline = shortListOf(damage.Offline)
		s.Corrupt = shortListOf(damage.Corrupt)
	}
	return s, nil
}

// statusReport holds the status of the brokers and voters that have answered.
type statusReport struct {
	voters   []ids.Node
	answered map[ids.Node]nodeStatus
	// leader is the quorum's leader in the newest term in which a node knows of one, or NoLeader.
	leader ids.Node
	term   uint64
	// faults are those of this process, and of the others that have answered.
	faults []FaultInForce
	// outOfTouch is why no other process could be asked, or nil.
	outOfTouch error
}

func (c *Cluster) askStatus(ctx context.Context, image *metadata.Image) statusReport {
	report, asked := statusReport{voters: c.Voters(), leader: quorum.NoLeader}, query.EveryBroker(image, struct{}{})
	for _, id := range slices.Concat(report.voters, c.Local()) {
		asked[id] = struct{}{}
	}
	report.answered = statusQuery.AskAll(ctx, c, asked)
	report.faults = c.faultsInForce(report.answered)
	report.outOfTouch = c.OutOfTouch()
	var ledIn uint64
	for _, id := range slices.Sorted(maps.Keys(report.answered)) {
		s := report.answered[id]
		report.term = max(report.term, s.Term)
		if s.Leader != quorum.NoLeader && s.Term >= ledIn {
			report.leader, ledIn = s.Leader, s.Term
		}
	}
	if report.leader != quorum.NoLeader {
		report.term = ledIn
	}
	return report
}

func (r statusReport) reached(id ids.Node) bool {
	_, ok := r.answered[id]
	return ok
}

// follows reports whether a node has answered, and has a link with the quorum's leader.
func (r statusReport) follows(id ids.Node) bool {
	return r.reached(id) && r.leader != quorum.NoLeader && r.answered[id].Leader == r.leader
}
