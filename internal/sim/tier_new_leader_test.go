package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/vfs"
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
	letEventsRun()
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
		"every disk is lost, and the producer state in the store": func(c *tiered) {
			c.spoil(".producers", 0, "")
			c.loseDisks()
		},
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

// spoil removes the objects with a suffix, from the given segment on, or replaces them with other bytes.
func (c *tiered) spoil(suffix string, from int, with string) {
	c.T.Helper()
	names := slices.DeleteFunc(c.Store.Names(), func(name string) bool { return !strings.HasSuffix(name, suffix) })
	for _, name := range names[from:] {
		if with == "" {
			wantError(c.T, name, c.Store.Delete(c.T.Context(), name), nil)
		} else {
			c.put(name, with)
		}
	}
}

func (c *tiered) put(name, content string) {
	c.T.Helper()
	wantError(c.T, name, c.Store.Put(c.T.Context(), name, strings.NewReader(content), int64(len(content))), nil)
}

// writeProducers has a new producer write each of the next numbers, and returns the requests.
func (c *tiered) writeProducers(n int) (requests []*kmsg.ProduceRequest) {
	c.T.Helper()
	for range n {
		request := ProduceRequest("t", -1, time.Minute, record.BatchHeader{ProducerID: int64(c.next)}, fmt.Sprint(c.next))
		_, err := c.leader().Send(request)
		wantError(c.T, "a producer's write", err, nil)
		requests = append(requests, request)
		c.next++
	}
	return requests
}

func (c *tiered) wantRetriesKnown(requests []*kmsg.ProduceRequest) {
	c.T.Helper()
	for want, request := range requests {
		if offset, err := c.leader().Send(request); offset != int64(want) || err != nil {
			c.T.Fatalf("the retry of offset %d went to offset %d: %v", want, offset, err)
		}
	}
}

func TestALeaderRebuildsAProducerStateThatTheStoreHasLost(t *testing.T) {
	for name, lose := range map[string]func(c *tiered){
		"the last is missing":  func(c *tiered) { c.spoil(".producers", 2, "") },
		"the last is damaged":  func(c *tiered) { c.spoil(".producers", 2, "something else") },
		"all are missing":      func(c *tiered) { c.spoil(".producers", 0, "") },
		"the index is missing": func(c *tiered) { c.spoil(".index", 2, "") },
	} {
		t.Run(name, func(t *testing.T) {
			runTiered(t, func(c *tiered) {
				requests := c.writeProducers(10)
				c.wantDisks(9, 10)
				lose(c)
				c.loseDisks()
				c.leader().AwaitState("t", c.leader().ID, 1, 2, 3)
				c.wantRetriesKnown(requests[:9])
			})
		})
	}
}

func TestALeaderThatCannotStartFromTheTierNamesTheObjectAndTheRemedy(t *testing.T) {
	for name, remedy := range map[string]func(c *tiered, objects map[string]string){
		"put back": func(c *tiered, objects map[string]string) {
			for name, content := range objects {
				c.put(name, content)
			}
		},
		"given up": func(c *tiered, _ map[string]string) {
			wantError(c.T, "disabling", c.set("remote.storage.enable", "false", "remote.log.delete.on.disable", "true"), nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			runTiered(t, func(c *tiered) {
				c.write(4)
				c.wantDisks(3, 4)
				objects := c.contents(c.Store.Names())
				lost := c.Store.Names()[1]
				c.spoil("", 0, "")
				c.loseDisks()
				cause := c.leader().Fleet.Node().Inspect().Replicas.Tier.WhyLeaderWaits()
				if !strings.Contains(cause, lost) || !strings.Contains(cause, "put the object back") {
					t.Fatalf("the cause is %q, and should name %s", cause, lost)
				}
				c.wantLogged("remote.log.delete.on.disable=true")
				remedy(c, objects)
				c.leader().AwaitState("t", c.leader().ID, 1, 2, 3)
				c.write(1)
			})
		})
	}
}

func TestALogTakesALostOriginFromTheTier(t *testing.T) {
	const origin = "/00000000000000000006.origin"
	for name, lose := range map[string]func(disk vfs.FS, path string) error{
		"missing": vfs.FS.Remove,
		"damaged": func(disk vfs.FS, path string) error { return vfs.WriteAtomic(disk, path, []byte("something else")) },
	} {
		t.Run(name, func(t *testing.T) {
			runTiered(t, func(c *tiered) {
				requests := c.writeProducers(8)
				c.wantDisks(6, 8)
				c.stop()
				for _, m := range c.Brokers() {
					wantError(t, "losing the origin", lose(m.Disk, partitionDir("t", 0)+origin), nil)
				}
				c.Store.Suffer(StoreFault{FailEvery: 1})
				startAll(c.machines...)
				c.AwaitReady()
				time.Sleep(time.Minute)
				_, err := c.leader().Send(requests[0])
				wantError(t, "a retry while the store fails", err, kerr.KafkaStorageError)
				c.stop()

				c.Store.Suffer(StoreFault{})
				c.start()
				c.wantRetriesKnown(requests)
				// The followers have mended their logs too, for good.
				c.Store.Suffer(StoreFault{FailEvery: 1})
				c.stop()
				c.start()
				wantError(t, "the leader's stop", c.leader().Stop(), nil)
				letEventsRun()
				c.wantRetriesKnown(requests)
			})
		})
	}
}
