package randomwalk

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (w *walk) transactionMoves() []move {
	w.noGreatestTime = true // the broker stamps markers
	for _, id := range []string{"$x", "$x2"}[:oneOf(w, 1, 1, 2)] {
		w.producers = append(w.producers, &producer{transactionalID: id, newFlow: w.chance(50)})
	}
	// as has a producer do something, once it has an id.
	as := func(act func(*producer)) func() {
		return func() {
			if p := oneOf(w, w.producers...); p.id == "" {
				w.initProducer(p)
			} else {
				act(p)
			}
		}
	}
	moves := []move{{16, as(w.produceInTransaction)}, {9, as(w.endTransaction)}, {3, as(w.initProducer)}, {4, as(w.repeat)}, {5, as(w.describeTransaction)}}
	if w.group.protocols != 0 {
		moves[0].weight, moves[4].weight = 4, 1
		moves = append(moves, move{14, as(w.commitInTransaction)}, move{5, w.fetchOffsets})
	}
	return moves
}

// flow tells whether a producer's next request is of the newer flow. Now and then it mixes them.
func (w *walk) flow(p *producer) (newer bool) { return p.newFlow != (w.odd() && w.chance(50)) }

func (w *walk) transaction(p *producer) string {
	return fmt.Sprint("TransactionalID=", mostly(w, p.transactionalID, p.transactionalID, "$x", "$x2"), " ", w.identity(p))
}

func (w *walk) produceInTransaction(p *producer) {
	to, version := w.destinations(), w.between(3, 11)
	if w.flow(p) {
		version = w.between(12, 13)
	} else if slices.ContainsFunc(to, func(at partition) bool { return !p.added[at] }) != w.odd() {
		w.addPartitions(p, to)
	}
	p.writing = true
	w.produceAs(p, version, "TransactionID="+p.transactionalID, mostly(w, "Transactional=true", "Transactional=true", ""), to)
}

func (w *walk) addPartitions(p *producer, chosen []partition) {
	version, fields := w.between(0, 3), w.transaction(p)+" Topics="+w.byTopic(chosen, bareIndex)
	if w.odd() { // as brokers ask each other
		version, fields = w.between(4, 5), "Transactions=[{"+fields+" "+w.maybe(50, "VerifyOnly=true")+"}]"
	}
	if w.ask(kmsg.AddPartitionsToTxn, version, "%s", fields) {
		for _, at := range chosen {
			p.added[at] = true
		}
		w.remember(p)
	}
}

func (w *walk) commitInTransaction(p *producer) {
	version := w.between(0, 4)
	if w.flow(p) {
		version = w.between(5, 6)
	} else if !w.odd() {
		w.ask(kmsg.AddOffsetsToTxn, w.version(kmsg.AddOffsetsToTxn), "%s Group=$g", w.transaction(p))
	}
	member := ""
	if version >= 3 && w.chance(60) {
		member = w.committer()
	}
	w.ask(kmsg.TxnOffsetCommit, version, "%s Group=$g %s Topics=%s", w.transaction(p), member, w.offsets())
	w.remember(p)
}

func (w *walk) endTransaction(p *producer) {
	version := w.between(0, 4)
	if w.flow(p) {
		version = 5
	}
	if !w.ask(kmsg.EndTxn, version, "%s Commit=%t", w.transaction(p), w.chance(55)) {
		return
	}
	clear(p.added)
	p.writing = false
	if version == 5 {
		w.adopt(p, w.session.Last.(*kmsg.EndTxnResponse).ProducerEpoch)
	}
	w.remember(p)
}

func (w *walk) describeTransaction(p *producer) {
	// The description names the partition of __consumer_offsets, which depends on the run's names.
	if w.group.protocols == 0 && w.chance(75) {
		w.ask(kmsg.DescribeTransactions, 0, "TransactionalIDs=[%s]", oneOf(w, p.transactionalID, "$x $x2"))
		return
	}
	w.ask(kmsg.ListTransactions, w.version(kmsg.ListTransactions), "ProducerIDFilters=[%s] %s", p.id,
		w.maybe(50, "StateFilters=[Ongoing]", "StateFilters=[Empty CompleteAbort]", "StateFilters=[CompleteCommit Sleepy]"))
}
