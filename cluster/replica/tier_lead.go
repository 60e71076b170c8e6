package replica

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

var errAwaitsTier = errcode.New(kerr.KafkaStorageError, "The partition's new leader has yet to read the producer state from the tier.")

// lack is what the log of a new leader lacks of what the tier knows. Only a log that has lost committed
// records or a file lacks anything. The lack is worked out from the log itself, so a crash does not hide it.
type lack int8

const (
	lacksNothing lack = iota
	// lacksRecords is a log that does not go on from the tier. It starts again at the tier's end, with the
	// producer state there, so that no offset is given out twice and no retry is stored twice.
	lacksRecords
	// lacksOrigin is a log that has lost the producers of the segments which it has left to the tier.
	lacksOrigin
	// lacksMarkers is a log with an open transaction that began in the tier. Only what lies below the last
	// stable offset is uploaded, so that transaction has ended, and the tier says how.
	lacksMarkers
)

// awaitsTier reports whether the replica has been made the leader, but cannot serve before it has read from the store.
func (p *Partition) awaitsTier() bool { return p.tier != nil && p.tier.lacks != lacksNothing }

// meetTier readies the log of a new leader, or notes what a visit has to fetch for it.
func (p *Partition) meetTier() error {
	tier := p.tier
	if tier == nil {
		return nil
	}
	tier.lacks = lacksNothing
	switch {
	case tier.Len() == 0 && p.log.Bounds().End < tier.End:
		return p.log.Reset(tier.End)
	case tier.Len() == 0:
	case !p.log.Continues(tier.End, tier.Last().LastEpoch().Epoch) || p.blankInTier():
		tier.lacks = lacksRecords
		return nil
	case p.lacksOrigin():
		tier.lacks = lacksOrigin
	case len(openBelow(p.log.Producers(), tier.End)) > 0:
		tier.lacks = lacksMarkers
	}
	p.log.SetHighWatermark(tier.End)
	return nil
}

// openBelow keeps the producers whose open transaction began below an offset.
func openBelow(producers []log.Producer, end record.Offset) []log.Producer {
	return slices.DeleteFunc(producers, func(p log.Producer) bool { return !p.Open || p.TransactionStart >= end })
}

// lostMarker returns the marker of a transaction that is open at the tier's end, given those of them that were aborted. It
// keeps the epochs that the log knows, and so fences neither the producer nor its coordinator.
func lostMarker(p log.Producer, aborted []log.Aborted) record.Marker {
	commit := !slices.ContainsFunc(aborted, func(a log.Aborted) bool { return a.ProducerID == p.ID })
	return record.Marker{ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: commit, CoordinatorEpoch: p.CoordinatorEpoch}
}

// prepareToLead fetches what the log lacks. If it then lacks something else, another visit follows at once.
func (v *visit) prepareToLead(ctx context.Context) error {
	p, m, last := v.p, v.p.m, v.Last()
	if v.lacks == lacksOrigin {
		if err := v.restoreOrigin(ctx); err != nil {
			return err
		}
		return v.mend(func() error { return nil })
	}
	if v.lacks == lacksRecords {
		producers, err := remote.Producers(ctx, m.Store, v.stored, v.Tier, last.End)
		if err != nil {
			return fmt.Errorf("fetching the producer state, without which the partition does not serve: %w", err)
		}
		return v.mend(func() error {
			m.Logger.Warn("the new leader's log does not go on from the tier; starting it again there",
				"partition", p.logID.String(), "log_end", p.log.Bounds().End, "tier_end", last.End)
			return p.log.Restore(last.End, last.LastEpoch(), producers)
		})
	}
	aborted, err := remote.Aborted(ctx, m.Store, v.stored, last)
	if err != nil {
		return fmt.Errorf("fetching the outcomes of transactions, without which the partition does not serve: %w", err)
	}
	return v.mend(func() error { return p.appendLostMarkers(aborted) })
}

// mend changes the log if it still lacks what the visit has fetched, and lets the replica lead if it now can.
func (v *visit) mend(change func() error) (err error) {
	p, m := v.p, v.p.m
	m.applyMu.Lock()
	defer m.applyMu.Unlock()
	p.mu.Lock()
	if p.log == v.log && p.awaitsTier() && p.tier.lacks == v.lacks && p.tier.Last().Key == v.Last().Key {
		err = change()
		if err == nil {
			p.assumeRole()
		}
	}
	p.mu.Unlock()
	p.flushIfDue()
	m.sessions.metadataChanged() // so that the followers who were turned away are served
	return err
}

func (p *Partition) appendLostMarkers(aborted []log.Aborted) error {
	for _, producer := range openBelow(p.log.Producers(), p.tier.End) {
		marker := lostMarker(producer, aborted)
		batch := record.BuildMarker(marker, time.Now().UnixMilli())
		if p.cfg.Load().LogAppendTime {
			batch.SetLogAppendTime()
		}
		if _, err := p.log.Append(batch, p.state.LeaderEpoch); err != nil {
			return err
		}
		p.m.Logger.Warn("a transaction's marker was lost; it is written again as the tier has it",
			"partition", p.logID.String(), "producer", producer.ID, "committed", marker.Commit)
	}
	return nil
}
