package handlers_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestEndTxnAtEveryVersion(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		eachVersion(c.Node(1), kmsg.EndTxn, func(v int16) {
			name := fmt.Sprint("t", v)
			newTopic(t, c.Node(1), name, 1)
			p := newTxnClient(c, since(v, 5, newerFlow, olderFlow), name)
			wantCode(t, at(v, "committing nothing"), p.end(v, true), kerr.InvalidTxnState)
			for i, commit := range []bool{true, false} {
				p.write("a", name)
				other := *p
				other.epoch++
				wantCode(t, at(v, "another epoch"), other.end(v, commit), since(v, 2, kerr.ProducerFenced, kerr.InvalidProducerEpoch))
				other.id++
				wantCode(t, at(v, "another producer id"), other.end(v, commit), kerr.InvalidProducerIDMapping)

				again := *p
				wantCode(t, at(v, "ending"), p.end(v, commit), nil)
				equal(t, at(v, "the epoch"), p.status().ProducerEpoch, since(v, 5, int16(i+1), 0))
				wantCode(t, at(v, "the opposite"), again.end(v, !commit), kerr.InvalidTxnState)
				wantCode(t, at(v, "a repeat"), again.end(v, commit), nil)
				equal(t, at(v, "the epoch that a repeat learns"), again.epoch, p.epoch)
			}
			equal(t, at(v, "the log"), txnLog(t, c.Node(1), name), "a commit a abort")
		})
	})
}

func TestAbortOfNothingRaisesTheEpochInTheNewerFlow(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		newTopic(t, c.Node(1), "t", 1)
		p := newTxnClient(c, newerFlow, "p")
		wantCode(t, "in the older flow", p.end(4, false), kerr.InvalidTxnState)
		late := *p
		p.finish(false)
		p.finish(false)
		equal(t, "the epoch", p.epoch, 2)
		wantCode(t, "a batch that was on its way", late.send(13, "t", "x"), kerr.InvalidProducerEpoch)
	})
}

func TestDelayedEndTxnCannotEndTheNextTransactionInTheNewerFlow(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		newTopic(t, c.Node(1), "t", 1)
		p := newTxnClient(c, newerFlow, "p")
		p.write("a", "t")
		delayed := *p
		p.finish(true)
		p.write("b", "t")
		wantCode(t, "the delayed request", delayed.end(5, true), kerr.ProducerFenced)
		equal(t, "the log", txnLog(t, c.Node(1), "t"), "a commit b")
	})
}

func TestEndTxnWhileMarkersAreBeingWritten(t *testing.T) {
	inBothFlows(t, threeBrokers, func(t *testing.T, c *sim.Cluster, flow txnFlow) {
		coordinateOn(c, 1)
		c.CreateTopic("t", []int32{2})
		p := newTxnClient(c, flow, "p")
		p.write("a", "t")
		c.Cut(1, 2)
		again := *p
		p.finish(true)
		equal(t, "the state", p.status().State, "PrepareCommit")
		wantCode(t, "a repeat", again.end(flow.end, true), kerr.ConcurrentTransactions)
		wantCode(t, "the opposite", again.end(flow.end, false), kerr.InvalidTxnState)
		if flow == newerFlow {
			wantCode(t, "aborting the next transaction", p.end(5, false), kerr.ConcurrentTransactions)
		}
		wantCode(t, "InitProducerId", p.init(5), kerr.ConcurrentTransactions)
		time.Sleep(2 * txnTimeout) // a decided transaction does not time out
		c.Heal()
		p.awaitState("CompleteCommit")
		equal(t, "the records", readCommitted(c, "t"), "a")
	})
}

func TestTransactionTimesOut(t *testing.T) {
	inBothFlows(t, oneBroker, func(t *testing.T, c *sim.Cluster, flow txnFlow) {
		m := c.Node(1)
		newTopic(t, m, "t", 1)
		newTopic(t, m, "u", 1)
		p := newTxnClient(c, flow, "p")
		p.write("a", "t")
		p.finish(true) // whose timer must not end the next
		deadline := time.Now().Add(txnTimeout)
		p.write("b", "t")
		time.Sleep(txnTimeout / 2)
		p.write("c", "u")
		m.Kill() // neither a further partition nor a restart moves the deadline
		m.Start()
		time.Sleep(time.Until(deadline) - time.Millisecond)
		equal(t, "the state just before", p.status().State, "Ongoing")
		time.Sleep(2 * time.Millisecond)
		equal(t, "the log just after", txnLog(t, m, "t"), "a commit b abort")

		wantCode(t, "writing", p.send(flow.produce, "t", "x"), kerr.InvalidProducerEpoch)
		wantCode(t, "committing", p.end(flow.end, true), since(flow.end, 5, kerr.InvalidTxnState, kerr.ProducerFenced))
		wantCode(t, "recovering", p.init(5), nil)
		p.write("d", "t")
		p.finish(true)
		equal(t, "the records", readCommitted(c, "t"), "a d")
	})
}

// nearLastEpoch starts a producer whose transactional id has one epoch left to give.
func nearLastEpoch(t *testing.T, c *sim.Cluster, flow txnFlow) *txnClient {
	t.Helper()
	coordinateOn(c, 1)
	p, m := newTxnClient(c, flow, "p"), c.Node(1)
	value := kmsg.NewTxnMetadataValue()
	value.Version, value.ProducerID, value.ProducerEpoch, value.LastUpdateTimestamp = 1, p.id, math.MaxInt16-2, time.Now().UnixMilli()
	forged, err := record.NewCodecs().Build(plain, []record.Record{{Key: (&kmsg.TxnMetadataKey{TransactionalID: p.name}).AppendTo(nil), Value: value.AppendTo(nil)}})
	if err != nil {
		t.Fatal(err)
	}
	binary.BigEndian.PutUint64(forged, 1)      // its offset
	binary.BigEndian.PutUint32(forged[12:], 0) // its leader epoch
	segments, _ := m.Segments(metadata.TransactionsTopic, 0)
	m.Kill()
	stored, err := vfs.ReadFile(m.Disk, segments[0])
	if err == nil {
		err = vfs.WriteAtomic(m.Disk, segments[0], append(stored, forged...))
	}
	if err != nil {
		t.Fatal(err)
	}
	m.Start()
	p = newTxnClient(c, flow, p.name)
	equal(t, "the last epoch", p.epoch, math.MaxInt16-1)
	return p
}

func TestNewProducerIDWhenTheEpochsRunOut(t *testing.T) {
	for name, move := range map[string]func(*txnClient) int16{
		"by EndTxn": func(p *txnClient) int16 { return p.end(5, false) },
		"by InitProducerId": func(p *txnClient) int16 {
			p.awaitInit()
			return 0
		},
		"by a timeout": func(p *txnClient) int16 {
			time.Sleep(txnTimeout + time.Second)
			return p.init(5)
		},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
				newTopic(t, c.Node(1), "t", 1)
				p := nearLastEpoch(t, c, newerFlow)
				p.write("a", "t")
				old, again := *p, *p
				wantCode(t, "moving on", move(p), nil)
				if p.id == old.id || p.epoch != 0 {
					t.Fatalf("producer %d became %d with epoch %d, want a new id with epoch 0", old.id, p.id, p.epoch)
				}
				wantCode(t, "a repeat", move(&again), nil)
				equal(t, "what the repeat learns", []int64{again.id, int64(again.epoch)}, []int64{p.id, 0})
				wantCode(t, "a late batch", old.send(13, "t", "x"), kerr.InvalidProducerEpoch)
				p.write("b", "t")
				p.finish(true)
				equal(t, "the log", txnLog(t, c.Node(1), "t"), "a abort b commit")
			})
		})
	}
}
