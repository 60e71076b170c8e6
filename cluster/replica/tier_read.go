package replica

import (
	"context"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Wake implements [remote.Waker].
func (e *entry) Wake() { e.session.activate(e) }

// readTier answers a consumer whose offset is no longer on disk. It does not wait for the store: the
// entry is woken when its block has come, and the fetch's other partitions are served meanwhile.
func (p *Partition) readTier(res result, e *entry, who reader, maxBytes int, atLeastOne bool) result {
	reader := p.m.tiers.reader
	if reader == nil {
		return failedRead(errNoStore)
	}
	if maxBytes <= 0 && !atLeastOne {
		res.more = true
		return res
	}
	stored, i := p.m.image.Load().Stored(p.id), p.tier.Find(e.Offset)
	seg := p.tier.At(i)
	records, err := reader.Read(stored, seg, e.Offset, maxBytes, atLeastOne, e)
	switch {
	case err != nil:
		return failedRead(err)
	case records == nil:
		res.loading = true
	case records.Len() == 0:
		res.more, res.unfit = true, true
	default:
		res.records, res.more = records, true
		if who.committedOnly {
			res.aborted = records.Aborted()
		}
		if i+1 < p.tier.Len() && seg.End < p.log.Bounds().Start && seg.NearsEnd(records.Next()) {
			reader.Prepare(stored, p.tier.At(i+1))
		}
	}
	return res
}

// coldPart is the part of a partition that is in the tier alone, at one moment.
type coldPart struct {
	metadata.Tier
	p *Partition
	// start is where the partition starts, and end where the disk takes over.
	start, end record.Offset
}

func (p *Partition) coldPart(bounds log.Bounds) coldPart {
	c := coldPart{p: p, start: p.start(bounds)}
	c.end = max(c.start, bounds.Start)
	if p.tier != nil && bounds.Start <= p.tier.End {
		c.Tier = p.tier.Tier
	}
	return c
}

// search looks a record up by time, or with GreatestTime for the latest.
func (c coldPart) search(ctx context.Context, timestamp int64) (log.Found, bool, error) {
	m := c.p.m
	if c.start == c.end {
		return log.Found{}, false, nil
	} else if m.tiers.reader == nil {
		return log.Found{}, false, errNoStore
	}
	s := remote.Search{Reader: m.tiers.reader, Partition: m.image.Load().Stored(c.p.id), Segments: slices.Collect(c.From(c.start)), From: c.start, To: c.end}
	if timestamp == GreatestTime {
		return s.Latest(ctx)
	}
	return s.FirstAtOrAfter(ctx, timestamp)
}

// reaches reports whether the part may have a record of at least a time.
func (c coldPart) reaches(timestamp int64) bool {
	for seg := range c.From(c.start) {
		if seg.Base < c.end && seg.MaxTime >= timestamp {
			return true
		}
	}
	return false
}

// at describes an offset of the partition, with the leader epoch in force there.
func (c coldPart) at(o record.Offset, l *log.Log) log.Found {
	if i := c.Find(o); i < c.Len() {
		return log.Found{Offset: o, Timestamp: -1, Epoch: c.At(i).EpochAt(o)}
	}
	return log.Found{Offset: o, Timestamp: -1, Epoch: l.EpochAt(o)}
}
