package membership

import (
	"fmt"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
)

// Traces are what a broker's other files show of the metadata that it has acted on.
type Traces struct {
	// Entry is the latest that any of them was written with, and File is the one that shows it. Both may be zero.
	File  string
	Entry uint64
	// CleanEpoch is the broker epoch of the last clean stop, or NoBrokerEpoch.
	CleanEpoch metadata.BrokerEpoch
}

// CheckStored returns a [*quorum.LogError] if a readable metadata log is behind the traces. A node stores an
// entry before it acts on it, so no crash leads there.
func CheckStored(stored *quorum.Stored, traces Traces) error {
	if traces.Entry > stored.LastIndex() {
		return stored.Short(fmt.Sprintf("%s was written with entry %d", traces.File, traces.Entry))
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
