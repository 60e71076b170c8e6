package state

import (
	"slices"
	"time"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// The most that a batch's encoding adds to a record's bytes, and to each header's.
const recordOverhead, headerOverhead = 32, 10

// assignPartitions returns each partition's records, with their offsets and timestamps filled in.
func (t *Topic) assignPartitions(now time.Time) ([][]Record, error) {
	partitions, keyless := make([][]Record, t.Partitions), 0
	for _, e := range t.Records {
		switch {
		case e.Partition >= t.Partitions:
			return nil, e.Origin.Errorf("topic %s has no partition %d: give 0 to %d, or more partitions",
				t.Name, e.Partition, t.Partitions-1)
		case e.Partition != Unset:
		case e.Key != nil:
			e.Partition = admin.PartitionOfKey(e.Key, t.Partitions)
		default:
			e.Partition = keyless % t.Partitions
			keyless++
		}
		if e.Timestamp == Unset {
			e.Timestamp = now.UnixMilli()
		}
		e.Offset = record.Offset(len(partitions[e.Partition]))
		partitions[e.Partition] = append(partitions[e.Partition], e)
	}
	return partitions, nil
}

// Batches returns each partition's records in as few batches as the topic's settings allow. If a leader would refuse a
// record, the error names it. Each batch has the base offset that it will get in an empty log.
func (t *Topic) Batches(codecs *record.Codecs, cfg *config.Topic, now time.Time) ([][]record.Batch, error) {
	partitions, err := t.assignPartitions(now)
	if err != nil {
		return nil, err
	}
	rules := log.RulesFor(cfg, now)
	rules.MaxBytes = int(min(int64(rules.MaxBytes), cfg.SegmentBytes))
	room := rules.MaxBytes - record.HeaderSize
	if rules.Recompress {
		room /= 2 // A codec can make data longer.
	}
	batches := make([][]record.Batch, len(partitions))
	for i, given := range partitions {
		for len(given) > 0 {
			n := countFitting(given, room)
			b, err := t.batch(codecs, rules, given[:n])
			if err != nil {
				return nil, err
			}
			batches[i], given = append(batches[i], b), given[n:]
		}
	}
	return batches, nil
}

// countFitting returns how many of the first records are sure to fit in room bytes. It returns at least 1.
func countFitting(given []Record, room int) int {
	for i, e := range given {
		room -= recordOverhead + len(e.Key) + len(e.Value)
		for _, h := range e.Headers {
			room -= headerOverhead + len(h.Key) + len(h.Value)
		}
		if room < 0 {
			return max(i, 1)
		}
	}
	return len(given)
}

func (t *Topic) batch(codecs *record.Codecs, rules record.Rules, given []Record) (record.Batch, error) {
	records := make([]record.Record, len(given))
	for i, e := range given {
		switch ahead := e.Timestamp - rules.Now; {
		case rules.RequireKeys && e.Key == nil:
			return nil, e.Origin.Errorf("topic %s is compacted, so the record needs a key", t.Name)
		case rules.LogAppendTime:
		case ahead > rules.AfterMaxMs:
			return nil, e.Origin.Errorf("the timestamp is further ahead than topic %s allows: "+
				"write it in milliseconds, not in a finer unit, "+
				"or raise message.timestamp.after.max.ms", t.Name)
		case -ahead > rules.BeforeMaxMs:
			return nil, e.Origin.Errorf("the timestamp is older than topic %s allows: raise it, or message.timestamp.before.max.ms", t.Name)
		}
		records[i] = e.Record
		records[i].Offset -= given[0].Offset
	}
	b, err := codecs.Build(record.Plain(record.None), records)
	if err == nil && len(b) > rules.MaxBytes {
		return nil, given[0].Origin.Errorf("the record takes %d bytes, but topic %s allows %d: "+
			"shorten it, or raise the topic's max.message.bytes",
			len(b), t.Name, rules.MaxBytes)
	}
	if err == nil {
		_, err = codecs.Check(slices.Clone(b), rules)
	}
	if err != nil {
		return nil, given[0].Origin.Errorf("topic %s would refuse the records from here on: %w", t.Name, err)
	}
	b.SetBaseOffset(given[0].Offset)
	return b, nil
}
