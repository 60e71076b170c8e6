package handlers_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

// holdBack sends requests, each on a connection of its own, over a link that holds them, and waits as a client
// would before it gives up. The result lets them arrive, and returns how many were answered.
func holdBack(c *sim.Cluster, m *sim.Machine, requests ...kmsg.Request) (release func() int) {
	host := fmt.Sprint("slow", time.Now().UnixNano())
	outcomes := make(chan error, len(requests))
	for _, req := range requests {
		client := protocol.NewClient(c.Net.Host(host), m.Addr(), "slow")
		_, err := client.Do(c.T.Context(), &kmsg.ApiVersionsRequest{})
		if err != nil {
			c.T.Fatal(err)
		}
		go func() {
			defer client.Close()
			txnSettle()
			ctx, cancel := context.WithTimeout(c.T.Context(), time.Hour)
			defer cancel()
			_, err := client.Do(ctx, req)
			outcomes <- err
		}()
	}
	c.Net.Cut(host, m.Host)
	time.Sleep(2 * time.Second)
	return func() (answered int) {
		c.Net.Heal(host, m.Host)
		for range requests {
			if <-outcomes == nil {
				answered++
			}
		}
		txnSettle()
		return answered
	}
}

// inOlderFlow runs a test with a producer that has written "a" to the topic t. Broker 1 leads and coordinates.
func inOlderFlow(t *testing.T, test func(*testing.T, *sim.Cluster, *txnClient)) {
	sim.Run(t, noRebalance, func(t *testing.T, c *sim.Cluster) {
		coordinateOn(c, 1, 2)
		c.CreateTopic("t", []int32{1, 2})
		p := newTxnClient(c, olderFlow, "x")
		p.write("a", "t")
		test(t, c, p)
	})
}

// decidedMarker returns a coordinator's request for a marker in the topic t.
func (p *txnClient) decidedMarker(commit bool, decided int64) *kmsg.WriteTxnMarkersRequest {
	m := kmsg.WriteTxnMarkersRequestMarker{
		ProducerID: p.id, ProducerEpoch: p.epoch, Committed: commit,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "t", Partitions: []int32{0}}},
	}
	m.UnknownTags.Set(10_000, binary.BigEndian.AppendUint64(nil, uint64(decided)))
	return &kmsg.WriteTxnMarkersRequest{Version: 2, Markers: []kmsg.WriteTxnMarkersRequestMarker{m}}
}

func TestDelayedEndTxnSparesTheNextTransaction(t *testing.T) {
	inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
		release := holdBack(c, c.Node(1), p.endRequest(4, true))
		p.finish(true)
		p.write("b", "t")
		equal(t, "answers", release(), 0)
		p.finish(false)
		equal(t, "the log", txnLog(t, c.Node(1), "t"), "a commit b abort")
	})
}

func TestDelayedEndTxnAfterTheCoordinatorMovedAwayAndBack(t *testing.T) {
	inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
		moveTo := func(id int32) {
			wantCode(t, "moving", reassign(c.Node(3), moveRequest(1, metadata.TransactionsTopic, []int32{id})), nil)
			time.Sleep(5 * time.Second)
			equal(t, "the coordinator", leaderOf(t, c.Node(3), metadata.TransactionsTopic), id)
		}
		release := holdBack(c, c.Node(1), p.endRequest(4, true))
		moveTo(2)
		p.finish(true)
		p.write("b", "t")
		moveTo(1)
		equal(t, "answers", release(), 0)
		p.finish(false)
		equal(t, "the log", txnLog(t, c.Node(1), "t"), "a commit b abort")
	})
}

func TestDelayedAdditionsBeginNoTransaction(t *testing.T) {
	inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
		release := holdBack(c, c.Node(1),
			&kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g"},
			&kmsg.AddPartitionsToTxnRequest{
				Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch,
				Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "t", Partitions: []int32{0}}},
			})
		p.finish(true)
		equal(t, "answers", release(), 0)
		equal(t, "the state", p.status().State, "CompleteCommit")
	})
}

func TestDelayedOffsetsStayOutOfTheNextTransaction(t *testing.T) {
	inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
		m := c.Node(2)
		c.CreateTopic(metadata.OffsetsTopic, []int32{2, 1}, "cleanup.policy=compact")
		request := func(offset int64) kmsg.Request {
			return &kmsg.TxnOffsetCommitRequest{
				Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g", Generation: -1,
				Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
			}
		}
		commit := func(offset int64) {
			add := &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g"}
			wantCode(t, "adding", sim.Ask[*kmsg.AddOffsetsToTxnResponse](c.Node(1), add).ErrorCode, nil)
			wantCode(t, "committing", sim.Ask[*kmsg.TxnOffsetCommitResponse](m, request(offset)).Topics[0].Partitions[0].ErrorCode, nil)
		}
		release := holdBack(c, m, request(1))
		commit(1)
		p.finish(true)
		commit(2)
		release()
		p.finish(true)
		fetched := sim.Ask[*kmsg.OffsetFetchResponse](m, &kmsg.OffsetFetchRequest{Version: 7, Group: "g"})
		equal(t, "the offset", fetched.Topics[0].Partitions[0].Offset, 2)
	})
}

func TestPoolOfConnectionsIsNotTakenForAbandoned(t *testing.T) {
	inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
		var pool [2]*protocol.Client
		for i := range pool {
			pool[i] = protocol.NewClient(c.Net.Host(sim.ClientHost), c.Node(1).Addr(), "pool")
			defer pool[i].Close()
		}
		ask := func(i int, req kmsg.Request) {
			_, err := pool[i].Do(t.Context(), req)
			if err != nil {
				t.Errorf("connection %d: %v", i, err)
			}
		}
		// The second is opened while the first has been busy for long.
		time.AfterFunc(3*time.Second, func() { ask(1, &kmsg.ApiVersionsRequest{}) })
		ask(0, sim.FetchRequest("t", 1, 5*time.Second))
		for _, i := range []int{1, 0, 1, 0} {
			time.Sleep(5 * time.Second)
			ask(i, p.endRequest(4, true))
		}
		equal(t, "the log", txnLog(t, c.Node(1), "t"), "a commit")
	})
}

func TestDelayedBatchIsADuplicateInTheNextTransaction(t *testing.T) {
	inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
		header := record.BatchHeader{Transactional: true, ProducerID: p.id, ProducerEpoch: p.epoch, BaseSequence: 1}
		req := produceRequest(11, -1, topic{"t", describe(t, c.Node(1), "t").TopicID}, 0, batch(header, "b"))
		req.TransactionID = &p.name
		release := holdBack(c, c.Node(1), req)
		p.write("b", "t")
		p.finish(false)
		p.write("c", "t")
		release()
		p.finish(true)
		equal(t, "the log", txnLog(t, c.Node(1), "t"), "a b abort c commit")
	})
}

func TestDelayedMarkersSpareTheNextTransaction(t *testing.T) {
	inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
		// The two decisions fall into one millisecond.
		wantCode(t, "the first", sim.Ask[*kmsg.EndTxnResponse](c.Node(1), p.endRequest(4, true)).ErrorCode, nil)
		p.write("b", "t")
		p.finish(true)
		equal(t, "the log at first", txnLog(t, c.Node(1), "t"), "a commit b commit")
		batches, err := c.Node(1).Batches("t", 0)
		if err != nil {
			t.Fatal(err)
		}
		first := holdBack(c, c.Node(1), p.decidedMarker(true, batches[1].MaxTimestamp()))
		second := holdBack(c, c.Node(1), p.decidedMarker(true, batches[3].MaxTimestamp()))
		first()
		p.write("c", "t")
		second()
		p.finish(false)
		equal(t, "the log", txnLog(t, c.Node(1), "t"), "a commit b commit commit c abort")
	})
}

func TestTransactionEndsAfterAMarkerFromAClockThatRunsAhead(t *testing.T) {
	inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
		p.finish(false)
		ahead := sim.Ask[*kmsg.WriteTxnMarkersResponse](c.Node(1), p.decidedMarker(false, time.Now().Add(time.Hour).UnixMilli()))
		equal(t, "the marker", kerr.ErrorForCode(ahead.Markers[0].Topics[0].Partitions[0].ErrorCode), nil)
		p.write("b", "t")
		decided := time.Now().UnixMilli()
		p.finish(true)
		p.awaitState("CompleteCommit")
		batches, err := c.Node(1).Batches("t", 0)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "the last marker's time", batches[len(batches)-1].MaxTimestamp(), decided)
		p.write("c", "t")
		p.finish(true)
		equal(t, "the state", p.status().State, "CompleteCommit")
		equal(t, "the records", readCommitted(c, "t"), "b c")
	})
}
