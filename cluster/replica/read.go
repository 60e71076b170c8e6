package replica

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

// position is where a fetch stands in one partition, and how much it wants from there.
type position struct {
	isr.Position
	maxBytes int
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
	return result{err: err, highWatermark: isr.UnknownOffset, stable: isr.UnknownOffset, logStart: isr.UnknownOffset}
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
	if err := p.check(at.LeaderEpoch, !who.anyReplica); err != nil {
		return failedRead(err)
	}
	if who.isFollower() && p.lead.Follower(who.replica.ID) == nil {
		return failedRead(unassigned(at))
	}
	bounds := p.log.Bounds()
	if p.mayBeStale(bounds) {
		return failedRead(kerr.NotLeaderForPartition)
	}
	res := result{highWatermark: bounds.HighWatermark, stable: bounds.Stable, logStart: p.tier.PartitionStart(bounds)}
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
		f := p.lead.Follower(who.replica.ID)
		res.err = p.refuseStale(f, at, &res)
		if res.err != nil {
			return res
		}
		p.fetchedBy(f, who.replica.Epoch, at)
		res.highWatermark, limit, parked = p.lead.HighWatermark, bounds.End, &p.followers
		res.pacing = pacingOf(p.cfg.Load().ThrottledLeaders.Has(p.id.Index, p.m.Config.ID), f.InSync || f.Joining)
	} else if nearer := p.nearer(who.rack, at.Offset); nearer != nil {
		res.nearer = nearer
		return res
	}
	parked.add(e)
	if who.committedOnly {
		limit = bounds.Stable
	}
	if at.Offset < bounds.Start {
		return p.readTier(res, e, who, maxBytes, atLeastOne)
	}
	if at.Offset >= limit {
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
	records, err := p.log.Read(at.Offset, limit, maxBytes, atLeastOne)
	if records != nil && who.committedOnly {
		res.aborted, err = p.log.Aborted(at.Offset, records.Next())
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
		res.purge = p.toldPurge(at.Offset) // after the read, so that it covers all that the records lack
	}
	res.unfit = records == nil && maxBytes > 0
	return res
}

// nearer returns a follower in the consumer's rack, if this is the leader and is in another.
func (p *Partition) nearer(rack string, offset record.Offset) *ids.Node {
	if cfg := p.m.Config; p.lead != nil && cfg.RackAwareFetch && rack != "" && rack != cfg.Rack {
		if id := p.lead.PreferredReadReplica(rack, offset, p.m.image.Load()); id != ids.NoNode {
			return &id
		}
	}
	return nil
}

// unassigned is the error for a broker that fetches a partition which it has no replica of. It
// probably knows of a reassignment that this leader has yet to learn.
func unassigned(at position) error {
	if at.LeaderEpoch == record.NoEpoch {
		return kerr.NotLeaderForPartition
	}
	return kerr.UnknownLeaderEpoch
}

// compare returns where the sender's last epoch ends in this log, if the sender's log has diverged from it.
func (p *Partition) compare(who reader, at position, bounds log.Bounds) (*controller.EpochEnd, error) {
	epochEnd := p.visibleEpochEnd
	if who.isFollower() {
		epochEnd = p.epochEnd
	}
	local := isr.LocalLog{Bounds: bounds, PartitionStart: p.tier.PartitionStart(bounds)}
	local.Epoch, local.EpochEnd = epochEnd(at.LastEpoch)
	if diverged, err := isr.CheckPosition(at.Position, who.isFollower(), local); !diverged {
		return nil, err
	}
	return &controller.EpochEnd{Epoch: local.Epoch, End: local.EpochEnd}, nil
}

// fetchedBy does what follows on the leader from a follower's fetch that has not diverged.
func (p *Partition) fetchedBy(f *isr.Follower, sentIn metadata.BrokerEpoch, at position) {
	oldStart, now := f.Start, time.Now()
	if !p.lead.RecordFetch(f, sentIn, at.Position, now) {
		return
	}
	if f.Start != oldStart {
		p.lead.wakeWaiters() // The low watermark may have moved.
	}
	if !f.InSync {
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
