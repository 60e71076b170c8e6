package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// overdueAfter is how long a follower may lack a record before it is reported. Under load a healthy
// follower always lacks something, but never the same record for long.
const overdueAfter = 2 * time.Second

// WatermarkWait says which followers keep a high watermark below the leader's log end.
type WatermarkWait struct {
	// Brokers are those followers. The Trouble of each one's [Replica] gives the cause, if it is known.
	Brokers []ids.Node `json:"brokers"`
	// BelowMinimum says that the ISR is too small for the high watermark to move. Brokers then includes all that are out of sync.
	BelowMinimum bool `json:"below_minimum"`
	// Ms is a lower bound on how long the first uncommitted record has waited.
	Ms int64 `json:"waited_ms"`
}

// Trouble is what is known to keep a replica's broker from copying, or is empty.
type Trouble string

const (
	troubleNoAnswer    Trouble = "no-answer"
	troubleHeld        Trouble = "held"
	troubleCutOff      Trouble = "cut-off"
	troubleInactive    Trouble = "inactive"
	troubleDiskFull    Trouble = "disk-full"
	troubleDiskFailing Trouble = "disk-failing"
	troubleDiskStalled Trouble = "disk-stalled"
)

// faultsQuery answers with the faults of a node's process. [statusQuery] has them too, but costs more, as it looks at every replica.
var faultsQuery = query.Query[struct{}, []FaultInForce]{Name: "faults", Answer: faultsOnNode}

func faultsOnNode(_ context.Context, n *query.Node, _ struct{}) ([]FaultInForce, error) {
	if n.Faults == nil {
		return nil, nil
	}
	return describeFaults(n.Faults()), nil
}

// faultsOfBrokers lists the faults of this process, and of the brokers in others that answer.
func (c *Cluster) faultsOfBrokers(ctx context.Context, image *metadata.Image) []FaultInForce {
	asked := query.EveryBroker(image, struct{}{})
	for _, id := range c.Local() {
		delete(asked, id)
	}
	faults := describeFaults(c.Faults())
	for _, remote := range faultsQuery.AskAll(ctx, c, asked) {
		faults = append(faults, remote...)
	}
	return faults
}

func troubleOf(r Replica, leader ids.Node, image *metadata.Image, faults []FaultInForce) Trouble {
	holds := func(f FaultInForce) bool { return f.Kind == fault.Hold && slices.Contains(f.Nodes, r.Broker) }
	cuts := func(f FaultInForce) bool { return f.Kind == fault.Cut && f.separates(r.Broker, leader) }
	switch disk := image.Disk(r.Broker); {
	case !r.Reachable:
		return troubleNoAnswer
	case !r.Leader && slices.ContainsFunc(faults, holds):
		return troubleHeld
	case !r.Leader && slices.ContainsFunc(faults, cuts):
		return troubleCutOff
	case disk == vfs.Full:
		return troubleDiskFull
	case disk == vfs.Failing:
		return troubleDiskFailing
	case disk == vfs.Stalled:
		return troubleDiskStalled
	case !image.Broker(r.Broker).IsActive():
		return troubleInactive
	}
	return ""
}

func isOverdue(f replica.FollowerStats) bool { return f.Awaited && f.AwaitedFor >= overdueAfter }

// watermarkWait goes by the leader's knowledge, so it needs no answer from a follower. It returns nil if everything is
// committed, or if the followers are only a moment behind and nothing is known to be wrong with them.
func watermarkWait(p Partition, lead *replica.Stats) *WatermarkWait {
	if lead.HighWatermark >= lead.End {
		return nil
	}
	inSync := 0
	for _, r := range p.Replicas {
		if r.InSync {
			inSync++
		}
	}
	wait := &WatermarkWait{BelowMinimum: inSync < p.MinISR, Ms: lead.Uncommitted.Milliseconds()}
	for _, r := range p.Replicas {
		f := followerOf(lead, r.Broker)
		if isOverdue(f) || f.Awaited && r.Trouble != "" || wait.BelowMinimum && !r.InSync {
			wait.Brokers = append(wait.Brokers, r.Broker)
		}
	}
	if len(wait.Brokers) == 0 {
		return nil
	}
	return wait
}
