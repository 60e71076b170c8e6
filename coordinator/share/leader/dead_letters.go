package leader

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/cluster/replica/workset"
	"github.com/kserve-broker/kserve/coordinator/share/inflight"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// deadLetterLevel is the share.version from which groups have dead-letter topics (KIP-1191).
	deadLetterLevel = 2
	// maxLetters and maxLetterBytes bound the dead letters that are built and sent together. A single one may be larger.
	maxLetters, maxLetterBytes = 1000, 1 << 20
	// letterFraming is more than the lengths and deltas of an encoded dead letter take.
	letterFraming = 64
	// tierWait is how long a dead letter waits for its record to arrive from the tier, before the attempt counts as failed.
	tierWait = 30 * time.Second
	// warningInterval is the least time between two warnings about a share partition.
	warningInterval = time.Minute
)

// sendDeadLetters reports offsets in the group's dead-letter topic, and then has them archived. While the topic takes no
// writes, it keeps trying. If the topic is not fit to be used, the offsets are archived without a letter, as in Kafka.
func (p *partition) sendDeadLetters(letters []inflight.DeadLetter) {
	retry, started := backoff.New(firstRetry, slowestRetry), time.Now()
	for len(letters) > 0 && p.life.Err() == nil {
		last, err := p.sendSome(letters)
		if errors.As(err, new(unfitTopicError)) {
			p.warn("records are given up without dead letters", err)
			last = letters[len(letters)-1].Last
		} else if err != nil {
			if time.Since(started) > warningInterval {
				p.warn("dead letters cannot be written; they will be tried again", err)
			}
			retry.Sleep(p.life)
			continue
		}
		retry.Reset()
		p.change(func(w *inflight.Window) {
			for ; len(letters) > 0 && letters[0].Last <= last; letters = letters[1:] {
				w.Archive(letters[0].Span)
			}
			if len(letters) > 0 && letters[0].First <= last {
				w.Archive(inflight.Span{First: letters[0].First, Last: last})
				letters[0].First = last + 1
			}
		})
		workset.Signal(p.work)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sendingLetters = false
	workset.Signal(p.work)
}

// warn logs a trouble with dead letters, unless it has just logged one.
func (p *partition) warn(message string, cause error) {
	if time.Since(p.warned) > warningInterval {
		p.warned = time.Now()
		p.m.Logger.Warn(message, "group", p.key.Group, "topic", p.claim.Name().Topic, "partition", p.key.Partition.Index, "cause", cause)
	}
}

// sendSome writes one batch of letters, and returns the last offset that it reports.
func (p *partition) sendSome(letters []inflight.DeadLetter) (last record.Offset, _ error) {
	settings := p.m.Settings(p.key.Group)
	to, err := p.m.letters.destination(p.life, settings.DeadLetterTopic, p.key.Partition.Index)
	if err != nil {
		return 0, err
	}
	offsets := inflight.Span{First: letters[0].First, Last: min(letters[len(letters)-1].Last, letters[0].First+maxLetters-1)}
	var originals map[record.Offset]record.Record
	if settings.DeadLetterCopyRecord {
		originals, offsets.Last, err = p.readOriginals(letters, offsets)
		if err != nil {
			return 0, err
		}
	}
	records, last := p.compose(letters, offsets.Last, originals, to.maxBytes-record.HeaderSize)
	batch, err := p.m.Replicas.Codecs().Build(record.Plain(record.None), records)
	if err != nil {
		return 0, err
	}
	return last, p.m.letters.send(p.life, to, batch)
}

// compose returns the letters up to an offset that fit in a number of bytes, and the offset of the last one. It returns at
// least one. A letter that is too large by itself goes without the copy of its record.
func (p *partition) compose(
	letters []inflight.DeadLetter, upTo record.Offset, originals map[record.Offset]record.Record, room int,
) (records []record.Record, last record.Offset) {
	now := time.Now().UnixMilli()
	for _, letter := range letters {
		for offset := letter.First; offset <= min(letter.Last, upTo); offset++ {
			r := record.Record{Offset: record.Offset(len(records)), Timestamp: now, Headers: p.headersOf(letter, offset)}
			r.Key, r.Value = originals[offset].Key, originals[offset].Value
			size := letterFraming + len(r.Key) + len(r.Value)
			for _, h := range r.Headers {
				size += len(h.Key) + len(h.Value)
			}
			if size > room && len(records) > 0 {
				return records, last
			}
			if size > room {
				r.Key, r.Value = nil, nil
			}
			records, last, room = append(records, r), offset, room-size
		}
	}
	return records, last
}

// headersOf returns Kafka's headers for the dead letter of an offset.
func (p *partition) headersOf(letter inflight.DeadLetter, offset record.Offset) []record.Header {
	reason := "The record reached the limit on deliveries."
	if letter.Rejected {
		reason = "A consumer rejected the record."
	}
	header := func(name, value string) record.Header {
		return record.Header{Key: []byte("__dlq.errors." + name), Value: []byte(value)}
	}
	return []record.Header{
		header("topic", p.claim.Name().Topic),
		header("partition", strconv.Itoa(int(p.key.Partition.Index))),
		header("offset", strconv.FormatInt(int64(offset), 10)),
		header("group", p.key.Group),
		header("delivery.count", strconv.Itoa(int(letter.Deliveries))),
		header("message", reason),
	}
}

// readOriginals returns the keys and values of the letters' records, from the first of some offsets up to the one that it
// returns. Records that have been deleted, compacted away or damaged are missing.
func (p *partition) readOriginals(
	letters []inflight.DeadLetter, offsets inflight.Span,
) (originals map[record.Offset]record.Record, upTo record.Offset, _ error) {
	records, err := p.readForLetters(offsets)
	if errors.Is(err, kerr.OffsetOutOfRange) || errors.Is(err, kerr.CorruptMessage) {
		return nil, offsets.First, nil
	}
	if err != nil {
		return nil, 0, err
	}
	defer records.Release()

	originals, upTo = map[record.Offset]record.Record{}, min(offsets.Last, records.Batches[len(records.Batches)-1].Last)
	var bytes int
	keep := func(r record.Record) bool {
		for len(letters) > 0 && letters[0].Last < r.Offset {
			letters = letters[1:]
		}
		if len(letters) > 0 && letters[0].First <= r.Offset {
			originals[r.Offset] = record.Record{Key: slices.Clone(r.Key), Value: slices.Clone(r.Value)}
			bytes += len(r.Key) + len(r.Value)
		}
		if bytes >= maxLetterBytes {
			upTo = min(upTo, r.Offset)
		}
		return r.Offset < upTo
	}
	err = records.Each(func(b record.Batch) bool {
		if !b.Control() {
			_ = p.m.Replicas.Codecs().Each(b, keep) // What cannot be decoded is reported without a copy.
		}
		return b.LastOffset() < upTo
	})
	return originals, upTo, err
}

// readForLetters reads batches from the first of some offsets on, and waits for them if they are in the tier.
func (p *partition) readForLetters(offsets inflight.Span) (*replica.Records, error) {
	reader := replica.NewReader(noConnection{}, false)
	defer reader.Close()
	for deadline := time.Now().Add(tierWait); ; {
		records, err := reader.Read(p.claim, offsets.First, offsets.Len(), maxLetterBytes)
		if records != nil || err != nil {
			return records, p.handleReadError(err)
		}
		if !reader.Wait(p.life, deadline) {
			return nil, errors.New("the records to copy have not arrived from the tier")
		}
	}
}

// noConnection stands in for a client's connection in a read that the broker makes for itself.
type noConnection struct{}

func (noConnection) Park() bool    { return true }
func (noConnection) Crowded() bool { return false }
func (noConnection) FreeFiles()    {}
func (noConnection) FreeCache()    {}
