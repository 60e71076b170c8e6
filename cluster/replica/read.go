package replica

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

// position is where a fetch stands in one partition.
type position struct {
	offset record.Offset
	// logStart is where the sender's own log starts, if it is a follower.
	logStart record.Offset
	// leaderEpoch is the epoch that the sender believes current; lastEpoch is that of the batch
	// before offset in its own log. Either may be NoEpoch.
	leaderEpoch, lastEpoch record.Epoch
	maxBytes               int
}

// reader is who fetches.
type reader struct {
	// replica has the ID NoNode for a consumer.
	replica controller.Sender
	// anyReplica lets a follower answer, as it may for consumers from Fetch version 11.
	anyReplica bool
	// committedOnly is read_committed: nothing past the last stable offset.
	committedOnly bool
	// rack is where a consumer is, if it says so.
	rack string
}

func (r reader) isFollower() bool { return r.replica.ID != ids.NoNode }

// result is one partition's answer to a fetch.
type result struct {
	err                             error
	highWatermark, stable, logStart record.Offset
	// diverged is where the sender's last epoch ends in this log, if the sender has gone past it.
	diverged *controller.EpochEnd
	// gapEnd is set for a follower that has diverged. See gapTag.
	gapEnd  record.Offset
	records protocol.Region
	// aborted lists the aborted transactions among the records, if the reader asks.
	aborted []log.Aborted
	// purge is set if a follower must hear of it before it takes the records.
	purge *log.Purge
	// more says that there are further records, which did not fit.
	more bool
	// loading says that the records are on their way from the tier.
	loading bool
	// unfit says that there was room, but not for the first of them.
	unfit bool
	// fileless says that the records were left out because answers keep too many files open.
	fileless bool
	// nearer is a replica that the consumer should read from instead, if set.
	nearer *ids.Node
	// pacing says whether the records count against the leader's throttle. If that holds them back,
	// heldUntil is when to look again.
	pacing    pacing
	heldUntil time.Time
}

func failedRead(err error) result {
	return result{err: err, highWatermark: unknownOffset, stable: unknownOffset, logStart: unknownOffset}
}

// read answers one entry of a fetch with at most maxBytes, or with one batch of any size if
// atLeastOne is set. It also registers the entry to be woken when the answer changes.
func (p *Partition) read(e *entry, who reader, maxBytes int, atLeastOne bool) result {
	res, l := p.readUnchecked(e, who, maxBytes, atLeastOne)
	records, fromDisk := res.records.(*log.Range)
	if !fromDisk {
		return res
	}
	if !records.Lend(atLeastOne) {
		records.Release()
		res.records, res.aborted, res.purge = nil, nil, nil
		res.more, res.fileless = true, true
		return res
	}
	next := records.Next()
	if err := p.verify(l, records); err != nil {
		return failedRead(err)
	}
	res.more = res.more || records.Next() < next
	return res
}

func (p *Partition) readUnchecked(e *entry, who reader, maxBytes int, atLeastOne bool) (result, *log.Log) {
	p.mu.Lock()
	defer p.mu.Unlock()
	res := p.readOnce(e, who, maxBytes, atLeastOne)
	if p.tier != nil && errors.Is(res.err, kerr.OffsetOutOfRange) {
		res = p.readOnce(e, who, maxBytes, atLeastOne) // the segment may have left for the tier during the read
	}
	return res, p.log
}

func (p *Partition) readOnce(e *entry, who reader, maxBytes int, atLeastOne bool) result {
	at := e.position
	if err := p.check(at.leaderEpoch, !who.anyReplica); err != nil {
		return failedRead(err)
	}
	if who.isFollower() && p.lead.follower(who.replica.ID) == nil {
		return failedRead(unassigned(at))
	}
	bounds := p.log.Bounds()
	if p.mayBeStale(bounds) {
		return failedRead(kerr.NotLeaderForPartition)
	}
	res := result{highWatermark: bounds.HighWatermark, stable: bounds.Stable, logStart: p.start(bounds)}
	res.diverged, res.err = p.compare(who, at, bounds)
	if res.diverged != nil {
		if who.isFollower() {
			res.gapEnd = p.log.FirstEpochStart()
		}
		return res
	} else if res.err != nil {
		if !who.isFollower() {
			return failedRead(res.err)
		}
		return res // a follower needs to know where the log starts
	}

	limit, parked := bounds.HighWatermark, &p.consumers
	if who.isFollower() {
		f := p.lead.follower(who.replica.ID)
		res.err = p.refuseStale(f, at, &res)
		if res.err != nil {
			return res
		}
		p.fetchedBy(f, who.replica.Epoch, at)
		res.highWatermark, limit, parked = p.lead.committed, bounds.End, &p.followers
		res.pacing = pacingOf(p.cfg.Load().ThrottledLeaders.Has(p.id.Index, p.m.Config.ID), f.inSync || f.joining)
	} else if res.nearer = p.nearer(who.rack, at.offset); res.nearer != nil {
		return res
	}
	parked.add(e)
	if who.committedOnly {
		limit = bounds.Stable
	}
	if at.offset < bounds.Start {
		return p.readTier(res, e, who, maxBytes, atLeastOne)
	}
	if at.offset >= limit {
		return res
	}
	if res.pacing == held {
		var from time.Time
		from, maxBytes = p.m.leaderThrottle.allowance(maxBytes)
		if time.Now().Before(from) {
			res.heldUntil = from
			return res
		}
	}
	records, err := p.log.Read(at.offset, limit, maxBytes, atLeastOne)
	if records != nil && who.committedOnly {
		res.aborted, err = p.log.Aborted(at.offset, records.Next())
		if err != nil {
			records.Release()
		}
	}
	if p.note(err) != nil {
		return failedRead(err)
	}
	res.more = records == nil || records.Next() < limit
	if records != nil {
		res.records = records
	}
	if records != nil && who.isFollower() {
		res.purge = p.toldPurge(at.offset) // after the read, so that it covers all that the records lack
	}
	res.unfit = records == nil && maxBytes > 0
	return res
}

// nearer returns a follower in the consumer's rack, if this is the leader and is in another.
func (p *Partition) nearer(rack string, offset record.Offset) *ids.Node {
	if cfg := p.m.Config; p.lead != nil && cfg.RackAwareFetch && rack != "" && rack != cfg.Rack {
		if id := p.lead.nearest(rack, offset, p.m.image.Load()); id != ids.NoNode {
			return &id
		}
	}
	return nil
}

// unassigned is the error for a broker that fetches a partition which it has no replica of. It
// probably knows of a reassignment that this leader has yet to learn.
func unassigned(at position) error {
	if at.leaderEpoch == record.NoEpoch {
		return kerr.NotLeaderForPartition
	}
	return kerr.UnknownLeaderEpoch
}

// compare sets the sender's log against this one. They are equal below the sender's offset if it
// returns nil, nil: two logs that hold a batch of the same epoch at the same offset got it, and all
// before it, from the same leader.
func (p *Partition) compare(who reader, at position, bounds log.Bounds) (diverged *controller.EpochEnd, err error) {
	switch start := p.start(bounds); {
	case who.isFollower() && max(at.offset, start) < bounds.Start:
		return nil, kerr.OffsetMovedToTieredStorage
	case at.offset < start:
		return nil, kerr.OffsetOutOfRange
	}
	if at.lastEpoch != record.NoEpoch {
		epochEnd := p.visibleEpochEnd
		if who.isFollower() {
			epochEnd = p.epochEnd
		}
		switch epoch, end := epochEnd(at.lastEpoch); {
		case epoch == record.NoEpoch:
			return nil, kerr.OffsetOutOfRange
		case epoch < at.lastEpoch || end < at.offset:
			return &controller.EpochEnd{Epoch: epoch, End: end}, nil
		}
	}
	if at.offset > bounds.End {
		return nil, kerr.OffsetOutOfRange
	}
	return nil, nil
}

// fetchedBy takes a follower's fetch, which compare has passed, as proof of its log end.
func (p *Partition) fetchedBy(f *follower, run metadata.BrokerEpoch, at position) {
	// A fetch that names no leader epoch may be from any of them, and one from an earlier run of
	// the broker says nothing of what the broker holds now.
	if at.leaderEpoch != p.lead.epoch || run == metadata.NoBrokerEpoch || run < f.brokerEpoch {
		return
	}
	if f.start != at.logStart {
		p.lead.wakeWaiters()
	}
	moved := f.end != at.offset
	f.start, f.end, f.brokerEpoch = at.logStart, at.offset, run
	if !f.inSync {
		now := time.Now()
		if moved {
			f.moved = now
		}
		p.reviewISR(now)
	}
	p.advance()
}

// unwatch takes a fetch entry off the lists that read put it on.
func (p *Partition) unwatch(e *entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.followers.remove(e)
	p.consumers.remove(e)
}

// watchers are the fetch entries that wait on a partition; its mutex guards them. An entry is woken
// once and must be read again to be added again, so an abandoned session costs an append nothing.
type watchers []*entry

func (w watchers) holds(e *entry) bool { return e.slot < len(w) && w[e.slot] == e }

func (w *watchers) add(e *entry) {
	if !w.holds(e) {
		e.slot = len(*w)
		*w = append(*w, e)
	}
}

func (w *watchers) remove(e *entry) {
	if list := *w; list.holds(e) {
		last := len(list) - 1
		list[e.slot], list[last].slot = list[last], e.slot
		list[last] = nil
		*w = list[:last]
	}
}

func (w *watchers) wake() {
	for _, e := range *w {
		e.session.activate(e)
	}
	clear(*w)
	*w = (*w)[:0]
}
