package inspect

import (
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/internal/vfs"
)

// overdueAfter is how long a follower may lack a record before that is told of. Under load a healthy
// follower always lacks something, but never the same record for long.
const overdueAfter = 2 * time.Second

// WatermarkWait says for whom a high watermark stays short of the leader's log end.
type WatermarkWait struct {
	// Brokers are the followers that hold it back. Their replicas say what is known to be wrong with them.
	Brokers []config.NodeID `json:"brokers"`
	// BelowMinimum says that the ISR is too small for it to move. Brokers then includes all that are out of sync.
	BelowMinimum bool `json:"below_minimum"`
	// Ms is how long the first record past it has waited, at least.
	Ms int64 `json:"waited_ms"`
}

// Trouble is what is known to keep a replica's broker from copying, or is empty.
type Trouble string

const (
	troubleNoAnswer    Trouble = "no-answer"
	troubleInactive    Trouble = "inactive"
	troubleDiskFull    Trouble = "disk-full"
	troubleDiskFailing Trouble = "disk-failing"
	troubleDiskStalled Trouble = "disk-stalled"
)

func troubleOf(image *metadata.Image, id config.NodeID, reachable bool) Trouble {
	switch disk := image.Disk(id); {
	case !reachable:
		return troubleNoAnswer
	case disk == vfs.Full:
		return troubleDiskFull
	case disk == vfs.Failing:
		return troubleDiskFailing
	case disk == vfs.Stalled:
		return troubleDiskStalled
	case !image.Broker(id).IsActive():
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
