package metadata

import "slices"

// chunkLen balances the two copies that a change makes, of a chunk and of the list of chunks: 2 KiB and
// 3 KiB in a topic of 100,000 partitions.
const chunkLen = 256

// draftID identifies one draft by its address. A draft copies a topic or a chunk once, marks the copy as its own, and
// then changes it in place. An entry that changes every partition thus copies the topic only once.
type draftID struct{ _ byte }

type chunk struct {
	owner      *draftID
	partitions []*Partition
}

// partitionList is a topic's partitions, in chunks that successive images share.
type partitionList struct {
	chunks []chunk
	len    int32
}

func (l *partitionList) get(i int32) *Partition { return l.chunks[i/chunkLen].partitions[i%chunkLen] }

// set replaces a partition, or appends the next one. The given draft must own the list of chunks.
func (l *partitionList) set(p *Partition, by *draftID) {
	i := p.ID.Index
	if int(i) == len(l.chunks)*chunkLen {
		l.chunks = append(l.chunks, chunk{owner: by})
	}
	c := &l.chunks[i/chunkLen]
	if c.owner != by {
		*c = chunk{by, slices.Clone(c.partitions)}
	}
	if i < l.len {
		c.partitions[i%chunkLen] = p
	} else {
		c.partitions, l.len = append(c.partitions, p), l.len+1
	}
}

// own returns the draft's own copy of a topic, whose partitions it may set.
func (d *Draft) own(t *Topic) *Topic {
	if t.owner == d.owner {
		return t
	}
	mine := *t
	mine.owner, mine.partitions.chunks = d.owner, slices.Clone(t.partitions.chunks)
	d.topics = d.topics.Set(t.ID, &mine)
	return &mine
}
