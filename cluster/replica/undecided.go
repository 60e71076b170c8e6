package replica

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Undecided is a transaction that had no marker in a partition when its leader looked. Equal values
// are the same transaction under the same leadership.
type Undecided struct {
	ProducerID    int64
	ProducerEpoch int16
	Start         record.Offset
	// CoordinatorEpoch is that of the producer's last marker, or -1.
	CoordinatorEpoch int32

	p    *Partition
	lead *leadership
}

// Undecided lists the open transactions, if this replica leads.
func (p *Partition) Undecided() (all []Undecided) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lead == nil {
		return nil
	}
	for _, producer := range p.log.OpenTransactions() {
		all = append(all, p.undecided(producer))
	}
	return all
}

func (p *Partition) undecided(producer log.Producer) Undecided {
	return Undecided{producer.ID, producer.Epoch, producer.TransactionStart, producer.CoordinatorEpoch, p, p.lead}
}

// doubtTransactions has the open transactions of a new leader checked with their coordinators. Its log may lack markers
// that an earlier leader had appended.
func (p *Partition) doubtTransactions() {
	for _, producer := range p.log.OpenTransactions() {
		p.lead.unverified = append(p.lead.unverified, producer.TransactionStart)
	}
	if len(p.lead.unverified) > 0 {
		p.m.Verifier.Doubt(p)
	}
}

// mayLackMarker reports whether a transaction that has ended may still be open below the leader's high watermark. Below
// format 2 nothing would ever settle that question, so there it reports false.
func (p *Partition) mayLackMarker() bool {
	if p.lead == nil || len(p.lead.unverified) == 0 || p.m.Image().Format() < metadata.Format2 {
		return false
	}
	unverified := func(producer log.Producer) bool { return slices.Contains(p.lead.unverified, producer.TransactionStart) }
	return p.lead.HighWatermark < p.lead.resolved || slices.ContainsFunc(p.log.OpenTransactions(), unverified)
}

// MarkVerified notes that a coordinator has the transaction under way.
func (u Undecided) MarkVerified() {
	u.p.mu.Lock()
	defer u.p.mu.Unlock()
	u.lead.unverified = slices.DeleteFunc(u.lead.unverified, func(start record.Offset) bool { return start == u.Start })
}

// checkEarlierEnded rejects a batch or marker that belongs to a later transaction than the one that is open. The log
// would take the two for one, and give them one outcome. Below format 2 nothing else would end the earlier transaction,
// so there the batch or marker is accepted.
func (p *Partition) checkEarlierEnded(producer log.Producer, epoch int16) error {
	if !producer.Open || epoch <= producer.Epoch || p.m.Image().Format() < metadata.Format2 {
		return nil
	}
	p.m.Verifier.Doubt(p)
	return errcode.New(kerr.ConcurrentTransactions, "An earlier transaction of producer %d has yet to end on %s.", producer.ID, p.logID)
}

// Partition names where the transaction is open.
func (u Undecided) Partition() TopicPartition { return TopicPartition{u.p.logID.Topic, u.p.id.Index} }

// LedIn reports whether an image has the leader epoch in which the transaction was seen as the current one.
func (u Undecided) LedIn(image *metadata.Image) bool {
	state := image.Partition(u.p.id)
	return state != nil && state.LeaderEpoch == u.lead.Epoch
}

// Open reports whether the transaction still has no marker, and the replica still leads in the same epoch.
func (u Undecided) Open() bool {
	u.p.mu.Lock()
	defer u.p.mu.Unlock()
	_, open := u.producer()
	return open
}

// producer is Open for a caller that holds the partition's lock.
func (u Undecided) producer() (_ log.Producer, open bool) {
	if u.p.lead != u.lead {
		return log.Producer{}, false
	}
	producer, _ := u.p.log.Producer(u.ProducerID)
	return producer, producer.Open && u.p.undecided(producer) == u
}

// Times tells the transaction from others of the same producer epoch, in Unix milliseconds. The producer's earlier
// transactions on this partition had all been decided by the time marked. written is the time of this transaction's
// last record.
func (u Undecided) Times() (marked, written int64) {
	u.p.mu.Lock()
	producer, open := u.producer()
	l := u.p.log
	u.p.mu.Unlock()
	if !open {
		return 0, 0
	}
	written = producer.LastTimestamp
	if producer.LastMarker < 0 { // If there was a marker, the log has forgotten the producer since.
		return min(time.Now().UnixMilli(), written) - u.p.m.Config.Cleanup.ProducerExpiration.Milliseconds(), written
	}
	return cmp.Or(markerTime(l, producer.LastMarker), written-1), written
}

// markerTime returns the time of the marker at an offset, or 0 if there is none. It reads only the batch's header, so
// that damage elsewhere in the marker does not let a delayed repeat of it pass for a new decision.
func markerTime(l *log.Log, at record.Offset) int64 {
	records, err := l.Read(at, at+1, record.HeaderSize, true)
	if err != nil || records == nil {
		return 0
	}
	defer records.Release()
	header := make(record.Batch, record.HeaderSize)
	_, err = records.ReadAt(header, 0)
	if err != nil || header.BaseOffset() != at {
		return 0
	}
	return header.MaxTimestamp()
}

// readMarker returns the marker at an offset and its time. The time is 0 if no marker can be read there.
func readMarker(l *log.Log, at record.Offset) (marker record.Marker, timestamp int64) {
	records, err := l.Read(at, at+1, record.HeaderSize, true)
	if err != nil || records == nil {
		return marker, 0
	}
	defer records.Release()
	_ = records.Batches(func(b record.Batch) { // After an error, the time is still 0.
		if found, ok := b.Marker(); ok && b.BaseOffset() == at {
			marker, timestamp = found, b.MaxTimestamp()
		}
	})
	return marker, timestamp
}
