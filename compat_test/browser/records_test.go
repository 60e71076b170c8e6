//go:build ecosystem

package browser_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/browser"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const recordsAddress = "#/topics/orders/records"

func TestConsoleFindsRecordsAndCountsThem(t *testing.T) {
	inEachLayout(t, []string{"--topic=orders:3:1"}, func(t *testing.T, c console) {
		const total = 100_000
		ctx := rig.Context(t)
		client := c.client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
		began := time.Now().Add(-time.Hour).Truncate(time.Second)
		timeOf := func(i int) time.Time { return began.Add(time.Duration(i) * time.Millisecond) }
		for i := range total {
			rec := &kgo.Record{Partition: int32(i % 3), Timestamp: timeOf(i), Key: fmt.Append(nil, "k", i)}
			rec.Value = fmt.Appendf(nil, `{"order":%d,"note":"long enough that a phone cannot show it on one line"}`, i)
			rec.Headers = []kgo.RecordHeader{{Key: "shard", Value: fmt.Append(nil, i%50_000)}}
			client.Produce(ctx, rec, nil)
		}
		must.NoError(t, client.Flush(ctx))

		p := c.open(t, recordsAddress)
		p.SeeIn("tbody tr:first-child", "k99999")
		p.Click("Read older")
		p.See("100 records read", "newest first")
		p.SeeIn("tbody tr:last-child", "k99900")

		p.Fill("Start at", "Earliest")
		p.Fill("Search", "K42")
		p.Press(kb.Enter)
		p.See("50 found")
		p.Click("Read on")
		p.See("100 found")
		p.Click("Search to the end")
		p.See("1,111 found in 100,000 records searched", "the table keeps the last 250", "end of the log")
		p.Fill("Search", "")

		p.Fill("Exact key", "k42")
		p.Press(kb.Enter)
		p.Await(`document.querySelector('.records .pager')?.innerText.startsWith('1 found in 100,000 records searched')`)
		p.Fill("Exact key", "")
		p.Fill("Start at", "Latest")
		p.Fill("Header name", "shard")
		p.Fill("Header value", "7")
		p.Press(kb.Enter)
		p.See("2 found in 100,000 records searched", "start of the log")
		p.SeeIn("tbody tr:first-child", "k50007")
		p.Shot("records-found")

		p.Resize(browser.Narrow)
		p.Await(`[document.documentElement, ...document.querySelectorAll('.scroll, td .line')]
			.every((e) => e.scrollWidth <= e.clientWidth)`)
		p.Eval(`document.querySelector('td.record-key').click() ?? null`, new(any))
		p.SeeIn("dialog", "k50007")
		p.Press(kb.Escape)

		var zone, shown string
		p.Eval(`Intl.DateTimeFormat().resolvedOptions().timeZone`, &zone)
		p.Eval(`document.querySelector('tbody tr [data-title="Time"]').textContent`, &shown)
		p.Fill("Header name", "")
		p.Fill("Header value", "")
		p.Fill("Start at", "A time")
		for _, start := range []struct{ time, key string }{
			{shown, "k50007"},
			{fmt.Sprint(timeOf(73_421).UnixMilli()), "k73421"},
			{timeOf(1234).In(time.FixedZone("", 5*3600+1800)).Format(time.RFC3339Nano), "k1234"},
		} {
			p.Fill("Time ("+zone+")", start.time)
			p.Press(kb.Enter)
			p.SeeIn("tbody tr:first-child", start.key)
		}

		// Each broker leads one partition, which has no other replica.
		c.fault(t, "kill", 3)
		p.Fill("Exact key", "absent")
		p.Press(kb.Enter)
		p.See("Left out: partition", "Not every partition could be read", "1 partition left out")
		p.Gone("end of the log")
	})
}

func TestConsoleTailsTransactionsFromAStartBeyondTheEnd(t *testing.T) {
	inEachLayout(t, []string{"--topic=orders:1:3", "transaction.state.log.num.partitions=1"}, func(t *testing.T, c console) {
		ctx := rig.Context(t)
		p := c.open(t, recordsAddress+"?offset=2")
		p.See("No records from this offset on")
		p.Click("Live tail")
		p.SeeIn(".records .badge", "Live")
		p.Await(`location.hash.includes('offset=2') && named('Start at').value === 'offset'`)
		c.write(t, 0, "early", 2)

		clients := map[string]*kgo.Client{}
		for _, id := range []string{"paid", "cancelled"} {
			clients[id] = c.client(t, kgo.TransactionalID(id), kgo.TransactionTimeout(rig.Patience))
			must.NoError(t, clients[id].BeginTransaction())
			must.NoError(t, clients[id].ProduceSync(ctx, kgo.StringRecord(id)).FirstErr())
			p.SeeIn("tr", "open transaction", id)
		}
		p.See("2 records read")
		p.Gone("early")
		must.NoError(t, clients["cancelled"].EndTransaction(ctx, kgo.TryAbort))
		p.SeeIn("tr", "aborted", "cancelled")
		p.SeeIn("tr", "open transaction", "paid")

		p.Click("Live tail") // rows that were read without the tail change too
		p.See("end of the log", "open transaction")
		must.NoError(t, clients["paid"].EndTransaction(ctx, kgo.TryCommit))
		p.SeeIn("tr", "committed", "paid")
	})
}

func TestConsoleTailKeepsUpWithTwoThousandRecordsASecond(t *testing.T) {
	inEachLayout(t, []string{"--topic=orders:3:1"}, func(t *testing.T, c console) {
		const perSecond = 2000
		client := c.client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
		p := c.open(t, recordsAddress+"?tail=on")
		p.SeeIn(".records .badge", "Live")

		var (
			sent    atomic.Int64
			sending sync.WaitGroup
		)
		ctx, stop := context.WithCancel(rig.Context(t))
		defer sending.Wait()
		defer stop()
		sending.Go(func() {
			for began := time.Now(); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				for float64(sent.Load()) < time.Since(began).Seconds()*perSecond {
					n := sent.Add(1)
					client.Produce(t.Context(), &kgo.Record{Partition: int32(n % 3), Value: fmt.Append(nil, n)}, nil)
				}
			}
		})
		const newest = `Number(document.querySelector('tbody .record-value')?.textContent)`
		p.Await(fmt.Sprintf(`%s > %d && shows('.records .badge', 'Live')`, newest, 4*perSecond))
		var shown int64
		p.Eval(newest, &shown)
		t.Logf("the tail is %.2f s behind", float64(sent.Load()-shown)/perSecond)
		stop()
		sending.Wait()
		must.NoError(t, client.Flush(rig.Context(t)))

		// The sum shows that no record is lost or counted twice, and that some were skipped.
		p.Await(fmt.Sprintf(`[/Skipped ([\d,]+) offsets/, /([\d,]+) records read/]
			.reduce((sum, figure) => sum + Number(figure.exec(document.body.innerText)?.[1].replaceAll(',', '')), 0) === %d`, sent.Load()))
		p.Shot("records-tail")

		c.fault(t, "pause", 3)
		p.SeeIn(".records .badge", "Incomplete")
		p.See("Left out: partition")
		c.heal(t)
		p.SeeIn(".records .badge", "Live")
	})
}
