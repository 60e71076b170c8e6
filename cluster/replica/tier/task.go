package tier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

// A task does what one tiered replica needs, going by a copy of the replica's state. It holds no lock while it waits. That
// is safe because the controller rejects what a deposed leader asks, and changes to the log are checked again under the lock.
type task struct {
	m *Manager
	p Partition
	State
	id     metadata.PartitionID
	name   log.ID
	log    *log.Log
	cfg    *config.Topic
	stored remote.Partition
	now    time.Time
	// mustRestore and lostOrigin are what the log needed from the store when the state was copied.
	mustRestore, lostOrigin bool
}

// newTask returns nil if the replica is offline or no longer tiered.
func (m *Manager) newTask(p Partition) (t *task) {
	p.WithLock(func(r Replica) {
		if r.Tier == nil || r.Log == nil {
			return
		}
		if !r.Leads {
			r.Tier.leader = nil
		} else if r.Tier.leader == nil || r.Tier.leader.epoch != r.Committed.LeaderEpoch {
			r.Tier.leader = &leaderState{epoch: r.Committed.LeaderEpoch}
		}
		t = &task{
			m: m, p: p, State: *r.Tier, id: r.ID, name: r.Name, log: r.Log, cfg: r.Config, stored: m.Image().Stored(r.ID), now: time.Now(),
			mustRestore: r.Tier.MustRestore(r.Log, r.Committed, m.Config.ID), lostOrigin: r.Tier.hasLostOrigin(r.Log),
		}
	})
	return t
}

// runTask uploads one segment at most. The commit of that segment schedules the next task.
func (m *Manager) runTask(ctx context.Context, p Partition) (err error) {
	t := m.newTask(p)
	switch {
	case t == nil:
		return nil
	case m.Store == nil:
		err = ErrNoStore
	case t.lacks != lacksNothing:
		err = withRemedy(t.restoreLeader(ctx))
	case t.mustRestore:
		err = withRemedy(t.restoreFollower(ctx))
	case t.lostOrigin:
		err = withRemedy(t.restoreOrigin(ctx))
	case t.leader == nil:
		err = t.deleteLocalSegments(ctx)
	default:
		err = cmp.Or(t.deleteLocalSegments(ctx), t.expireOrUpload(ctx))
	}

	p.WithLock(func(r Replica) {
		if r.Log != t.log || r.Tier == nil || ctx.Err() != nil {
			err = nil // The outcome no longer matters.
			return
		}
		r.Tier.lastErr = err
		if err == nil || p.FailIfBroken(err) {
			return
		}
		m.failures.Add(1)
		if m.MayWarn() {
			m.Logger.Warn("work on the tier failed and will be tried again; nothing is deleted meanwhile",
				"partition", t.name.String(), "error", err)
		}
	})
	return err
}

// deleteLocalSegments deletes from the disk the segments that are in the tier and past local retention, and those that
// have left the partition altogether. Reads and writes go on meanwhile.
func (t *task) deleteLocalSegments(ctx context.Context) error {
	bounds, to := t.log.Bounds(), t.Start
	end := t.expiredTo(bounds.Start, t.cfg.Tier.LocalMs, t.cfg.Tier.LocalBytes, func(seg *remote.Segment) int64 {
		if seg.End > bounds.HighWatermark {
			return -1
		}
		tail := t.log.Tail(seg.End)
		return tail.Bytes - tail.Straddling
	})
	var storeErr error
	if end > 0 && t.cfg.Tier.Uploads() {
		// A follower keeps a log that may have diverged from the tier's. The store is asked too, because brokers that were
		// given different stores by mistake must not delete what they cannot read back.
		if last := t.At(t.Find(end - 1)); t.log.Continues(end, last.LastEpoch().Epoch) {
			to, storeErr = t.foundInStore(ctx, bounds.Start, end)
		}
	}
	if current := replicaOf(t.p).Tier; current == nil || current.since != t.since {
		return nil // Tiering has been switched off meanwhile.
	}
	return cmp.Or(t.log.AdvanceStart(to), storeErr)
}

// expiredTo returns the end of the leading segments that are past a retention, or 0 if there are none. It looks at the
// segments that end above from, and asks following for the bytes that lie after each of them in turn.
func (t *task) expiredTo(from record.Offset, maxMs, maxBytes int64, following func(*remote.Segment) int64) (end record.Offset) {
	for seg := range t.From(from) {
		old := maxMs >= 0 && t.now.UnixMilli()-seg.Newest > maxMs
		if surplus := maxBytes >= 0 && following(seg) >= maxBytes; !old && !surplus {
			break
		}
		end = seg.End
	}
	return end
}

// foundInStore returns how far the store has the segments between two offsets, if the cluster owns the store. It looks for
// each segment, since a former owner may have deleted any. The result is at least the start of the partition.
func (t *task) foundInStore(ctx context.Context, from, end record.Offset) (record.Offset, error) {
	found := t.Start
	_, err := t.m.ownership.confirm(ctx)
	if isUnowned(err) {
		return found, nil
	}
	if err != nil {
		return found, err
	}
	for seg := range t.From(from) {
		if seg.End > end {
			break
		}
		if err := remote.Probe(ctx, t.m.Store, t.stored, seg); err != nil {
			return found, fmt.Errorf("checking an uploaded segment: %w", err)
		}
		found = seg.End
	}
	return found, nil
}

// rollIfDue closes an active segment that is past local retention, as only closed segments can leave the disk. It does so
// at most once in a task interval, or a stream of old records would become a stream of tiny objects.
func (t *task) rollIfDue() error {
	cfg := &t.cfg.Tier
	than := t.now.UnixMilli() - cfg.LocalMs
	if cfg.LocalBytes == 0 {
		than = math.MaxInt64
	}
	if !cfg.Uploads() || cfg.LocalMs < 0 && cfg.LocalBytes != 0 || t.now.Sub(t.leader.rolled) < t.m.Config.Tier.TaskInterval {
		return nil
	}
	rolled, err := t.log.RollIfOlder(than)
	if rolled {
		t.leader.rolled = t.now
	}
	return err
}

// expireOrUpload is the leader's work. It applies retention to the whole partition, or else uploads the next segment.
func (t *task) expireOrUpload(ctx context.Context) error {
	if err := t.rollIfDue(); err != nil {
		return err
	}
	tail, start := t.log.Tail(t.End), t.PartitionStart(t.log.Bounds())
	if t.cfg.Delete {
		size := t.Bytes + tail.Bytes - tail.Straddling
		start = max(start, t.expiredTo(0, t.cfg.RetentionMs, t.cfg.RetentionBytes, func(seg *remote.Segment) int64 {
			size -= seg.Size
			return size
		}))
		if t.cfg.Tier.CopyDisabled && start >= t.End {
			start = max(start, t.log.Expired(t.now.UnixMilli()))
		}
	}
	if start > t.Start {
		return t.commit(ctx, metadata.TierChange{ID: t.id, Start: start})
	}
	if t.leader.uploaded > t.End || !uploadDue(&t.cfg.Tier, tail, t.now) {
		return nil
	}
	return t.upload(ctx)
}

// uploadDue reports whether the first segment of a log's tail has waited as long as the topic's settings ask.
func uploadDue(cfg *config.TopicTier, tail log.Tail, now time.Time) bool {
	if !cfg.Uploads() || tail.SealedBytes == 0 {
		return false
	}
	byAge, bySize := cfg.CopyLagMs >= 0, cfg.CopyLagBytes >= 0
	return !byAge && !bySize || cfg.CopyLagMs == 0 ||
		byAge && now.UnixMilli()-tail.FirstNewest >= cfg.CopyLagMs || bySize && tail.Bytes-tail.FirstBytes >= cfg.CopyLagBytes
}

// upload copies the segment at the tier's end to the store, and commits it.
func (t *task) upload(ctx context.Context) error {
	image, err := t.m.ownership.confirm(ctx)
	switch denial, denied := errors.AsType[*notOwnerError](err); {
	case denied && denial.mayRepeat(t.id, t.End):
		image = t.m.Image()
	case isUnowned(err):
		return nil
	case err != nil:
		return err
	}
	extent, err := t.log.Extent(t.End)
	if extent == nil {
		return err
	}
	defer extent.Release()
	key := remote.Key{Uploader: t.leader.epoch, Since: t.since, Owner: image.TierOwner.ID}
	seg, err := remote.Upload(ctx, t.m.Store, t.stored, extent, key)
	if err != nil {
		return fmt.Errorf("uploading: %w", err)
	}
	t.m.uploaded.Add(seg.Size)
	return t.commit(ctx, metadata.TierChange{ID: t.id, Added: []*remote.Segment{seg}})
}

func (t *task) commit(ctx context.Context, change metadata.TierChange) error {
	switch err := t.m.Commit(ctx, t.leader.epoch, change); {
	case err == nil && len(change.Added) > 0:
		t.leader.uploaded = change.Added[0].End
	case errors.Is(err, kerr.PolicyViolation):
		return fmt.Errorf("the cluster has its limit of %d tiered segments: raise segment.bytes, or lower a retention",
			controller.MaxTieredSegments)
	case errors.Is(err, kerr.NotLeaderForPartition):
		// The next image will say why. The objects that were just uploaded may now be orphans.
		t.m.sweepLater(t.stored.Prefix())
	default:
		return err
	}
	return nil
}
