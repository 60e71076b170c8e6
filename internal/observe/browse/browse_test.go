package browse_test

import (
	"bytes"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve"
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

func (r *rig) browse(query string) browse.RecordPage {
	r.t.Helper()
	return sim.Get[browse.RecordPage](r.API, "topics/t/records?"+query)
}

func TestRecordsAreFoundByPlaceTimeAndContent(t *testing.T) {
	run(t, func(r *rig) {
		client, began := r.client(kgo.ProducerBatchCompression(kgo.ZstdCompression())), time.Now()
		for i := range 10 {
			rec := &kgo.Record{Partition: int32(i % 2), Value: fmt.Append(nil, "v", i), Timestamp: began.Add(time.Duration(i) * time.Second)}
			if i == 7 {
				rec.Headers = []kgo.RecordHeader{{Key: "colour", Value: []byte("Grün")}}
			}
			must.NoError(r.t, client.ProduceSync(r.t.Context(), rec).FirstErr())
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
			equal(r, query, values(r.browse(query)), want)
		}
		page := r.browse("from=earliest&limit=4")
		all := values(page)
		for !page.AtEnd {
			page = r.browse("limit=4&cursor=" + url.QueryEscape(page.Cursor))
			all = append(all, values(page)...)
		}
		equal(r, "page after page", all, "[v0 v1 v2 v3 v4 v5 v6 v7 v8 v9]")

		time.AfterFunc(time.Second, func() { client.Produce(r.t.Context(), kgo.StringRecord("late"), nil) })
		equal(r, "the tail", values(r.browse("wait=true&cursor="+url.QueryEscape(page.Cursor))), "[late]")

		r.Want("GET topics/t/records?cursor=junk", 400, "cursor")
		r.Want("GET topics/t/records?partition=2", 404, "partition")
		r.Want("GET topics/t/partitions/1/records/5", 404, "5")
	}, kserve.Topic("t", 2, 3))
}

func TestRecordsCarryTheFateOfTheirTransaction(t *testing.T) {
	run(t, func(r *rig) {
		client := r.client(kgo.TransactionalID("x"))
		for _, value := range []string{"kept", "lost", "kept", "pending"} {
			must.NoError(r.t, client.BeginTransaction())
			must.NoError(r.t, client.ProduceSync(r.t.Context(), kgo.StringRecord(value)).FirstErr())
			if value != "pending" {
				must.NoError(r.t, client.EndTransaction(r.t.Context(), value == "kept"))
			}
		}
		r.Want(`POST topics/t/records {"value":"plain"}`, 201, "")
		equal(r, "all", values(r.browse("from=earliest")), "[kept:committed lost:aborted kept:committed pending:open plain]")
		r.Want("GET topics/t/partitions/0/records/2", 200, `"transaction":"aborted"`)
	}, kserve.Topic("t", 1, 3))
}

func TestALargeRecordIsCutInListsAndWholeAsADownload(t *testing.T) {
	run(t, func(r *rig) {
		value := bytes.Repeat([]byte("€uro "), 10<<20/7)
		must.NoError(r.t, r.client(kgo.ProducerBatchMaxBytes(16<<20)).ProduceSync(r.t.Context(), kgo.SliceRecord(value)).FirstErr())
		for path, limit := range map[string]int{"records": 5 << 10, "partitions/0/records/0": 257 << 10} {
			_, body := r.Send("GET topics/t/" + path)
			if len(body) > limit || !bytes.Contains(body, fmt.Appendf(nil, `"size":%d,"truncated":true,"text":"€uro`, len(value))) {
				t.Errorf("%s: %d bytes: %.200s", path, len(body), body)
			}
		}
		if _, body := r.Send("GET topics/t/partitions/0/records/0/value"); !bytes.Equal(body, value) {
			t.Errorf("the download has %d bytes of %d", len(body), len(value))
		}
	}, kserve.Topic("t", 1, 1), kserve.Set("message.max.bytes", "16777216"))
}

func TestProducingTellsNullFromEmptyAndTextFromBytes(t *testing.T) {
	run(t, func(r *rig) {
		r.Want(`POST topics/t/records {"key":"","value":null}`, 201, "")
		r.Want(`POST topics/t/records {"value":"00FF","encoding":"hex"}`, 201, "")
		r.Want("GET topics/t/partitions/0/records/0", 200, `"key":{"size":0,"truncated":false,"text":""},"value":null`)
		r.Want("GET topics/t/partitions/0/records/1", 200, `"key":null,"value":{"size":2,"truncated":false,"hex":"00ff"}`)
		r.Want(`POST topics/t/records {"value":"xyz","encoding":"hex"}`, 400, "hex")
		r.Want(`POST topics/t/records {"value":"a","count":1001}`, 400, "1000")
		r.Want(`POST topics/t/records {"value":"a","acks":0}`, 400, "acks")
	}, kserve.Topic("t", 1, 3))
}
