package replica

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Claim is this broker's belief that it leads a partition in an epoch. It may have been deposed without knowing it.
type Claim struct {
	Partition *Partition
	Epoch     record.Epoch
}

// Claim returns the replica's claim to lead, or the error that a client gets if it has none.
func (p *Partition) Claim() (Claim, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkRole(record.NoEpoch, true); err != nil {
		return Claim{}, err
	}
	return Claim{p, p.state.LeaderEpoch}, nil
}

// Name returns the name of the partition.
func (c Claim) Name() TopicPartition {
	return TopicPartition{c.Partition.logID.Topic, c.Partition.id.Index}
}

// HoldsIn reports whether an image has the claim's leader epoch as the current one.
func (c Claim) HoldsIn(image *metadata.Image) bool {
	state := image.Partition(c.Partition.id)
	return state != nil && state.Leader == c.Partition.m.Config.ID && state.LeaderEpoch == c.Epoch
}

// UnconfirmedError is an error for a producer that is right only if this log has all that the producer has written. A
// deposed leader's log lacks what its successor has appended. The producer would conclude from the error that data was
// lost, and either give up or send its records again in a new epoch. So the error may be sent only after the claim has
// been confirmed.
type UnconfirmedError struct {
	Claim Claim
	Err   error
}

func (e *UnconfirmedError) Error() string { return e.Err.Error() }
func (e *UnconfirmedError) Unwrap() error { return e.Err }

// markUnconfirmed wraps the errors that a missing batch or marker can cause. INVALID_PRODUCER_EPOCH is not one of them,
// as an epoch that is too old stays too old whatever follows in the log.
func (p *Partition) markUnconfirmed(err error) error {
	if errors.Is(err, kerr.OutOfOrderSequenceNumber) || errors.Is(err, kerr.InvalidTxnState) {
		return &UnconfirmedError{Claim{p, p.state.LeaderEpoch}, err}
	}
	return err
}
