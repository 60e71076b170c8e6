package sim

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol/record"
)

// loseDisks gives every replica a new disk, so that the next leader has the tier alone.
func (c *tiered) loseDisks() {
	for _, m := range c.Brokers() {
		m.Wipe()
	}
	for _, m := range c.Brokers() {
		m.Start()
	}
	c.AwaitReady()
	c.Eventually(func() error {
		if c.Metadata().TopicNamed("t").Partition(0).Leader < 0 {
			return kerr.LeaderNotAvailable
		}
		return nil
	})
	settle()
}

func TestALeaderThatStartsFromTheTierKnowsARetry(t *testing.T) {
	for name, fault := range map[string]StoreFault{"down": {FailEvery: 1}, "hung": {Delay: time.Hour}, "garbling": {Garble: true}} {
		t.Run(name, func(t *testing.T) {
			runTiered(t, func(c *tiered) {
				first := ProduceRequest("t", -1, time.Minute, record.BatchHeader{ProducerID: 7}, "0")
				_, err := c.Node(1).Send(first)
				wantError(t, "the producer's one write", err, nil)
				c.next++
				c.write(3)
				c.wantDisks(3, 4)

				c.Store.Suffer(fault)
				c.loseDisks()
				time.Sleep(time.Minute)
				_, err = c.leader().Send(first)
				wantError(t, "the retry while the store fails", err, kerr.KafkaStorageError)
				_, p := fetchFrom(c.leader(), 2)
				wantError(t, "a read while the store fails", kerr.ErrorForCode(p.ErrorCode), kerr.KafkaStorageError)

				c.Store.Suffer(StoreFault{})
				c.leader().AwaitState("t", c.leader().ID, 1, 2, 3)
				if offset, err := c.leader().Send(first); offset != 0 || err != nil {
					t.Errorf("the retry of a tiered batch went to offset %d: %v", offset, err)
				}
				c.next = 3 // the one record that was on disk alone is lost
				c.write(1)
				c.wantReadable(c.leader(), 0)
			})
		})
	}
}

// wantCommitted checks what a new read_committed consumer finds, up to the record "last".
func (c *tiered) wantCommitted(want string) {
	c.T.Helper()
	client := c.Client(kgo.ConsumeTopics("t"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	ctx, cancel := context.WithTimeout(c.T.Context(), 10*time.Second)
	defer cancel()
	var got []string
	for ctx.Err() == nil && !slices.Contains(got, "last") {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { got = append(got, string(r.Value)) })
	}
	wantLog(c.T, "what read_committed sees", got, want)
}

// wantMarkers checks the outcomes of the markers from an offset on, in the order in which their producers first wrote.
func (c *tiered) wantMarkers(from int, want string) {
	c.T.Helper()
	batches := func(offset int) (all []record.Batch) {
		rest := Ask[*kmsg.FetchResponse](c.leader(), FetchRequest("t", int64(offset), time.Minute)).Topics[0].Partitions[0].RecordBatches
		for b, rest, err := record.Split(rest); err == nil; b, rest, err = record.Split(rest) {
			all = append(all, b)
		}
		return all
	}
	outcomes := map[int64]string{}
	for _, b := range batches(from) {
		if marker, ok := b.Marker(); ok {
			outcomes[marker.ProducerID] = map[bool]string{true: "commit", false: "abort"}[marker.Commit]
		}
	}
	var got []string
	for _, b := range batches(0) {
		if b.Transactional() && !b.Control() {
			got = append(got, outcomes[b.ProducerID()])
		}
	}
	wantLog(c.T, "the markers", got, want)
}

func TestTransactionsThatAreOpenAtTheTiersEndKeepTheirOutcomes(t *testing.T) {
	losses := map[string]func(c *tiered){
		"every disk is lost": (*tiered).loseDisks,
		"a replica that has the records but not the markers is elected": func(c *tiered) {
			c.Node(1).Kill()
			c.Node(2).Kill()
			c.Node(3).Start()
			c.Node(3).AwaitState("t", 3, 3)
			c.Node(1).Start()
			c.Node(2).Start()
		},
	}
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			runTiered(t, func(c *tiered) {
				var producers []*kgo.Client
				for _, id := range words("committed aborted") {
					client := c.Client(kgo.TransactionalID(id), kgo.DefaultProduceTopic("t"))
					wantError(t, "beginning", client.BeginTransaction(), nil)
					wantError(t, "producing", client.ProduceSync(c.T.Context(), kgo.StringRecord(id)).FirstErr(), nil)
					producers = append(producers, client)
				}
				c.leader().Produce("t", -1, "plain")
				wantError(t, "the stop", c.Node(3).Stop(), nil)
				wantError(t, "the commit", producers[0].EndTransaction(c.T.Context(), kgo.TryCommit), nil)
				wantError(t, "the abort", producers[1].EndTransaction(c.T.Context(), kgo.TryAbort), nil)
				c.Eventually(func() error {
					if end := c.tier().End; end != 3 {
						return fmt.Errorf("the tier ends at %d, want 3: after the records and before their markers", end)
					}
					return nil
				})
				time.Sleep(time.Second)

				lose(c)
				c.leader().AwaitState("t", c.leader().ID, 1, 2, 3)
				c.wantMarkers(3, "commit abort")
				c.leader().Produce("t", -1, "last")
				c.wantCommitted("committed plain last")
			}, "unclean.leader.election.enable=true", "internal.segment.bytes=227")
		})
	}
}
