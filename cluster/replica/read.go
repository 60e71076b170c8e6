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

// reader describes the sender of a fetch.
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

// readResult is one partition's answer to a fetch.
type readResult struct {
	err                             error
	highWatermark, stable, logStart record.Offset
	// diverged is set if the sender's log has diverged from this one, and says where the sender's last epoch ends here.
	diverged *controller.EpochEnd
	// gapEnd is set for a follower that has diverged. See gapTag.
	gapEnd  record.Offset
	records protocol.Region
	// aborted lists the aborted transactions among the records, if the reader asks.
	aborted []log.AbortedTxn
	// purge is set if a follower must hear of it before it takes the records.
	purge *log.Purge
	// more says that there are further records, which did not fit.
	more bool
	// loading says that the records are on their way from the tier.
	loading bool
	// firstTooLarge says that there was some room, but not enough for the first batch.
	firstTooLarge bool
	// outOfFiles says that the records were left out because other answers keep too many files open.
	outOfFiles bool
	// preferredReplica is a replica that the consumer should read from instead, if set.
	preferredReplica *ids.Node
	// throttling says whether the records count against the leader's throttle. If that holds them back,
	// heldUntil is when to look again.
	throttling throttling
	heldUntil  time.Time
}

func failedRead(err error) readResult {
	return readResult{err: err, highWatermark: isr.UnknownOffset, stable: isr.UnknownOffset, logStart: isr.UnknownOffset}
}

// read answers one entry of a fetch with at most maxBytes, or with one batch of any size if
// atLeastOne is set. It also registers the entry to be woken when the answer changes.
func (p *Partition) read(e *entry, who reader, maxBytes int, atLeastOne bool) readResult {
	res, l := p.readUnchecked(e, who, maxBytes, atLeastOne)
	records, fromDisk := res.records.(*log.Range)
	if !fromDisk {
		return res
	}
	if !records.Pin(atLeastOne) {
		records.Release()
		res.records, res.aborted, res.purge = nil, nil, nil
		res.more, res.outOfFiles = true, true
		return res
	}
	next := records.Next()
	if err := p.checkRecords(l, records); err != nil {
		return failedRead(err)
	}
	res.more = res.more || records.Next() < next
	return res
}

func (p *Partition) readUnchecked(e *entry, who reader, maxBytes int, atLeastOne bool) (readResult, *log.Log) {
	p.mu.Lock()
	defer p.mu.Unlock()
	res := p.readOnce(e, who, maxBytes, atLeastOne)
	if p.tier != nil && errors.Is(res.err, kerr.OffsetOutOfRange) {
		res = p.readOnce(e, who, maxBytes, atLeastOne) // The segment may have left the disk for the tier during the read.
	}
	return res, p.log
}

func (p *Partition) readOnce(e *entry, who reader, maxBytes int, atLeastOne bool) readResult {
	at := e.position
	if err := p.checkRole(at.LeaderEpoch, !who.anyReplica); err != nil {
		return failedRead(err)
	}
	if who.isFollower() && p.lead.Follower(who.replica.ID) == nil {
		return failedRead(unassigned(at))
	}
	bounds := p.log.Bounds()
	if p.mayBeStale(bounds) {
		return failedRead(kerr.NotLeaderForPartition)
	}
	res := readResult{highWatermark: bounds.HighWatermark, stable: bounds.Stable, logStart: p.tier.PartitionStart(bounds)}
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
		return res // A follower needs to know where the log starts.
	}

	limit, parked := bounds.HighWatermark, &p.consumers
	if who.isFollower() {
		f := p.lead.Follower(who.replica.ID)
		res.err = p.refuseStale(f, at, &res)
		if res.err != nil {
			return res
		}
		p.recordFetch(f, who.replica.Epoch, at)
		res.highWatermark, limit, parked = p.lead.HighWatermark, bounds.End, &p.followers
		res.throttling = throttlingOf(p.cfg.Load().ThrottledLeaders.Has(p.id.Index, p.m.Config.ID), f.InSync || f.Joining)
	} else if id := p.preferredReplica(who.rack, at.Offset); id != nil {
		res.preferredReplica = id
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
	if res.throttling == held {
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
	if p.handleLogError(err) != nil {
		return failedRead(err)
	}
	res.more = records == nil || records.Next() < limit
	if records != nil {
		res.records = records
	}
	if records != nil && who.isFollower() {
		res.purge = p.purgeFor(at.Offset) // Asked after the read, the purge covers all that the records lack.
	}
	res.firstTooLarge = records == nil && maxBytes > 0
	return res
}

// preferredReplica returns a follower in the consumer's rack, if this is the leader and is in another.
func (p *Partition) preferredReplica(rack string, offset record.Offset) *ids.Node {
	if cfg := p.m.Config; p.lead != nil && cfg.RackAwareFetch && rack != "" && rack != cfg.Rack {
		if id := p.lead.PreferredReadReplica(rack, offset, p.m.image.Load()); id != ids.NoNode {
			return &id
		}
	}
	return nil
}

// unassigned returns the error for a broker that fetches a partition of which it has no replica. That broker probably
// knows of a reassignment that this leader has yet to learn.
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

// recordFetch updates the follower's position, the ISR and the high watermark after a fetch that has not diverged.
func (p *Partition) recordFetch(f *isr.Follower, sentIn metadata.BrokerEpoch, at position) {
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
	p.advanceHighWatermark()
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
