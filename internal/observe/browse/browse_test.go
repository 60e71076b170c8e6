package browse_test

import (
	"bytes"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/observe/browse"
	"github.com/kserve-broker/kserve/internal/sim"
)

// values lists a page's values, with the fate of those in transactions.
func values(page browse.RecordPage) (all []string) {
	for _, rec := range page.Records {
		all = append(all, strings.TrimSuffix(*rec.Value.Text+":"+rec.Transaction, ":"))
	}
	return all
}

func readPage(s *sim.Server, query string) browse.RecordPage {
	s.T.Helper()
	return sim.Get[browse.RecordPage](s.API, "topics/t/records?"+query)
}

func TestRecordsAreFoundByPlaceTimeAndContent(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:2:3"}}, func(t *testing.T, s *sim.Server) {
		client, began := s.Client(kgo.ProducerBatchCompression(kgo.ZstdCompression())), time.Now()
		for i := range 10 {
			rec := &kgo.Record{Partition: int32(i % 2), Value: fmt.Append(nil, "v", i), Timestamp: began.Add(time.Duration(i) * time.Second)}
			if i == 7 {
				rec.Headers = []kgo.RecordHeader{{Key: "colour", Value: []byte("Grün")}}
			}
			must.NoError(t, client.ProduceSync(t.Context(), rec).FirstErr())
		}
		for query, want := range map[string]string{
			"limit=3":                       "[v7 v8 v9]",
			"from=earliest&limit=3":         "[v0 v1 v2]",
			"partition=1&offset=3":          "[v7 v9]",
			"partition=1&offset=99":         "[]",
			"from=earliest&search=V4":       "[v4]",
			"from=earliest&search=GR%C3%9C": "[v7]",
			"time=" + url.QueryEscape(began.Add(8*time.Second).Format(time.RFC3339Nano)): "[v8 v9]",
		} {
			sim.Equal(t, query, values(readPage(s, query)), want)
		}
		page := readPage(s, "from=earliest&limit=4")
		all := values(page)
		for !page.AtEnd {
			page = readPage(s, "limit=4&cursor="+url.QueryEscape(page.Cursor))
			all = append(all, values(page)...)
		}
		sim.Equal(t, "page after page", all, "[v0 v1 v2 v3 v4 v5 v6 v7 v8 v9]")

		time.AfterFunc(time.Second, func() { client.Produce(t.Context(), kgo.StringRecord("late"), nil) })
		sim.Equal(t, "the tail", values(readPage(s, "wait=true&cursor="+url.QueryEscape(page.Cursor))), "[late]")

		s.Want("GET topics/t/records?cursor=junk", 400, "cursor")
		s.Want("GET topics/t/records?partition=2", 404, "partition")
		s.Want("GET topics/t/partitions/1/records/5", 404, "5")
	})
}

func TestRecordsCarryTheFateOfTheirTransaction(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(t *testing.T, s *sim.Server) {
		client := s.Client(kgo.TransactionalID("x"))
		for _, value := range []string{"kept", "lost", "kept", "pending"} {
			must.NoError(t, client.BeginTransaction())
			must.NoError(t, client.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
			if value != "pending" {
				must.NoError(t, client.EndTransaction(t.Context(), value == "kept"))
			}
		}
		s.Want(`POST topics/t/records {"value":"plain"}`, 201, "")
		sim.Equal(t, "all", values(readPage(s, "from=earliest")), "[kept:committed lost:aborted kept:committed pending:open plain]")
		s.Want("GET topics/t/partitions/0/records/2", 200, `"transaction":"aborted"`)
	})
}

func TestALargeRecordIsCutInListsAndWholeAsADownload(t *testing.T) {
	layout := sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:1"}, Settings: []string{"message.max.bytes=16777216"}}
	sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
		value := bytes.Repeat([]byte("€uro "), 10<<20/7)
		must.NoError(t, s.Client(kgo.ProducerBatchMaxBytes(16<<20)).ProduceSync(t.Context(), kgo.SliceRecord(value)).FirstErr())
		for path, limit := range map[string]int{"records": 5 << 10, "partitions/0/records/0": 257 << 10} {
			_, body := s.Send("GET topics/t/" + path)
			if len(body) > limit || !bytes.Contains(body, fmt.Appendf(nil, `"size":%d,"truncated":true,"text":"€uro`, len(value))) {
				t.Errorf("%s: %d bytes: %.200s", path, len(body), body)
			}
		}
		if _, body := s.Send("GET topics/t/partitions/0/records/0/value"); !bytes.Equal(body, value) {
			t.Errorf("the download has %d bytes of %d", len(body), len(value))
		}
	})
}

func TestProducingTellsNullFromEmptyAndTextFromBytes(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(_ *testing.T, s *sim.Server) {
		s.Want(`POST topics/t/records {"key":"","value":null}`, 201, "")
		s.Want(`POST topics/t/records {"value":"00FF","encoding":"hex"}`, 201, "")
		s.Want("GET topics/t/partitions/0/records/0", 200, `"key":{"size":0,"truncated":false,"text":""},"value":null`)
		s.Want("GET topics/t/partitions/0/records/1", 200, `"key":null,"value":{"size":2,"truncated":false,"hex":"00ff"}`)
		s.Want(`POST topics/t/records {"value":"xyz","encoding":"hex"}`, 400, "hex")
		s.Want(`POST topics/t/records {"value":"a","count":1001}`, 400, "1000")
		s.Want(`POST topics/t/records {"value":"a","acks":0}`, 400, "acks")
	})
}
