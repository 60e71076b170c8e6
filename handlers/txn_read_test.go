package handlers_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestReadCommittedAtEveryVersion(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		of := newTopic(t, m, "t", 1)
		p, q := newTxnClient(c, newerFlow, "p"), newTxnClient(c, olderFlow, "q")
		p.write("a", "t")
		q.write("b", "t")
		q.finish(false)
		p.finish(false)
		q.write("c", "t")
		q.finish(true)
		p.write("d", "t")
		fill(t, m, of, 0, "e")
		equal(t, "the log", txnLog(t, m, "t"), "a b abort abort c commit d e")

		type aborted = []kmsg.FetchResponseTopicPartitionAbortedTransaction
		eachVersion(m, kmsg.Fetch, func(v int16) {
			for name, tc := range map[string]struct {
				isolation     int8
				from, batches int64
				aborted       aborted
			}{
				"read_uncommitted":              {0, 0, 8, nil},
				"from the start":                {1, 0, 6, aborted{{ProducerID: p.id, FirstOffset: 0}, {ProducerID: q.id, FirstOffset: 1}}},
				"past the first marker":         {1, 3, 3, aborted{{ProducerID: p.id, FirstOffset: 0}}},
				"past both":                     {1, 4, 2, nil},
				"at the last stable offset":     {1, 6, 0, nil},
				"beyond the last stable offset": {1, 7, 0, nil},
			} {
				req := fetchRequest(v, of, from(0, tc.from))
				req.IsolationLevel = tc.isolation
				got, batches := fetchOne(m, req), int64(0)
				for _, rest, err := record.Split(got.RecordBatches); err == nil; _, rest, err = record.Split(rest) {
					batches++
				}
				wantCode(t, at(v, name), got.ErrorCode, nil)
				equal(t, at(v, name+": batches, last stable offset, high watermark"), []int64{batches, got.LastStableOffset, got.HighWatermark}, []int64{tc.batches, 6, 8})
				if tc.isolation == 1 && len(got.AbortedTransactions) == 0 {
					got.AbortedTransactions = nil // empty and null mean the same here
				}
				equal(t, at(v, name+": aborted"), got.AbortedTransactions, tc.aborted)
			}
		})
		eachVersion(m, kmsg.ListOffsets, func(v int16) {
			equal(t, at(v, "the end under read_committed"), stableEnd(m, v, "t"), since[int64](v, 2, 6, 8))
			equal(t, at(v, "the end otherwise"), listOffsets(m, v, "t", timeIn(0, latest)).offset, 8)
		})
	})
}

func TestWaitingFetchWakesOnTheMarker(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		req := fetchRequest(18, replicatedTopic(t, c), from(0, 0))
		req.IsolationLevel = 1
		p := newTxnClient(c, newerFlow, "p")
		p.write("a", "t")
		var ending sync.WaitGroup
		defer ending.Wait()
		ending.Go(func() {
			time.Sleep(fetchWait / 2)
			p.finish(true)
		})
		equal(t, "the wait", timed(func() { equal(t, "the last stable offset", fetchOne(c.Node(1), req).LastStableOffset, 2) }), fetchWait/2)
	})
}

func TestFranzGoCommitsAndAborts(t *testing.T) {
	inBothFlows(t, threeBrokers, func(t *testing.T, c *sim.Cluster, flow txnFlow) {
		c.CreateTopic("t", []int32{1, 2, 3})
		c.CreateTopic("u", []int32{2, 3, 1})
		opts := []kgo.Opt{kgo.TransactionalID("p"), kgo.ProducerLinger(0)}
		if flow == olderFlow {
			opts = append(opts, kgo.MaxVersions(kversion.V3_6_0()))
		}
		client := c.Client(opts...)
		// It holds a mutex while it fetches its id, and simulated time stops if that is contended.
		if _, _, err := client.ProducerID(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, value := range []string{"a", "aborted", "b", "c"} {
			if err := errors.Join(
				client.BeginTransaction(),
				client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: []byte(value)}, &kgo.Record{Topic: "u", Value: []byte(value)}).FirstErr(),
				client.EndTransaction(t.Context(), value != "aborted"),
			); err != nil {
				t.Fatalf("transaction %q: %v", value, err)
			}
		}
		equal(t, "the records", []string{readCommitted(c, "t"), readCommitted(c, "u")}, []string{"a b c", "a b c"})
		_, epoch, _ := client.ProducerID(t.Context())
		equal(t, "the epoch, which shows the flow", epoch, since[int16](flow.end, 5, 4, 0))
	})
}
