package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/protocol/record"
)

// firstHold is the time limit of the first hold on commits. A cut usually releases the hold within milliseconds.
const firstHold = time.Second

var errCommitting = errors.New("transactions were being committed at every attempt to cut the logs")

// A cut is the metadata and an end for each partition, such that every transaction has its commit
// marker below the end in all of its partitions, or in none.
type cut struct {
	*manifest
	ends map[partitionRef]record.Offset
	// unpruned has the starts that the partitions of __share_group_state had just before their ends were chosen. A later start
	// may lie past a snapshot whose successor is beyond the end.
	unpruned map[partitionRef]record.Offset
}

// findCut returns a cut. It asks the coordinators to hold commits only if a first attempt without a hold fails.
func (j *job) findCut(ctx context.Context) (cut, error) {
	found, err := j.tryCut(ctx)
	began := time.Now()
	for hold := firstHold; errors.Is(err, errCommitting); hold = min(2*hold, txn.MaxHold) {
		if time.Since(began) > j.source.Timeout {
			return cut{}, fmt.Errorf("%w; gave up after %v: run this release on all nodes, or raise --timeout", err, j.source.Timeout)
		}
		// A commit that is stuck is waited for before the hold, so that it does not make other producers wait.
		if err := j.commits.awaitMarkers(ctx); err != nil {
			return cut{}, err
		}
		found, err = j.tryCutsWhileHeld(ctx, hold)
	}
	return found, err
}

func (j *job) tryCutsWhileHeld(ctx context.Context, hold time.Duration) (cut, error) {
	// A cut is checked whether or not commits are held, so it may succeed even if the hold is refused.
	// A failure to release the hold is ignored, because a hold ends by itself.
	refused := j.source.HoldCommits(ctx, hold)
	defer func() { _ = j.source.HoldCommits(context.WithoutCancel(ctx), 0) }()
	pause := backoff.New(time.Millisecond, 20*time.Millisecond)
	for began := time.Now(); ; {
		found, err := j.tryCut(ctx)
		switch {
		case !errors.Is(err, errCommitting):
			return found, err
		case !pause.Sleep(ctx):
			return cut{}, context.Cause(ctx)
		case time.Since(began) < hold:
		case refused != nil:
			return cut{}, fmt.Errorf("%w, and could not be held (%w)", err, refused)
		default:
			return cut{}, err
		}
	}
}

// tryCut fails with errCommitting unless the coordinators' logs show that no commit was in progress while it read the
// metadata and the ends. That check is enough: a coordinator sends markers only after PrepareCommit is in its log, and
// writes CompleteCommit only after all markers are below the high watermarks.
func (j *job) tryCut(ctx context.Context) (cut, error) {
	if _, err := j.commits.catchUp(ctx); err != nil {
		return cut{}, err
	}
	if len(j.commits.inProgress()) > 0 {
		return cut{}, errCommitting
	}
	m, transactions, err := j.describe(ctx)
	if err != nil {
		return cut{}, err
	}
	// The groups' offsets are cut first, so that no offset marks input as done whose output the backup lacks.
	groups, records := m.splitPartitions()
	found := cut{manifest: m, ends: map[partitionRef]record.Offset{}}
	pruned := slices.DeleteFunc(slices.Clone(groups), func(at partitionRef) bool { return at.topic.Name != metadata.ShareStateTopic })
	found.unpruned, err = j.source.offsets(ctx, pruned, admin.Earliest)
	if err != nil {
		return cut{}, err
	}
	for _, partitions := range [][]partitionRef{groups, records} {
		ends, err := j.source.offsets(ctx, partitions, admin.Latest)
		if err != nil {
			return cut{}, err
		}
		maps.Copy(found.ends, ends)
	}
	if transactions == nil { // The cluster's first transaction may have begun meanwhile.
		_, transactions, err = j.describe(ctx)
		if err != nil {
			return cut{}, err
		}
	}
	j.commits.watch(transactions)
	committed, err := j.commits.catchUp(ctx)
	if err == nil && committed {
		err = errCommitting
	}
	return found, err
}

// splitPartitions returns the partitions that hold the groups' progress, and all others. Of those, the compacted ones come
// first.
func (m *manifest) splitPartitions() (groups, records []partitionRef) {
	var plain []partitionRef
	for _, t := range m.Topics {
		switch {
		case t.holdsOffsets():
			groups = append(groups, partitionsOf(t)...)
		case t.Compacted:
			records = append(records, partitionsOf(t)...)
		default:
			plain = append(plain, partitionsOf(t)...)
		}
	}
	return groups, slices.Concat(records, plain)
}
