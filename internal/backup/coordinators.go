package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol/record"
)

// The coordinators' state is read from their logs. ListGroups and ListTransactions would leave out,
// without a word, whatever the ACLs hide or has no leader.

// readCommits fills in a partition of __consumer_offsets.
func (j *job) readCommits(ctx context.Context, at place, within span) error {
	ledger := group.NewLedger()
	err := j.source.cursor(at, within.start).scan(ctx, within.end, true, func(b record.Batch) error {
		j.progress.count(len(b))
		return ledger.Replay(j.codecs, b)
	})
	if err != nil {
		return err
	}
	for _, e := range ledger.Committed() {
		at.partition().Commits = append(at.partition().Commits, commit{
			[]byte(e.Group), topicID(e.TopicID), e.Index, record.Offset(e.Offset), record.Epoch(e.LeaderEpoch), []byte(e.Metadata),
		})
	}
	return nil
}

// awaitMarkers waits until the transactions that a partition of __transaction_state has decided to
// commit have all their markers. A restore aborts what has none, though its producer was told of the
// commit, and its group's offsets may have moved.
func (j *job) awaitMarkers(ctx context.Context, at place, within span) error {
	c, committing, caughtUp := j.source.cursor(at, within.start), map[string]bool{}, false
	note := func(b record.Batch) (err error) {
		j.progress.count(len(b))
		unreadable := j.codecs.Each(b, func(r record.Record) bool {
			key, value := kmsg.TxnMetadataKey{}, kmsg.NewTxnMetadataValue()
			if err = key.ReadFrom(r.Key); err == nil && r.Value != nil {
				err = value.ReadFrom(r.Value)
			}
			if r.Value == nil || value.State != kmsg.TransactionStatePrepareCommit {
				delete(committing, key.TransactionalID)
			} else if !caughtUp {
				committing[key.TransactionalID] = true
			}
			return err == nil
		})
		return errors.Join(unreadable, err)
	}
	if err := c.scan(ctx, within.end, true, note); err != nil {
		return err
	}
	caughtUp = true
	for since := time.Now(); len(committing) > 0; {
		err := c.scan(ctx, c.next+1, true, note)
		for id := range committing {
			if errors.Is(err, errNoRecords) || time.Since(since) > j.source.Patience {
				return fmt.Errorf("the commit of transaction %.100q has not reached all its partitions within %v: check kserve health, or raise --timeout", id, j.source.Patience)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
