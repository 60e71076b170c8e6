package browse_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/observe/browse"
	"github.com/kserve-broker/kserve/internal/sim"
)

// writeTo writes records with these values to a partition of topic t, at one time.
func writeTo(s *sim.Server, client *kgo.Client, partition int32, at time.Time, values ...string) {
	s.T.Helper()
	for _, value := range values {
		rec := &kgo.Record{Partition: partition, Timestamp: at, Value: []byte(value)}
		must.NoError(s.T, client.ProduceSync(s.T.Context(), rec).FirstErr())
	}
}

func TestRecordsAreFoundByExactKeyAndByHeader(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:1"}}, func(t *testing.T, s *sim.Server) {
		header := func(key, value string) kgo.RecordHeader { return kgo.RecordHeader{Key: key, Value: []byte(value)} }
		must.NoError(t, s.Client().ProduceSync(t.Context(),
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
			sim.Equal(t, query, values(readPage(s, query)), want)
		}
		s.Want("GET topics/t/records?key_hex=f", 400, "pairs of hex digits")
		s.Want("GET topics/t/records?key=a&key_hex=61", 400, "give one of them")
		s.Want("GET topics/t/records?header_value=1", 400, "give header too")
		s.Want("GET topics/t/records?key="+strings.Repeat("k", 1025), 400, "1024 bytes")
		s.Want("GET topics/t/records?skip=true&before="+readPage(s, "").Cursor, 400, "newer records")
	})
}

func TestAStartBeyondTheEndIsRemembered(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:2:1"}}, func(t *testing.T, s *sim.Server) {
		client := s.Client()
		began := time.Now()
		writeTo(s, client, 0, began, "a")
		start := began.Add(time.Minute + 250*time.Millisecond)
		pages := map[string]browse.RecordPage{}
		for _, query := range []string{"offset=3", fmt.Sprint("time=", start.UnixMilli())} {
			pages[query] = readPage(s, query)
		}
		writeTo(s, client, 0, start.Add(-time.Millisecond), "b")
		for query, page := range pages {
			page = readPage(s, "wait=true&cursor="+page.Cursor)
			sim.Equal(t, query+", too early", fmt.Sprint(values(page), page.AtEnd, page.Scanned), "[] true 0")
			pages[query] = page
		}
		writeTo(s, client, 0, start.Add(-time.Millisecond), "c")
		writeTo(s, client, 0, start, "d", "e")
		for query, page := range pages {
			sim.Equal(t, query, values(readPage(s, "cursor="+page.Cursor)), "[d e]")
			sim.Equal(t, query+", in a tail", values(readPage(s, "skip=true&cursor="+page.Cursor)), "[d e]")
			sim.Equal(t, query+", backwards", values(readPage(s, "before="+page.Cursor)), "[a b c]")
		}
	})
}

func TestATailSkipsToTheNewestAndCountsWhatItSkipped(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:3:1"}}, func(t *testing.T, s *sim.Server) {
		client := s.Client()
		began := time.Now()
		writeTo(s, client, 0, began, "old")
		cursor := readPage(s, "").Cursor
		for i := range 100 {
			writeTo(s, client, int32(i%3), began.Add(time.Duration(i)*time.Millisecond), fmt.Sprint("v", i))
		}
		tail := func(query string) string {
			page := readPage(s, "skip=true&"+query)
			return fmt.Sprint(values(page), page.Scanned, page.Skipped, page.AtEnd)
		}
		sim.Equal(t, "all", tail("limit=4&cursor="+cursor), "[v96 v97 v98 v99] 4 96 true")
		sim.Equal(t, "few matches", tail("limit=4&search=v42&cursor="+cursor), "[v42] 100 0 true")

		cursor = readPage(s, "skip=true&limit=4&cursor="+cursor).Cursor
		writeTo(s, client, 1, began, "next")
		sim.Equal(t, "once it has caught up", tail("limit=4&cursor="+cursor), "[next] 1 0 true")
	})
}

func TestOutcomesTellWhatBecameOfOpenTransactions(t *testing.T) {
	layout := sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}, Settings: []string{"log.retention.check.interval.ms=1000"}}
	sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
		var clients []*kgo.Client
		for _, id := range []string{"pending", "kept", "lost"} {
			client := s.Client(kgo.TransactionalID(id))
			must.NoError(t, client.BeginTransaction())
			writeTo(s, client, 0, time.Now(), id)
			clients = append(clients, client)
		}
		path := "topics/t/outcomes?records=0:2,0:0,0:1,0:99&cursor=" + readPage(s, "").Cursor
		outcomes := func() []browse.Outcome { return sim.Get[browse.OutcomeList](s.API, path).Records }
		sim.Equal(t, "at first", outcomes(), "[{0 0 open} {0 1 open} {0 2 open}]")
		must.NoError(t, clients[1].EndTransaction(t.Context(), kgo.TryCommit))
		must.NoError(t, clients[2].EndTransaction(t.Context(), kgo.TryAbort))
		time.Sleep(time.Second)
		sim.Equal(t, "behind an open one", outcomes(), "[{0 0 open} {0 1 committed} {0 2 aborted}]")
		must.NoError(t, clients[0].EndTransaction(t.Context(), kgo.TryCommit))
		time.Sleep(time.Second)
		sim.Equal(t, "at last", outcomes(), "[{0 0 committed} {0 1 committed} {0 2 aborted}]")

		s.Want(`PATCH topics/t/configs {"set":{"retention.ms":"1"}}`, 204, "")
		s.Await(path, `"offset":0,"transaction":"removed"`)
		s.Want("GET topics/t/outcomes?records=0", 400, "like 0:17")
		s.Want("GET topics/t/outcomes?records=1:0", 404, "no partition 1")
		s.Want("DELETE topics/t", 204, "")
		s.Want(`POST topics {"name":"t"}`, 201, "")
		s.Want("GET "+path, 400, "a deleted one")
	})
}

func TestAPartitionThatCannotBeReadIsNamedAndIsNotTheEnd(t *testing.T) {
	for _, kind := range []string{"kill", "pause"} {
		t.Run(kind, func(t *testing.T) {
			sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:3:1"}}, func(t *testing.T, s *sim.Server) {
				client := s.Client()
				for partition := range int32(3) {
					writeTo(s, client, partition, time.Now(), fmt.Sprint("in", partition))
				}
				time.Sleep(time.Second)
				leader := s.Partition("t", 1).Leader
				s.Want(fmt.Sprintf(`POST faults {"kind":%q,"broker":%d}`, kind, leader), 201, "")
				partial := func(query, want string) string {
					page := readPage(s, query)
					sim.Equal(t, query, fmt.Sprint(values(page), page.AtStart, page.AtEnd, page.Remaining), want+" false false 0")
					if len(page.Unavailable) != 1 || page.Unavailable[0].Partition != 1 {
						t.Errorf("%s: unavailable are %v, want partition 1", query, page.Unavailable)
					}
					return page.Cursor
				}
				earliest := partial("from=earliest", "[in0 in2]")
				latest := partial("from=latest", "[in0 in2]")
				search := partial("search=in1", "[]")
				partial("wait=true&skip=true&cursor="+latest, "[]")
				s.Want("GET topics/t/outcomes?records=0:0,1:0", 200,
					`"records":[{"partition":0,"offset":0}],"unavailable":[{"partition":1,`)
				if kind == "pause" {
					s.Want("GET topics/t/records?partition=1", 200, "does not answer: try again")
				}

				s.Want("DELETE faults", 204, "")
				s.Await("topics/t/records", `"text":"in1"`, `"unavailable":[]`)
				sim.Equal(t, "reading on", values(readPage(s, "cursor="+earliest)), "[in1]")
				sim.Equal(t, "reading back", values(readPage(s, "before="+latest)), "[in1]")
				sim.Equal(t, "searching on", values(readPage(s, "search=in1&cursor="+search)), "[in1]")
				sim.Equal(t, "the tail", values(readPage(s, "skip=true&cursor="+latest)), "[]")
			})
		})
	}
}

func TestRecordsThatAreDeletedAheadOfAReaderCountAsSkipped(t *testing.T) {
	layout := sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:1"}, Settings: []string{"log.retention.check.interval.ms=1000"}}
	sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
		client := s.Client()
		writeTo(s, client, 0, time.Now(), "a", "b", "c")
		cursor := readPage(s, "from=earliest&limit=1").Cursor
		s.Want(`PATCH topics/t/configs {"set":{"retention.ms":"60000"}}`, 204, "")
		time.Sleep(2 * time.Minute)
		writeTo(s, client, 0, time.Now(), "d")
		for _, query := range []string{"cursor=", "skip=true&cursor="} {
			page := readPage(s, query+cursor)
			sim.Equal(t, query, fmt.Sprint(values(page), page.Scanned, page.Skipped, page.AtEnd), "[d] 1 2 true")
		}
	})
}
