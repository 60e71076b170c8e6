package handlers_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

// holdBack sends requests, each on a connection of its own, over a link that holds them. The client closes those
// connections at once. The result lets the requests arrive, and then the ends of their connections.
func holdBack(c *sim.Cluster, m *sim.Machine, requests ...kmsg.Request) (release func()) {
	host := fmt.Sprint("slow", time.Now().UnixNano())
	var clients []*protocol.Client
	for range requests {
		client := protocol.NewClient(c.Net.Host(host), m.Addr(), "slow")
		_, err := client.Do(c.T.Context(), &kmsg.ApiVersionsRequest{})
		if err != nil {
			c.T.Fatal(err)
		}
		clients = append(clients, client)
	}
	c.Net.Cut(host, m.Host)
	for i, req := range requests {
		ctx, cancel := context.WithTimeout(c.T.Context(), time.Millisecond)
		_, err := clients[i].Do(ctx, req)
		cancel()
		equal(c.T, "whether the client has given up", err != nil, true)
	}
	return func() {
		c.Net.Heal(host, m.Host)
		time.Sleep(2 * time.Second)
	}
}

// keptConnection returns a connection that is open already, and stays so until the test ends.
func keptConnection(c *sim.Cluster, m *sim.Machine) *protocol.Client {
	client := protocol.NewClient(c.Net.Host(sim.ClientHost), m.Addr(), "kept")
	c.T.Cleanup(client.Close)
	_, err := client.Do(c.T.Context(), &kmsg.ApiVersionsRequest{})
	if err != nil {
		c.T.Fatal(err)
	}
	txnSettle()
	return client
}

// moveCoordinator makes one broker the only replica of a coordinators' topic.
func moveCoordinator(c *sim.Cluster, name string, to int32) {
	wantCode(c.T, "moving", reassign(c.Node(3), moveRequest(1, name, []int32{to})), nil)
	time.Sleep(5 * time.Second)
	equal(c.T, "the coordinator", leaderOf(c.T, c.Node(3), name), to)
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
		release()
		p.finish(false)
		equal(t, "the log", txnLog(t, c.Node(1), "t"), "a commit b abort")
	})
}

func TestDelayedEndTxnAfterTheCoordinatorMovedAwayAndBack(t *testing.T) {
	inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
		first := holdBack(c, c.Node(1), p.endRequest(4, true))
		second := holdBack(c, c.Node(1), p.endRequest(4, true))
		moveCoordinator(c, metadata.TransactionsTopic, 2)
		p.finish(true)
		p.write("b", "t")
		moveCoordinator(c, metadata.TransactionsTopic, 1)
		first()
		second()
		p.finish(false)
		equal(t, "the log", txnLog(t, c.Node(1), "t"), "a commit b abort")
	})
}

// KafkaJS repeats no EndTxn, so its first must succeed.
func TestEndTxnOnAnIdleConnectionAfterTheCoordinatorMoved(t *testing.T) {
	for name, moves := range map[string][]int32{"to another broker": {2}, "away and back": {2, 1}} {
		t.Run(name, func(t *testing.T) {
			inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
				idle := keptConnection(c, c.Node(ids.Node(moves[len(moves)-1])))
				for _, to := range moves {
					moveCoordinator(c, metadata.TransactionsTopic, to)
				}
				p.commitOn(idle)
				equal(t, "the log", txnLog(t, c.Node(1), "t"), "a commit")
			})
		})
	}
}

func (p *txnClient) commitOn(client *protocol.Client) {
	resp, err := client.Do(p.c.T.Context(), p.endRequest(4, true))
	if err != nil {
		p.c.T.Fatal(err)
	}
	wantCode(p.c.T, "committing", resp.(*kmsg.EndTxnResponse).ErrorCode, nil)
	txnSettle()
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
		release()
		equal(t, "the state", p.status().State, "CompleteCommit")
	})
}

func (p *txnClient) offsetRequest(offset int64) kmsg.Request {
	return &kmsg.TxnOffsetCommitRequest{
		Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g", Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}
}

// sendOffset puts an offset of the group g, whose coordinator is given, into the transaction.
func (p *txnClient) sendOffset(m *sim.Machine, offset int64) {
	add := &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g"}
	wantCode(p.c.T, "adding", sim.Ask[*kmsg.AddOffsetsToTxnResponse](p.coordinator(), add).ErrorCode, nil)
	wantCode(p.c.T, "committing", sim.Ask[*kmsg.TxnOffsetCommitResponse](m, p.offsetRequest(offset)).Topics[0].Partitions[0].ErrorCode, nil)
}

func TestDelayedOffsetsStayOutOfTheNextTransaction(t *testing.T) {
	for name, retryAt := range map[string]ids.Node{"retried at the same broker": 2, "retried while the group was elsewhere": 1} {
		t.Run(name, func(t *testing.T) {
			inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
				m := c.Node(2)
				c.CreateTopic(metadata.OffsetsTopic, []int32{2}, "cleanup.policy=compact")
				release := holdBack(c, m, p.offsetRequest(1))
				moveCoordinator(c, metadata.OffsetsTopic, int32(retryAt))
				p.sendOffset(c.Node(retryAt), 1)
				p.finish(true)
				p.sendOffset(c.Node(retryAt), 2)
				moveCoordinator(c, metadata.OffsetsTopic, 2)
				release()
				p.finish(true)
				fetched := sim.Ask[*kmsg.OffsetFetchResponse](m, &kmsg.OffsetFetchRequest{Version: 7, Group: "g"})
				equal(t, "the offset", fetched.Topics[0].Partitions[0].Offset, 2)
			})
		})
	}
}

// librdkafka sends offsets on a broker's ordinary connection, and the rest on one that it opens for the coordinator.
func TestOffsetsMayKeepAnOlderConnection(t *testing.T) {
	inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
		c.CreateTopic(metadata.OffsetsTopic, []int32{1}, "cleanup.policy=compact")
		ordinary := keptConnection(c, c.Node(1))
		add := &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g"}
		wantCode(t, "adding", sim.Ask[*kmsg.AddOffsetsToTxnResponse](c.Node(1), add).ErrorCode, nil)
		began := time.Now()
		resp, err := ordinary.Do(t.Context(), p.offsetRequest(1))
		equal(t, "whether the request is held", time.Since(began) > time.Second, false)
		if err != nil {
			t.Fatal(err)
		}
		wantCode(t, "committing", resp.(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode, nil)
	})
}

func TestClientMayGoBackToAnOlderConnection(t *testing.T) {
	inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
		older := keptConnection(c, c.Node(1))
		p.write("b", "t")
		p.commitOn(older)
		equal(t, "the log", txnLog(t, c.Node(1), "t"), "a b commit")
	})
}

// KafkaJS takes a batch's sequence back when it gives the batch up, although that may have been stored.
func TestSequenceOfAnAbortedTransactionIsNotAcknowledged(t *testing.T) {
	inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
		clear(p.sequences)
		wantCode(t, "a retry within the transaction", p.send(olderFlow.produce, "t", "a"), nil)
		p.finish(false)
		clear(p.sequences)
		equal(t, "adding", p.add(3, false, "t", 0), []*kerr.Error{nil})
		wantCode(t, "the next one's batch", p.send(olderFlow.produce, "t", "b"), kerr.OutOfOrderSequenceNumber)
		equal(t, "the log", txnLog(t, c.Node(1), "t"), "a abort")
	})
}

func TestDelayedBatchStaysOutOfTheNextTransaction(t *testing.T) {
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

// sendAndGiveUp sends requests on one connection, over a link that holds them for 30 seconds and until release.
// The connection stays open, as that of KafkaJS does.
func sendAndGiveUp(c *sim.Cluster, m *sim.Machine, requests ...kmsg.Request) (release func()) {
	socket, err := c.Net.Host("slow").Dial(c.T.Context(), m.Addr())
	if err != nil {
		c.T.Fatal(err)
	}
	c.T.Cleanup(func() { socket.Close() })
	txnSettle()
	c.Net.Cut("slow", m.Host)
	for i, req := range requests {
		_, err := socket.Write(new(kmsg.RequestFormatter).AppendRequest(nil, req, int32(i)))
		if err != nil {
			c.T.Fatal(err)
		}
	}
	time.Sleep(30 * time.Second)
	return func() {
		c.Net.Heal("slow", m.Host)
		time.Sleep(2 * time.Second)
	}
}

func (p *txnClient) batchRequest(sequence int32, value string) kmsg.Request {
	header := record.BatchHeader{Transactional: true, ProducerID: p.id, ProducerEpoch: p.epoch, BaseSequence: sequence}
	req := produceRequest(7, -1, topic{"t", describe(p.c.T, p.c.Node(1), "t").TopicID}, 0, batch(header, value))
	req.TransactionID = &p.name
	return req
}

func TestGivenUpBatchStaysOutOfTheNextTransaction(t *testing.T) {
	for name, ahead := range map[string][]kmsg.Request{"first": nil, "behind another request": {&kmsg.ApiVersionsRequest{}}} {
		t.Run(name, func(t *testing.T) {
			inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
				release := sendAndGiveUp(c, c.Node(1), append(ahead, p.batchRequest(1, "b"), p.batchRequest(1, "b"))...)
				p.finish(false)
				equal(t, "adding", p.add(3, false, "t", 0), []*kerr.Error{nil})
				release()
				p.write("c", "t")
				p.finish(true)
				equal(t, "the log", txnLog(t, c.Node(1), "t"), "a abort c commit")
			})
		})
	}
}

func TestGivenUpOffsetsStayOutOfTheNextTransaction(t *testing.T) {
	inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
		m := c.Node(2)
		c.CreateTopic(metadata.OffsetsTopic, []int32{2}, "cleanup.policy=compact")
		add := &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g"}
		wantCode(t, "adding", sim.Ask[*kmsg.AddOffsetsToTxnResponse](p.coordinator(), add).ErrorCode, nil)
		release := sendAndGiveUp(c, m, p.offsetRequest(1), p.offsetRequest(2))
		p.finish(false)
		wantCode(t, "adding again", sim.Ask[*kmsg.AddOffsetsToTxnResponse](p.coordinator(), add).ErrorCode, nil)
		release()
		p.finish(true)
		fetched := sim.Ask[*kmsg.OffsetFetchResponse](m, &kmsg.OffsetFetchRequest{Version: 7, Group: "g"})
		equal(t, "the topics with offsets", len(fetched.Topics), 0)
	})
}

func TestWriteOnAnIdleConnection(t *testing.T) {
	for name, test := range map[string]struct {
		software string
		commit   bool
		idle     time.Duration
		closed   bool
	}{
		"after an abort":            {idle: 6 * time.Second, closed: true},
		"after a quick abort":       {idle: time.Second},
		"after a commit":            {idle: 6 * time.Second, commit: true},
		"from a client with a name": {idle: 6 * time.Second, software: "librdkafka"},
	} {
		t.Run(name, func(t *testing.T) {
			inOlderFlow(t, func(t *testing.T, c *sim.Cluster, p *txnClient) {
				client := keptConnection(c, c.Node(1))
				_, err := client.Do(t.Context(), &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: test.software, ClientSoftwareVersion: "1", NodeID: -1})
				if err != nil {
					t.Fatal(err)
				}
				time.Sleep(test.idle)
				p.finish(test.commit)
				time.Sleep(10 * time.Second)
				equal(t, "adding", p.add(3, false, "t", 0), []*kerr.Error{nil})
				resp, err := client.Do(t.Context(), p.batchRequest(1, "b"))
				equal(t, "whether the connection is closed", err != nil, test.closed)
				if err != nil {
					resp, err = client.Do(t.Context(), p.batchRequest(1, "b"))
				}
				if err != nil {
					t.Fatal(err)
				}
				wantCode(t, "writing", resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode, nil)
			})
		})
	}
}
