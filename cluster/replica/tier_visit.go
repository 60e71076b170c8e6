package replica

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
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

var errNoStore = errcode.New(kerr.KafkaStorageError, "the topic is tiered, but this broker has no store: set remote.log.storage.url")

// A visit does what a tiered replica needs, on the strength of its state at one moment. It holds no lock
// while it waits: the controller refuses what a deposed leader asks, and changes to the log are checked again.
type visit struct {
	p      *Partition
	log    *log.Log
	lead   *leadership // nil on a follower
	cfg    *config.Topic
	stored remote.Partition
	tiering
	now time.Time
}

// visitTier uploads at most one segment. Its commit brings the next visit.
func (p *Partition) visitTier(ctx context.Context) (err error) {
	p.mu.Lock()
	if p.tier == nil || p.log == nil {
		p.mu.Unlock()
		return nil
	}
	v := visit{p, p.log, p.lead, p.cfg.Load(), p.m.image.Load().Stored(p.id), *p.tier, time.Now()}
	restore, origin := p.mustRestore(), p.lacksOrigin()
	p.mu.Unlock()

	switch {
	case p.m.Store == nil:
		err = errNoStore
	case v.lacks != lacksNothing:
		err = withRemedy(v.prepareToLead(ctx))
	case restore:
		err = withRemedy(v.restore(ctx))
	case origin:
		err = withRemedy(v.restoreOrigin(ctx))
	case v.lead == nil:
		err = v.release(ctx)
	default:
		err = cmp.Or(v.release(ctx), v.advanceTier(ctx))
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.log != v.log || p.tier == nil || ctx.Err() != nil {
		return nil
	}
	p.tier.trouble = err
	if errors.Is(err, log.ErrOffline) || isDamage(err) {
		p.fail(err)
	} else if err != nil {
		p.m.tiers.failures.Add(1)
		p.m.complain("work on the tier failed and will be tried again; nothing is deleted meanwhile", p, err)
	}
	return err
}

// withRemedy says what to do if an object that a replica needs is gone. Waiting does not bring it back.
func withRemedy(err error) error {
	if !remote.IsLost(err) {
		return err
	}
	return fmt.Errorf("%w: check remote.log.storage.url, or put the object back. To give up the topic's whole tier instead, "+
		"set remote.storage.enable=false and remote.log.delete.on.disable=true", err)
}

// release deletes from the disk what the committed tier holds and local retention lets go, and what has
// left the partition altogether. Reads and writes go on meanwhile.
func (v *visit) release(ctx context.Context) error {
	bounds, to := v.log.Bounds(), v.Start
	end := expiredTo(v.Tier, bounds.Start, v.cfg.Tier.LocalMs, v.cfg.Tier.LocalBytes, v.now, func(seg *remote.Segment) int64 {
		if seg.End > bounds.HighWatermark {
			return -1
		}
		tail := v.log.Tail(seg.End)
		return tail.Bytes - tail.Straddling
	})
	var unseen error
	if end > 0 && v.cfg.Tier.Uploads() {
		// A follower whose log has yet to be compared with the leader's keeps it. And brokers that were
		// given different stores by mistake must not delete what they cannot read back.
		if last := v.At(v.Find(end - 1)); v.log.Continues(end, last.LastEpoch().Epoch) {
			to, unseen = v.foundInStore(ctx, bounds.Start, end)
		}
	}
	v.p.mu.Lock()
	current := v.p.tier != nil && v.p.tier.since == v.since
	v.p.mu.Unlock()
	if !current {
		return nil
	}
	return cmp.Or(v.log.AdvanceStart(to), unseen)
}

// foundInStore returns how far, up to end, the store has the segments from an offset on and is the cluster's own.
// It looks for each, since a former owner may have deleted any. The result is the partition's start at least.
func (v *visit) foundInStore(ctx context.Context, from, end record.Offset) (record.Offset, error) {
	found := v.Start
	_, err := v.p.m.tiers.ownership.confirm(ctx)
	if isWithheld(err) {
		return found, nil
	}
	if err != nil {
		return found, err
	}
	for seg := range v.From(from) {
		if seg.End > end {
			break
		}
		if err := remote.Probe(ctx, v.p.m.Store, v.stored, seg); err != nil {
			return found, fmt.Errorf("checking an uploaded segment: %w", err)
		}
		found = seg.End
	}
	return found, nil
}

// rollIfDue closes a segment that is past local retention, as only closed ones can leave. It does so once
// in a task interval at most, or a stream of old records would become a stream of tiny objects.
func (v *visit) rollIfDue() error {
	cfg := &v.cfg.Tier
	than := v.now.UnixMilli() - cfg.LocalMs
	if cfg.LocalBytes == 0 {
		than = math.MaxInt64
	}
	if !cfg.Uploads() || cfg.LocalMs < 0 && cfg.LocalBytes != 0 || v.now.Sub(v.lead.rolled) < v.p.m.Config.Tier.TaskInterval {
		return nil
	}
	rolled, err := v.log.RollIfOlder(than)
	if rolled {
		v.lead.rolled = v.now
	}
	return err
}

// advanceTier is the leader's work: it applies retention to the partition, or else uploads the next segment.
func (v *visit) advanceTier(ctx context.Context) error {
	if err := v.rollIfDue(); err != nil {
		return err
	}
	tail, start := v.log.Tail(v.End), startOf(v.Tier, v.log.Bounds().Start)
	if v.cfg.Delete {
		size := v.Bytes + tail.Bytes - tail.Straddling
		start = max(start, expiredTo(v.Tier, 0, v.cfg.RetentionMs, v.cfg.RetentionBytes, v.now, func(seg *remote.Segment) int64 {
			size -= seg.Size
			return size
		}))
		if v.cfg.Tier.CopyDisabled && start >= v.End {
			start = max(start, v.log.Expired(v.now.UnixMilli()))
		}
	}
	if start > v.Start {
		return v.commit(ctx, metadata.TierChange{Start: start})
	}
	if v.lead.uploaded > v.End || !uploadDue(&v.cfg.Tier, tail, v.now) {
		return nil
	}
	return v.upload(ctx)
}

func (v *visit) upload(ctx context.Context) error {
	image, err := v.p.m.tiers.ownership.confirm(ctx)
	switch refusal, refused := errors.AsType[*notOwnerError](err); {
	case refused && refusal.mayRepeat(v.p.id, v.End):
		image = v.p.m.image.Load()
	case isWithheld(err):
		return nil
	case err != nil:
		return err
	}
	extent, err := v.log.Extent(v.End)
	if extent == nil {
		return err
	}
	defer extent.Release()
	key := remote.Key{Uploader: v.lead.Epoch, Since: v.since, Owner: image.TierOwner.ID}
	seg, err := remote.Upload(ctx, v.p.m.Store, v.stored, extent, key)
	if err != nil {
		return fmt.Errorf("uploading: %w", err)
	}
	v.p.m.tiers.uploaded.Add(seg.Size)
	return v.commit(ctx, metadata.TierChange{Added: []*remote.Segment{seg}})
}

func (v *visit) commit(ctx context.Context, change metadata.TierChange) error {
	switch err := v.p.changeTier(ctx, v.lead, change); {
	case err == nil && len(change.Added) > 0:
		v.lead.uploaded = change.Added[0].End
	case errors.Is(err, kerr.PolicyViolation):
		return fmt.Errorf("the cluster has its limit of %d tiered segments: raise segment.bytes, or lower a retention", controller.MaxTieredSegments)
	case errors.Is(err, kerr.NotLeaderForPartition):
		// The image is about to say why, and the objects may be nobody's.
		v.p.m.tiers.sweepLater(v.stored.Prefix())
	default:
		return err
	}
	return nil
}

// changeTier asks the controller. NOT_LEADER_OR_FOLLOWER stands for any refusal that new metadata explains.
func (p *Partition) changeTier(ctx context.Context, lead *leadership, change metadata.TierChange) error {
	ctx, cancel := context.WithTimeout(ctx, p.m.Config.SessionTimeout)
	defer cancel()
	change.ID = p.id
	err := p.m.Controller.ChangeTier(ctx, controller.TierChange{TierChange: change, Sender: p.m.sender(), LeaderEpoch: lead.Epoch})
	switch _, refused := errors.AsType[*kerr.Error](err); {
	case err == nil, errors.Is(err, kerr.PolicyViolation):
		return err
	case refused:
		return kerr.NotLeaderForPartition
	}
	return errcode.New(kerr.RequestTimedOut, "%v", err)
}

// restore starts a follower's log again at the tier's end, with the producers that were known there.
func (v *visit) restore(ctx context.Context) error {
	p, m, last := v.p, v.p.m, v.Last()
	producers, err := remote.Producers(ctx, m.Store, v.stored, v.Tier, last.End)
	if err != nil {
		return fmt.Errorf("fetching the producer state: %w", err)
	}
	m.applyMu.Lock()
	defer m.applyMu.Unlock()
	p.mu.Lock()
	current := p.log == v.log && p.mustRestore() && p.tier.Has(last.Key) && p.log.Bounds().End <= last.End
	if current {
		if err = p.log.Restore(last.End, last.LastEpoch(), producers); err == nil {
			p.tier.movedIn = record.NoEpoch
			m.Logger.Info("a follower starts again where the tier ends", "partition", p.logID.String(), "offset", last.End)
		}
		p.consumers.wake()
	}
	p.mu.Unlock()
	if current {
		m.setFetcher(p, p.fetcher)
		m.retireFetchers()
	}
	return err
}

// restoreOrigin gives the log the producers of the segments that it has left to the tier.
func (v *visit) restoreOrigin(ctx context.Context) error {
	base, _ := v.log.LacksOrigin()
	if base <= v.Start || base > v.End {
		return nil // overtaken by events
	}
	producers, err := remote.Producers(ctx, v.p.m.Store, v.stored, v.Tier, base)
	if err != nil {
		return fmt.Errorf("fetching the producer state that the log has lost: %w", err)
	}
	v.p.m.Logger.Warn("a log has lost its producer state, and takes it from the tier", "partition", v.p.logID.String(), "offset", base)
	return v.log.RestoreOrigin(base, v.At(v.Find(base-1)).EpochStartAt(base-1), producers)
}
