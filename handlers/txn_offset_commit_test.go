package handlers_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

// offsetTxn is a transactional producer that commits offsets for a member.
type offsetTxn struct {
	*testMember
	name       string
	producerID int64
	epoch      int16
}

// transaction starts a producer. The cluster must have one broker.
func (m *testMember) transaction(name string) *offsetTxn {
	sim.Ask[*kmsg.FindCoordinatorResponse](m.m, &kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: name, CoordinatorType: 1})
	resp := sim.Ask[*kmsg.InitProducerIDResponse](m.m, &kmsg.InitProducerIDRequest{TransactionalID: &name, TransactionTimeoutMillis: 600_000})
	wantCode(m.t, "starting "+name, resp.ErrorCode, nil)
	return &offsetTxn{m, name, resp.ProducerID, resp.ProducerEpoch}
}

func (x *offsetTxn) addGroup() {
	req := &kmsg.AddOffsetsToTxnRequest{TransactionalID: x.name, ProducerID: x.producerID, ProducerEpoch: x.epoch, Group: x.id}
	wantCode(x.t, "adding the group", sim.Ask[*kmsg.AddOffsetsToTxnResponse](x.m, req).ErrorCode, nil)
}

func (x *offsetTxn) offer(version int16, to topic, offset int64) int16 {
	return sim.Ask[*kmsg.TxnOffsetCommitResponse](x.m, &kmsg.TxnOffsetCommitRequest{
		Version: version, TransactionalID: x.name, ProducerID: x.producerID, ProducerEpoch: x.epoch,
		Group: x.id, MemberID: x.memberID, InstanceID: x.instance, Generation: x.generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: to.name, TopicID: to.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}}},
	}).Topics[0].Partitions[0].ErrorCode
}

// pend leaves an offset undecided.
func (x *offsetTxn) pend(offset int64) *offsetTxn {
	x.t.Helper()
	x.addGroup()
	wantCode(x.t, "committing in "+x.name, x.offer(3, x.topic, offset), nil)
	return x
}

// end ends the transaction, and lets its markers arrive.
func (x *offsetTxn) end(version int16, commit bool) {
	x.t.Helper()
	req := &kmsg.EndTxnRequest{Version: version, TransactionalID: x.name, ProducerID: x.producerID, ProducerEpoch: x.epoch, Commit: commit}
	wantCode(x.t, "ending "+x.name, sim.Ask[*kmsg.EndTxnResponse](x.m, req).ErrorCode, nil)
	time.Sleep(100 * time.Millisecond)
}

func offsetTxnLayout(settings ...string) sim.Layout {
	return groupLayout(oneBroker, append(settings, "transaction.state.log.num.partitions=1")...)
}

func TestTxnOffsetCommitAtEveryVersion(t *testing.T) {
	runGroup(t, offsetTxnLayout(), func(t *testing.T, base *testGroup) {
		eachVersion(base.m, kmsg.TxnOffsetCommit, func(v int16) {
			g := base.named("v%d", v)
			x := g.outsider().transaction(g.id)
			if v < 5 {
				wantCode(t, at(v, "outside the transaction"), x.offer(v, g.topic, 1), since(v, 4, kerr.TransactionAbortable, kerr.InvalidTxnState))
				x.addGroup()
			}
			x.generation = 1
			if v >= 3 {
				wantCode(t, at(v, "a member of no group"), x.offer(v, g.topic, 1), since(v, 6, kerr.GroupIDNotFound, kerr.IllegalGeneration))
			}
			x.generation = -1
			wantCode(t, at(v, "an unknown topic"), x.offer(v, unknownTopic, 1), since(v, 6, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition))
			wantCode(t, at(v, "committing"), x.offer(v, g.topic, 7), nil)
			equal(t, at(v, "undecided"), g.fetch(7, false, g.topic, 0), []string{"t/0=-1"})
			equal(t, at(v, "undecided, if it must be stable"), g.fetch(7, true, g.topic, 0, 1), []string{"t/0=-1 UNSTABLE_OFFSET_COMMIT", "t/1=-1"})
			x.end(since[int16](v, 5, 5, 3), true)
			equal(t, at(v, "decided"), g.fetch(7, true, g.topic, 0), []string{"t/0=7"})

			g.outsider().transaction(g.id)
			wantCode(t, at(v, "a fenced producer"), x.offer(v, g.topic, 8), kerr.InvalidProducerEpoch)
		})
	})
}
