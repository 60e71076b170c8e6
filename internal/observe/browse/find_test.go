package browse_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/observe/browse"
	"github.com/kserve-broker/kserve/internal/sim"
)

// writeTo writes records with these values to a partition of topic t, at one time.
func writeTo(r *rig, client *kgo.Client, partition int32, at time.Time, values ...string) {
	r.t.Helper()
	for _, value := range values {
		rec := &kgo.Record{Partition: partition, Timestamp: at, Value: []byte(value)}
		must.NoError(r.t, client.ProduceSync(r.t.Context(), rec).FirstErr())
	}
}

func TestRecordsAreFoundByExactKeyAndByHeader(t *testing.T) {
	run(t, func(r *rig) {
		header := func(key, value string) kgo.RecordHeader { return kgo.RecordHeader{Key: key, Value: []byte(value)} }
		must.NoError(r.t, r.client().ProduceSync(r.t.Context(),
			&kgo.Record{Value: []byte("null"), Headers: []kgo.RecordHeader{{Key: "a"}}},
			&kgo.Record{Value: []byte("empty"), Key: []byte{}, Headers: []kgo.RecordHeader{header("a", "")}},
			&kgo.Record{Value: []byte("short"), Key: []byte("k1"), Headers: []kgo.RecordHeader{header("a", "1"), header("b", "2")}},
			&kgo.Record{Value: []byte("long"), Key: []byte("k10"), Headers: []kgo.RecordHeader{header("a", "3"), header("a", "2")}},
			&kgo.Record{Value: []byte("binary"), Key: []byte{0, 0xff}, Headers: []kgo.RecordHeader{header("ab", "2")}},
		).FirstErr())
		for query, want := range map[string]string{
			"key=k1":                  "[short]",
			"key=K1":                  "[]",
			"key=":                    "[empty]",
			"key_hex=00+FF":           "[binary]",
			"header=a":                "[null empty short long]",
			"header=a&header_value=":  "[empty]",
			"header=a&header_value=2": "[long]",
			"header=a&search=K1":      "[short long]",
			"header=b&key=k10":        "[]",
		} {
			equal(r, query, values(r.browse(query)), want)
		}
		r.Want("GET topics/t/records?key_hex=f", 400, "pairs of hex digits")
		r.Want("GET topics/t/records?key=a&key_hex=61", 400, "give one of them")
		r.Want("GET topics/t/records?header_value=1", 400, "give header too")
		r.Want("GET topics/t/records?key="+strings.Repeat("k", 1025), 400, "1024 bytes")
		r.Want("GET topics/t/records?skip=true&before="+r.browse("").Cursor, 400, "newer records")
	}, kserve.Topic("t", 1, 1))
}

func TestAStartBeyondTheEndIsRemembered(t *testing.T) {
	run(t, func(r *rig) {
		client := r.client()
		began := time.Now()
		writeTo(r, client, 0, began, "a")
		start := began.Add(time.Minute + 250*time.Millisecond)
		pages := map[string]browse.RecordPage{}
		for _, query := range []string{"offset=3", fmt.Sprint("time=", start.UnixMilli())} {
			pages[query] = r.browse(query)
		}
		writeTo(r, client, 0, start.Add(-time.Millisecond), "b")
		for query, page := range pages {
			page = r.browse("wait=true&cursor=" + page.Cursor)
			equal(r, query+", too early", fmt.Sprint(values(page), page.AtEnd, page.Scanned), "[] true 0")
			pages[query] = page
		}
		writeTo(r, client, 0, start.Add(-time.Millisecond), "c")
		writeTo(r, client, 0, start, "d", "e")
		for query, page := range pages {
			equal(r, query, values(r.browse("cursor="+page.Cursor)), "[d e]")
			equal(r, query+", in a tail", values(r.browse("skip=true&cursor="+page.Cursor)), "[d e]")
			equal(r, query+", backwards", values(r.browse("before="+page.Cursor)), "[a b c]")
		}
	}, kserve.Topic("t", 2, 1))
}

func TestATailSkipsToTheNewestAndCountsWhatItSkipped(t *testing.T) {
	run(t, func(r *rig) {
		client := r.client()
		began := time.Now()
		writeTo(r, client, 0, began, "old")
		cursor := r.browse("").Cursor
		for i := range 100 {
			writeTo(r, client, int32(i%3), began.Add(time.Duration(i)*time.Millisecond), fmt.Sprint("v", i))
		}
		tail := func(query string) string {
			page := r.browse("skip=true&" + query)
			return fmt.Sprint(values(page), page.Scanned, page.Skipped, page.AtEnd)
		}
		equal(r, "all", tail("limit=4&cursor="+cursor), "[v96 v97 v98 v99] 4 96 true")
		equal(r, "few matches", tail("limit=4&search=v42&cursor="+cursor), "[v42] 100 0 true")

		cursor = r.browse("skip=true&limit=4&cursor=" + cursor).Cursor
		writeTo(r, client, 1, began, "next")
		equal(r, "once it has caught up", tail("limit=4&cursor="+cursor), "[next] 1 0 true")
	}, kserve.Topic("t", 3, 1))
}

func TestOutcomesTellWhatBecameOfOpenTransactions(t *testing.T) {
	run(t, func(r *rig) {
		var clients []*kgo.Client
		for _, id := range []string{"pending", "kept", "lost"} {
			client := r.client(kgo.TransactionalID(id))
			must.NoError(r.t, client.BeginTransaction())
			writeTo(r, client, 0, time.Now(), id)
			clients = append(clients, client)
		}
		path := "topics/t/outcomes?records=0:2,0:0,0:1,0:99&cursor=" + r.browse("").Cursor
		outcomes := func() []browse.Outcome { return sim.Get[browse.OutcomeList](r.API, path).Records }
		equal(r, "at first", outcomes(), "[{0 0 open} {0 1 open} {0 2 open}]")
		must.NoError(r.t, clients[1].EndTransaction(r.t.Context(), kgo.TryCommit))
		must.NoError(r.t, clients[2].EndTransaction(r.t.Context(), kgo.TryAbort))
		time.Sleep(time.Second)
		equal(r, "behind an open one", outcomes(), "[{0 0 open} {0 1 committed} {0 2 aborted}]")
		must.NoError(r.t, clients[0].EndTransaction(r.t.Context(), kgo.TryCommit))
		time.Sleep(time.Second)
		equal(r, "at last", outcomes(), "[{0 0 committed} {0 1 committed} {0 2 aborted}]")

		r.Want(`PATCH topics/t/configs {"set":{"retention.ms":"1"}}`, 204, "")
		r.Await(path, `"offset":0,"transaction":"removed"`)
		r.Want("GET topics/t/outcomes?records=0", 400, "like 0:17")
		r.Want("GET topics/t/outcomes?records=1:0", 404, "no partition 1")
		r.Want("DELETE topics/t", 204, "")
		r.Want(`POST topics {"name":"t"}`, 201, "")
		r.Want("GET "+path, 400, "a deleted one")
	}, kserve.Topic("t", 1, 3), kserve.Set("log.retention.check.interval.ms", "1000"))
}

func TestAPartitionThatCannotBeReadIsNamedAndIsNotTheEnd(t *testing.T) {
	for _, kind := range []string{"kill", "pause"} {
		t.Run(kind, func(t *testing.T) {
			run(t, func(r *rig) {
				client := r.client()
				for partition := range int32(3) {
					writeTo(r, client, partition, time.Now(), fmt.Sprint("in", partition))
				}
				time.Sleep(time.Second)
				leader, err := r.Leader("t", 1)
				must.NoError(r.t, err)
				r.Want(fmt.Sprintf(`POST faults {"kind":%q,"broker":%d}`, kind, leader.ID()), 201, "")
				partial := func(query, want string) string {
					page := r.browse(query)
					equal(r, query, fmt.Sprint(values(page), page.AtStart, page.AtEnd, page.Remaining), want+" false false 0")
					if len(page.Unavailable) != 1 || page.Unavailable[0].Partition != 1 {
						r.t.Errorf("%s: unavailable are %v, want partition 1", query, page.Unavailable)
					}
					return page.Cursor
				}
				earliest := partial("from=earliest", "[in0 in2]")
				latest := partial("from=latest", "[in0 in2]")
				search := partial("search=in1", "[]")
				partial("wait=true&skip=true&cursor="+latest, "[]")
				r.Want("GET topics/t/outcomes?records=0:0,1:0", 200,
					`"records":[{"partition":0,"offset":0}],"unavailable":[{"partition":1,`)
				if kind == "pause" {
					r.Want("GET topics/t/records?partition=1", 200, "does not answer: try again")
				}

				r.Want("DELETE faults", 204, "")
				r.Await("topics/t/records", `"text":"in1"`, `"unavailable":[]`)
				equal(r, "reading on", values(r.browse("cursor="+earliest)), "[in1]")
				equal(r, "reading back", values(r.browse("before="+latest)), "[in1]")
				equal(r, "searching on", values(r.browse("search=in1&cursor="+search)), "[in1]")
				equal(r, "the tail", values(r.browse("skip=true&cursor="+latest)), "[]")
			}, kserve.Topic("t", 3, 1))
		})
	}
}

func TestRecordsThatAreDeletedAheadOfAReaderCountAsSkipped(t *testing.T) {
	run(t, func(r *rig) {
		client := r.client()
		writeTo(r, client, 0, time.Now(), "a", "b", "c")
		cursor := r.browse("from=earliest&limit=1").Cursor
		r.Want(`PATCH topics/t/configs {"set":{"retention.ms":"60000"}}`, 204, "")
		time.Sleep(2 * time.Minute)
		writeTo(r, client, 0, time.Now(), "d")
		for _, query := range []string{"cursor=", "skip=true&cursor="} {
			page := r.browse(query + cursor)
			equal(r, query, fmt.Sprint(values(page), page.Scanned, page.Skipped, page.AtEnd), "[d] 1 2 true")
		}
	}, kserve.Topic("t", 1, 1), kserve.Set("log.retention.check.interval.ms", "1000"))
}
