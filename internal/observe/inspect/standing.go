package inspect

import (
	"context"
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// standing is a node's own word on its place in the quorum.
type standing struct {
	ClusterID string
	// Leader is NoLeader unless the node has a link with it.
	Leader ids.Node
	Term   uint64
	// Index is that of its image.
	Index uint64
	Tier  replica.TierStats
	// SetAside counts what a broker has set aside.
	SetAside int
	Disk     vfs.Condition
	// Offline and Corrupt are those of [replica.Damage].
	Offline, Corrupt shortList
	// Faults are those of its process. They count only if that is another process, which then has no other node.
	// They are nil in the answer of the release before format 2, which does not tell them.
	Faults []FaultInForce
}

var statusQuery = query.Query[struct{}, standing]{Name: "standing", AnyNode: true, Answer: func(_ context.Context, n *query.Node, _ struct{}) (standing, error) {
	status, _ := n.Quorum.Status()
	if !n.Quorum.Linked(status.Leader) {
		status.Leader = quorum.NoLeader
	}
	s := standing{ClusterID: status.ClusterID, Leader: status.Leader, Term: status.Term, Index: n.Image().Index, Disk: n.Disk.Condition()}
	if n.Faults != nil {
		s.Faults = describeFaults(n.Faults())
	}
	if n.Replicas != nil {
		s.Tier = n.Replicas.TierStats()
		s.SetAside = n.Replicas.SetAside()
		damage := n.Replicas.Damage()
		s.Offline = shortListOf(damage.Offline)
		s.Corrupt = shortListOf(damage.Corrupt)
	}
	return s, nil
}}

// rollCall is the standing of the brokers and voters that have answered.
type rollCall struct {
	voters   []ids.Node
	answered map[ids.Node]standing
	// leader is the one of the newest term, or NoLeader.
	leader ids.Node
	term   uint64
	// faults are those of this process, and of the others that have answered.
	faults []FaultInForce
	// outOfTouch is why no other process could be asked, or nil.
	outOfTouch error
}

func (c *Cluster) callRoll(ctx context.Context, image *metadata.Image) rollCall {
	roll, asked := rollCall{voters: c.Voters(), leader: quorum.NoLeader}, query.EveryBroker(image, struct{}{})
	for _, id := range slices.Concat(roll.voters, c.Local()) {
		asked[id] = struct{}{}
	}
	roll.answered = statusQuery.AskAll(ctx, c, asked)
	roll.faults = c.faultsInForce(roll.answered)
	roll.outOfTouch = c.OutOfTouch()
	var ledIn uint64
	for _, id := range slices.Sorted(maps.Keys(roll.answered)) {
		s := roll.answered[id]
		roll.term = max(roll.term, s.Term)
		if s.Leader != quorum.NoLeader && s.Term >= ledIn {
			roll.leader, ledIn = s.Leader, s.Term
		}
	}
	if roll.leader != quorum.NoLeader {
		roll.term = ledIn
	}
	return roll
}

func (r rollCall) reached(id ids.Node) bool {
	_, ok := r.answered[id]
	return ok
}

// follows reports whether a node has answered, and has a link with the quorum's leader.
func (r rollCall) follows(id ids.Node) bool {
	return r.reached(id) && r.leader != quorum.NoLeader && r.answered[id].Leader == r.leader
}
