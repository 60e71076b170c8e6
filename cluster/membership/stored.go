package membership

import (
	"fmt"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/log"
)

// Traces are what a broker's other files show of the metadata that it has acted on.
type Traces struct {
	// Log is the one that was assigned to this directory last, by metadata entry Assigned. Both may be zero.
	Log      log.ID
	Assigned uint64
	// CleanEpoch is the broker epoch of the last clean stop, or NoBrokerEpoch.
	CleanEpoch metadata.BrokerEpoch
}

// CheckStored returns a [*quorum.LogError] if a readable metadata log is behind the traces. A node stores an
// entry before it acts on it, so no crash leads there.
func CheckStored(stored *quorum.Stored, traces Traces) error {
	if traces.Assigned > stored.LastIndex() {
		return stored.Short(fmt.Sprintf("the log of %s was written with entry %d", traces.Log, traces.Assigned))
	}
	// The checkpoint says more than the epoch does, and costs no replay.
	if stored.Vouched() || traces.CleanEpoch == metadata.NoBrokerEpoch {
		return nil
	}
	store := metadata.NewStore()
	if err := stored.Replay(store); err != nil {
		return err
	}
	if traces.CleanEpoch > store.Image().Counters.LastBrokerEpoch {
		return stored.Short(fmt.Sprintf("the broker last stopped with epoch %d, which it does not know", traces.CleanEpoch))
	}
	return nil
}
