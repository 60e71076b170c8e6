package membership

import (
	"fmt"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
)

// Evidence is what a broker's other files show about how far its metadata log had come.
type Evidence struct {
	// Entry is the highest metadata index that any of the files records, and File is that file. Both may be zero.
	File  string
	Entry uint64
	// CleanEpoch is the broker epoch of the last clean stop, or NoBrokerEpoch.
	CleanEpoch metadata.BrokerEpoch
}

// CheckStored returns a [*quorum.LogError] if a readable metadata log is behind the evidence. A node stores an entry
// before it acts on it, so a crash cannot cause that: the log was truncated or replaced.
func CheckStored(stored *quorum.Stored, evidence Evidence) error {
	if evidence.Entry > stored.LastIndex() {
		return stored.TruncatedError(fmt.Sprintf("%s was written with entry %d", evidence.File, evidence.Entry))
	}
	// A checkpoint is stronger evidence than the epoch, and has been checked already without a replay.
	if stored.HasCheckpoint() || evidence.CleanEpoch == metadata.NoBrokerEpoch {
		return nil
	}
	store := metadata.NewStore()
	if err := stored.Replay(store); err != nil {
		return err
	}
	if evidence.CleanEpoch > store.Image().Counters.LastBrokerEpoch {
		return stored.TruncatedError(fmt.Sprintf("the broker last stopped with epoch %d, which it does not know", evidence.CleanEpoch))
	}
	return nil
}
