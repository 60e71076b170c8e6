package browse_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/observe/browse"
	"github.com/kserve-broker/kserve/internal/sim"
)

// written is a record with the state that its transaction must be shown in.
type written struct {
	*kgo.Record
	transaction *string
}

func (w written) String() string {
	return fmt.Sprintf("%d/%d:%s", w.Partition, w.Offset, *w.transaction)
}

func places(records []browse.Record) (all []string) {
	for _, rec := range records {
		all = append(all, fmt.Sprintf("%d/%d:%s", rec.Partition, rec.Offset, rec.Transaction))
	}
	return all
}

// awaitProducerID keeps a client that writes to several brokers from waiting on a mutex, which would stop simulated time.
func awaitProducerID(s *sim.Server, client *kgo.Client) {
	_, _, err := client.ProducerID(s.T.Context())
	must.NoError(s.T, err)
}

// writeAtRandom writes batches of all sizes to three partitions, plainly and in two producers' transactions.
// It returns the records in the order of their times, of which many are equal.
func writeAtRandom(s *sim.Server, random *rand.Rand) []written {
	var (
		all     []written
		clients = []*kgo.Client{s.Client(), s.Client(kgo.TransactionalID("x")), s.Client(kgo.TransactionalID("y"))}
		states  = []*string{new(""), nil, nil}
		clock   = time.Now()
	)
	for _, client := range clients {
		awaitProducerID(s, client)
	}
	end := func(who int) {
		if who > 0 && states[who] != nil {
			*states[who] = []string{"committed", "aborted"}[random.IntN(2)]
			must.NoError(s.T, clients[who].EndTransaction(s.T.Context(), *states[who] == "committed"))
			states[who] = nil
		}
	}
	for round := range 60 {
		// Only a late transaction may stay open, since compaction and the tier stop before it.
		if round == 55 {
			end(1)
			end(2)
		}
		who := random.IntN(len(clients))
		if states[who] == nil {
			must.NoError(s.T, clients[who].BeginTransaction())
			states[who] = new("open")
		}
		var batch []*kgo.Record
		for range 1 + random.IntN(1<<random.IntN(6)) {
			clock = clock.Add(time.Duration(random.IntN(2)) * time.Millisecond)
			rec := &kgo.Record{Partition: random.Int32N(3), Timestamp: clock}
			rec.Key = fmt.Append(nil, "k", random.IntN(40))
			rec.Value = fmt.Append(nil, "V", random.IntN(100))
			rec.Headers = []kgo.RecordHeader{{Key: fmt.Sprint("h", random.IntN(3)), Value: fmt.Append(nil, random.IntN(2))}}
			batch = append(batch, rec)
			all = append(all, written{rec, states[who]})
		}
		must.NoError(s.T, clients[who].ProduceSync(s.T.Context(), batch...).FirstErr())
		if random.IntN(2) == 0 {
			end(who)
		}
	}
	slices.SortFunc(all, func(a, b written) int {
		return cmp.Or(a.Timestamp.Compare(b.Timestamp), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	return all
}

// keepConsumable drops the records that a consumer no longer gets.
func keepConsumable(s *sim.Server, all []written) []written {
	ctx, cancel := context.WithTimeout(s.T.Context(), 2*time.Second)
	defer cancel()
	consumer := s.Client(kgo.ConsumeTopics("t"))
	got := map[[2]int64]bool{}
	for ctx.Err() == nil {
		for _, rec := range consumer.PollFetches(ctx).Records() {
			got[[2]int64{int64(rec.Partition), rec.Offset}] = true
		}
	}
	return slices.DeleteFunc(all, func(w written) bool { return !got[[2]int64{int64(w.Partition), w.Offset}] })
}

// pageThrough reads to one end of the topic: with "cursor" to its end, and with "before" to its start.
// It returns the records, the oldest first, and the sum of those scanned.
func pageThrough(s *sim.Server, start, way, filter string, limit func() int) (records []browse.Record, scanned int) {
	s.T.Helper()
	for range 1000 {
		page := readPage(s, fmt.Sprintf("%s&%s&limit=%d", start, filter, limit()))
		scanned += page.Scanned
		done := page.AtEnd
		if way == "before" {
			records = append(page.Records, records...)
			done = page.AtStart
		} else {
			records = append(records, page.Records...)
		}
		if len(page.Unavailable) > 0 || page.Skipped > 0 || done != (page.Remaining == 0) {
			s.T.Fatalf("%s&%s: %+v", start, filter, page)
		}
		if done {
			return records, scanned
		}
		start = way + "=" + page.Cursor
	}
	s.T.Fatalf("paging with %s and %s does not end", way, filter)
	return nil, 0
}

func comparePaging(s *sim.Server, random *rand.Rand, all []written) {
	limit := func() int { return 1 + random.IntN(1<<random.IntN(8)) }
	middle := all[len(all)/2].Timestamp
	for _, filter := range []struct {
		query   string
		matches func(written) bool
	}{
		{"", func(written) bool { return true }},
		{"search=v1", func(w written) bool { return strings.HasPrefix(string(w.Value), "V1") }},
		{"key=k1", func(w written) bool { return string(w.Key) == "k1" }},
		{"header=h2&header_value=1", func(w written) bool { return w.Headers[0].Key == "h2" && string(w.Headers[0].Value) == "1" }},
	} {
		var want []string
		for _, w := range all {
			if filter.matches(w) {
				want = append(want, w.String())
			}
		}
		compare := func(what string, records []browse.Record, scanned int) {
			if got := places(records); !slices.Equal(got, want) || scanned != len(all) {
				s.T.Errorf("%s with %q: scanned %d of %d\ngot  %v\nwant %v", what, filter.query, scanned, len(all), got, want)
			}
		}
		records, scanned := pageThrough(s, "from=earliest", "cursor", filter.query, limit)
		compare("forwards", records, scanned)
		records, scanned = pageThrough(s, "from=latest", "before", filter.query, limit)
		compare("backwards", records, scanned)

		first := readPage(s, fmt.Sprintf("time=%d&limit=3&%s", middle.UnixMilli(), filter.query))
		older, scannedOlder := pageThrough(s, "before="+first.Cursor, "before", filter.query, limit)
		newer, scannedNewer := pageThrough(s, "cursor="+first.Cursor, "cursor", filter.query, limit)
		// A marker has the broker's time, and so may place the start before records that are earlier. Only the order can differ.
		records = slices.Concat(older, first.Records, newer)
		slices.SortFunc(records, func(a, b browse.Record) int {
			return cmp.Or(a.Timestamp.Compare(*b.Timestamp), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
		})
		compare("both ways", records, scannedOlder+first.Scanned+scannedNewer)
	}
}

func TestPagingEitherWayMeetsEachRecordOnce(t *testing.T) {
	for kind, settings := range map[string]string{
		"plain":     "",
		"compacted": "internal.segment.bytes: 700, cleanup.policy: compact, min.cleanable.dirty.ratio: 0.01",
		"tiered":    "internal.segment.bytes: 700, remote.storage.enable: true, local.retention.bytes: 1",
	} {
		t.Run(kind, func(t *testing.T) {
			seed := rand.Uint64()
			t.Log("seed", seed)
			random := rand.New(rand.NewPCG(seed, 0))
			layout := sim.ServerLayout{
				Brokers: 3,
				Seed:    "topics: [{name: t, partitions: 3, replicas: 2, configs: {" + settings + "}}]",
				Settings: []string{
					"remote.log.storage.url=file:///tier", "remote.log.manager.task.interval.ms=500",
					"log.retention.check.interval.ms=500", "log.cleaner.backoff.ms=500",
				},
			}
			sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
				all := writeAtRandom(s, random)
				count := len(all)
				time.Sleep(10 * time.Second)
				all = keepConsumable(s, all)
				if compacted := len(all) < count; compacted != (kind == "compacted") {
					t.Fatalf("%d records of %d are left", len(all), count)
				}
				sizes := sim.Get[struct {
					Local int `json:"size_bytes"`
					Tier  int `json:"tier_size_bytes"`
				}](s.API, "topics/t")
				if kind == "tiered" && sizes.Local >= sizes.Tier {
					t.Fatalf("most records must be in the tier alone, but the sizes are %+v", sizes)
				}
				comparePaging(s, random, all)
			})
		})
	}
}

// The records are many and large enough that calls run out of their budget, and stretches must shrink.
func TestALongSearchCountsEachRecordOnceAndKeepsTheOrder(t *testing.T) {
	const total = 100_000
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:3:1"}}, func(t *testing.T, s *sim.Server) {
		client := s.Client(kgo.ProducerBatchCompression(kgo.NoCompression()))
		awaitProducerID(s, client)
		began := time.Now()
		var want []string
		for i := range total {
			rec := &kgo.Record{Partition: int32(i % 3), Timestamp: began.Add(time.Duration(i) * time.Millisecond)}
			rec.Key = fmt.Append(nil, i)
			if rec.Partition == 0 {
				rec.Value = make([]byte, 1100)
			}
			if i%1000 == 0 {
				rec.Key = []byte("wanted")
				want = append(want, fmt.Sprintf("%d/%d:", i%3, i/3))
			}
			client.Produce(t.Context(), rec, nil)
		}
		must.NoError(t, client.Flush(t.Context()))
		for start, way := range map[string]string{"from=earliest": "cursor", "from=latest": "before"} {
			if page := readPage(s, start+"&key=absent"); page.Remaining == 0 {
				t.Errorf("%s: one call has searched all %d records", start, page.Scanned)
			}
			records, scanned := pageThrough(s, start, way, "key=wanted", func() int { return 500 })
			sim.Equal(t, start, places(records), fmt.Sprint(want))
			sim.Equal(t, start+", records scanned", scanned, fmt.Sprint(total))
		}
	})
}
