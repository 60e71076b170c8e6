package randomwalk

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// producer is an idempotent producer, or with a transactional id a transactional one.
type producer struct {
	transactionalID string
	// newFlow says that it speaks KIP-890's versions.
	newFlow bool

	id    string // a label, or "" until it has one
	epoch int
	next  map[partition]int  // sequence numbers in this epoch
	added map[partition]bool // to the open transaction
	// writing says that it may have records in an open transaction.
	writing bool
	sent    []string // its requests, any of which may turn up again
}

var producerLabel = regexp.MustCompile(`ProducerID=(#pid\d+)`)

// adopt takes on the id in the latest answer, and an epoch.
func (w *walk) adopt(p *producer, epoch int16) {
	p.id, p.epoch, p.next, p.added = w.found(producerLabel), int(epoch), map[partition]int{}, map[partition]bool{}
}

func (w *walk) identity(p *producer) string {
	return fmt.Sprintf("ProducerID=%s ProducerEpoch=%d", mostly(w, p.id, p.id, p.id, "9000000001"), mostly(w, p.epoch, max(0, p.epoch-1), max(0, p.epoch-2), p.epoch+1))
}

// remember notes the latest step as one that may be sent again.
func (w *walk) remember(p *producer) { p.sent = append(p.sent, w.last().Text) }

// repeat sends one of a producer's requests again: a retry, or one that the network has held up.
func (w *walk) repeat(p *producer) {
	if len(p.sent) > 0 {
		w.do("%s", oneOf(w, p.sent[len(p.sent)-1], oneOf(w, p.sent...)))
		p.writing = p.writing || w.last().API() == "Produce"
	}
}

func (w *walk) logMoves(weight int) []move {
	idempotent := new(producer)
	return []move{
		{3 * weight, w.producePlain},
		{5 * weight, func() { w.produceIdempotent(idempotent) }},
		{weight, func() { w.repeat(idempotent) }},
		{6 + 2*weight, w.fetch},
		{2 + weight, w.listOffsets},
		{1 + weight, w.deleteRecords},
		{2, w.describeProducers},
		{1, w.offsetForLeaderEpoch},
	}
}

// records makes up the inside of a batch.
func (w *walk) records() (text string, count int) {
	count = oneOf(w, 1, 1, 2, 3)
	keyed := w.chance(60)
	for range count {
		value := mostly(w, string(rune('a'+w.IntN(26))), "null", `""`, "repeat(z 400)")
		fields := w.maybe(40, fmt.Sprintf("Time=T%+d", w.IntN(20)-5)) + " " + w.maybe(5, "Headers=[{Key=h Value=v}]")
		if keyed {
			fields += " Key=" + oneOf(w, "k", "l")
		}
		if strings.TrimSpace(fields) != "" || value == "null" {
			value = "{" + fields + " Value=" + value + "}"
		}
		text += value + " "
	}
	return text + w.maybe(30, "Codec=gzip", "Codec=snappy", "Codec=lz4", "Codec=zstd") + " " +
		w.rarely("BadCRC=true", "FirstOffset=5", "LastOffsetDelta=7", "MaxTimestamp=T+30", "PartitionLeaderEpoch=3", ""), count
}

// produce writes a batch to each partition. header gives a batch's producer, and took hears of those that were accepted.
func (w *walk) produce(version int16, fields string, to []partition, header func(partition) string, took func(p partition, records int)) {
	counts := map[partition]int{}
	topics := w.byTopic(to, func(p partition) (text string) {
		text, counts[p] = w.records()
		return fmt.Sprintf("{Partition=%d Records=batch(%s %s)}", p.index, text, header(p))
	})
	// Acks=1 is answered before the high watermark has moved.
	w.ask(kmsg.Produce, version, "%s Acks=%d TimeoutMillis=10000 Topics=%s", fields, mostly(w, -1, -1, -1, 2), topics)
	if w.over() {
		return
	}
	answer := w.session.Last.(*kmsg.ProduceResponse)
	for _, p := range to {
		if offset, ok := baseOffset(answer, p); ok {
			p.ends[p.index] = max(p.ends[p.index], offset+int64(counts[p]))
			took(p, counts[p])
		}
	}
}

// baseOffset finds where a batch was written. A request's partitions are all of one topic.
func baseOffset(answer *kmsg.ProduceResponse, p partition) (int64, bool) {
	for _, t := range answer.Topics {
		for _, result := range t.Partitions {
			if int(result.Partition) == p.index {
				return result.BaseOffset, result.ErrorCode == 0
			}
		}
	}
	return 0, false
}

// destinations picks a partition, and at times another of the same topic.
func (w *walk) destinations() []partition {
	p := w.partition()
	if other := (partition{p.topic, w.IntN(p.partitions)}); other != p && w.chance(25) {
		return []partition{p, other}
	}
	return []partition{p}
}

func (w *walk) producePlain() {
	w.produce(w.version(kmsg.Produce), "", w.destinations(), func(partition) string { return "" }, func(partition, int) {})
}

func (w *walk) produceIdempotent(p *producer) {
	switch {
	case p.id == "" || w.odd():
		w.initProducer(p)
	case w.chance(8): // as a client does after a failure
		p.epoch, p.next = p.epoch+1, map[partition]int{}
	default:
		w.produceAs(p, w.version(kmsg.Produce), "", "", w.destinations())
	}
}

func (w *walk) produceAs(p *producer, version int16, fields, options string, to []partition) {
	sequences := map[partition]int{}
	w.produce(version, fields, to, func(at partition) string {
		next := p.next[at]
		sequences[at] = mostly(w, mostly(w, next, 0, max(0, next-1)), next+1, 2147483647, -1)
		return fmt.Sprint(w.identity(p), " FirstSequence=", sequences[at], " ", options)
	}, func(at partition, records int) { p.next[at] = (sequences[at] + records) % (1 << 31) })
	w.remember(p)
}

func (w *walk) initProducer(p *producer) {
	version, fields := w.version(kmsg.InitProducerID), ""
	if p.transactionalID != "" {
		fields = fmt.Sprint("TransactionalID=", p.transactionalID, " TransactionTimeoutMillis=", mostly(w, 600000, 0, 800000, 900001))
	}
	if version >= 3 && p.id != "" && w.chance(60) {
		fields += " " + w.identity(p)
	}
	if w.ask(kmsg.InitProducerID, version, "%s", fields) {
		w.adopt(p, w.session.Last.(*kmsg.InitProducerIDResponse).ProducerEpoch)
		w.remember(p)
	}
}

func (w *walk) describeProducers() {
	w.ask(kmsg.DescribeProducers, 0, "Topics=%s", w.byTopic(w.partitions(), bareIndex))
}
