//go:build ecosystem

package browser_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/browser"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// holdChanges keeps the page's requests for a change from leaving, until the test calls release() or lose() in the page.
func holdChanges(p *browser.Page) {
	p.Await(`(() => {
		const real = window.fetch;
		window.fetch = (url, options) => options.method === 'GET' ? real(url, options) : new Promise((resolve, reject) => {
			window.release = () => { resolve(real(url, options)); return true; };
			window.lose = () => { reject(new TypeError('the connection broke')); return true; };
		});
		return true;
	})()`)
}

func TestConsoleTellsOfAWriteThatWaitsForAHeldFollower(t *testing.T) {
	inEachLayout(t, []string{"--topic=orders:1:3", "replica.lag.time.max.ms=600000"}, func(t *testing.T, c console) {
		c.write(t, 0, "first", 1)
		c.fault(t, "hold", c.aFollowerOfOrders(t))
		p := c.open(t, "#/topics/orders/records")
		p.Allow("status of 504")
		p.Click("Produce a record")
		p.Fill("Value", "paid")
		p.Await(`(named('Produce').click(), named('Cancel').click(), true)`) // in one step, which no answer can come between
		p.SeeIn(".toast.warn", "has 1 record in its log, and waits for the in-sync replicas")
		var settled []string // These toasts go by themselves, so waiting for their absence would prove nothing.
		p.Eval(`[...document.querySelectorAll('.toast.ok, .toast.bad')].map((toast) => toast.innerText)`, &settled)
		if len(settled) > 0 {
			t.Errorf("while the write waits, the page also says %q", settled)
		}
		p.Shot("write-waits")
		p.Click("Topics")
		c.heal(t)
		p.SeeIn(".toast.ok", "Wrote 1 record to partition 0 of orders")
		p.Gone("waits for the in-sync replicas")

		p.Click("orders")
		p.Click("Send 5 records")
		p.Click("Write records")
		p.SeeIn(".toast.ok", "Wrote 5 records to partition 0 at offset 2. Only the leader was waited for.")
	})
}

func TestConsoleDoesNotTakeANewTopicsRecordsForAWriteThatWaited(t *testing.T) {
	c := startConsole(t, "--topic=orders:1:3", "replica.lag.time.max.ms=600000")
	c.write(t, 0, "first", 1)
	c.fault(t, "hold", c.aFollowerOfOrders(t))
	p := c.open(t, "#/topics/orders/records")
	p.Allow("status of 504")
	p.Allow("status of 404")
	p.Click("Produce a record")
	p.Click("Produce")
	p.SeeIn(".toast.warn", "waits for the in-sync replicas")
	p.Await(`performance.getEntriesByType('resource').some((e) => e.name.includes('/orders/partitions?'))`)

	// A hidden tab does not poll, and so misses the time in which there is no such topic.
	p.Await(`Object.defineProperty(document, 'hidden', { value: true, configurable: true })`)
	c.call(t, http.MethodDelete, "/topics/orders", "")
	c.call(t, http.MethodPost, "/topics", `{"name":"orders","partitions":1}`)
	p.Await(`delete document.hidden && document.dispatchEvent(new Event('visibilitychange'))`)
	p.SeeIn(".toast.warn", "Topic orders has been deleted, and 1 record with it")
}

func TestConsoleTellsTheOutcomeOfADialogThatWasClosed(t *testing.T) {
	c := startConsole(t, "--topic=orders:1:3")
	p := c.open(t, "#/topics")
	p.Allow("status of 409")
	holdChanges(p)
	create := func(name string) {
		t.Helper()
		p.Click("New topic")
		p.Fill("Name", name)
		p.Click("Create")
	}

	create("orders")
	p.Press(kb.Escape)
	p.See("was already sent")
	p.Await("release()")
	p.SeeIn(".toast.bad", "New topic", "exists")
	p.Gone("was already sent")

	create("lost")
	p.Click("Cancel")
	p.See("was already sent")
	p.Await("lose()")
	p.SeeIn(".toast.warn", "it is not known whether this was done")

	create("late")
	p.Await(`location.hash = '#/groups'`)
	p.See("was already sent")
	p.Await("release()")
	p.SeeIn(".toast.ok", "New topic: done")
	p.Await(`location.hash === '#/groups'`)
}

func TestConsoleProducesEachFieldAsItIsGiven(t *testing.T) {
	// With one replica, no write depends on a follower's speed.
	inEachLayout(t, []string{"--topic=orders:1:1"}, func(t *testing.T, c console) {
		p := c.open(t, "#/topics/orders/records")
		p.Click("Produce a record")
		p.Fill("Key", "1234")
		p.Fill("Value", "00 ff")
		p.Fill("Value encoding", "Hex")
		for i, header := range [][2]string{{"tries", "10"}, {" a=b ", "  two\nlines "}, {"raw", "fe01"}, {"empty", ""}, {"null", ""}} {
			p.Click("Add a header")
			p.Fill(fmt.Sprintf("Header %d name", i+1), header[0])
			p.Fill(fmt.Sprintf("Header %d value", i+1), header[1])
		}
		p.Fill("Header 3 value encoding", "Hex")
		p.Click("Header 5 value is null")
		p.Shot("produce-fields")
		p.Click("Produce")
		p.See("Wrote 1 record to partition 0 at offset 0")

		p.Click("Produce a record")
		p.Click("Produce")
		p.See("at offset 1")
		p.Click("Produce a record")
		p.Click("Key is null")
		p.Click("Value is null")
		p.Click("Produce")
		p.See("at offset 2")

		consumer := c.client(t, kgo.ConsumeTopics("orders"))
		for _, want := range []string{
			`"1234" "\x00\xff" "tries"="10" " a=b "="  two\nlines " "raw"="\xfe\x01" "empty"="" "null"=null`, `null ""`, `"" null`,
		} {
			fetches := consumer.PollRecords(rig.Context(t), 1)
			must.NoError(t, fetches.Err())
			if got := spellRecord(fetches.Records()[0]); got != want {
				t.Errorf("a consumer reads %s, want %s", got, want)
			}
		}

		p.Click("Open offset 0 of partition 0")
		p.SeeIn("dialog tr", "␣a=b␣", "␣×2two lines␣")
		p.Await(`[...document.querySelectorAll('dialog .absent')].map((e) => e.innerText).join() === 'empty,null'`)
		p.Shot("record-fields")
		catchDownloads(p)
		p.Click("Download header 3")
		p.Await(`saved.at(-1) === 'orders-0-0-header-2.bin 254,1'`)
		p.Click("Download the key")
		p.Await(`saved.at(-1) === 'orders-0-0-key.bin 49,50,51,52'`)
	})
}

func spellRecord(r *kgo.Record) string {
	spell := func(b []byte) string {
		if b == nil {
			return "null"
		}
		return fmt.Sprintf("%q", b)
	}
	text := spell(r.Key) + " " + spell(r.Value)
	for _, h := range r.Headers {
		text += fmt.Sprintf(" %q=%s", h.Key, spell(h.Value))
	}
	return text
}

// catchDownloads has the page list what it would save, as a name and bytes, in window.saved.
func catchDownloads(p *browser.Page) {
	p.Await(`(() => {
		let blob;
		URL.createObjectURL = (content) => { blob = content; return 'blob:caught'; };
		HTMLAnchorElement.prototype.click = async function () {
			saved.push(this.download + ' ' + new Uint8Array(await blob.arrayBuffer()));
		};
		return window.saved = [];
	})()`)
}

func TestConsoleRefusesToDownloadAnotherRecord(t *testing.T) {
	inEachLayout(t, []string{"--topic=orders:1:3"}, func(t *testing.T, c console) {
		c.write(t, 0, "A", 1)
		p := c.open(t, "#/topics/orders/records")
		p.Allow("status of 404")
		catchDownloads(p)
		p.Click("Open offset 0 of partition 0")
		p.Click("Download the value")
		p.Await(`saved.join() === 'orders-0-0.bin 65'`)

		c.call(t, http.MethodDelete, "/topics/orders", "")
		c.call(t, http.MethodPost, "/topics", `{"name":"orders","partitions":1}`)
		c.write(t, 0, "B", 1)
		p.Click("Download the value")
		p.SeeIn("dialog .failure", "This record is gone")
		p.Await(`saved.length === 1`)
	})
}

func TestConsoleMarksInvisibleCharactersAndLeavesRealTextAlone(t *testing.T) {
	c := startConsole(t, "--topic=orders:1:1")
	const (
		family   = "👨\u200d👩\u200d👧 ❤\ufe0f 1\ufe0f\u20e3 🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
		persian  = "می\u200cخواهم"
		document = `{"n":12345678901234567890, "n":1.0e2,"s":"\u0041` + "\u202e" + `","א":"ב","o":{ }}`
	)
	record := kgo.KeyStringRecord("pay\u200bment ", document)
	must.NoError(t, c.client(t).ProduceSync(rig.Context(t), record).FirstErr())
	p := c.open(t, "#/topics/orders/records")
	p.SeeIn("tr", "payZWSPment␣", "RLO")
	// The key stands to the left of its value, although both are written from right to left.
	p.Await(`(() => {
		const letters = [...document.querySelectorAll('td .verbatim')].flatMap((e) => [...e.childNodes])
			.filter((n) => /^[אב]$/.test(n.data));
		const [key, value] = letters.map((n) => { const r = new Range(); r.selectNode(n); return r.getBoundingClientRect().x; });
		return key < value;
	})()`)
	p.Click("Open offset 0 of partition 0")
	p.SeeIn("dialog", `{ "n": 12345678901234567890, "n": 1.0e2, "s": "\u0041RLO", "א": "ב", "o": {} }`)
	p.Shot("invisible")
	p.Click("Show as written")
	p.SeeIn("dialog", `{"n":12345678901234567890, "n":1.0e2,`)

	for text, want := range map[string]string{
		family:                    family,
		persian:                   "\u2068" + persian + "\u2069",
		"a\u200cb\u200d":          "a⟨ZWNJ⟩b⟨ZWJ⟩",
		"a\ufe0f ❤\ufe0f\ufe0f":   "a⟨U+FE0F⟩ ❤\ufe0f⟨U+FE0F⟩",
		"🏴\U000e0041\U000e007f":   "🏴⟨U+E0041⟩⟨U+E007F⟩",
		"\u2069\u202ea\u00a0b":    "⟨U+2069⟩⟨RLO⟩a⟨NBSP⟩b",
		" a  b\x1b\u009b\u3164  ": "⟨␣⟩a  b⟨U+001B⟩⟨U+009B⟩⟨U+3164⟩⟨␣×2⟩",
		"a\r\n":                   `a⟨\r⟩⟨\n⟩`,
	} {
		literal, err := json.Marshal(text)
		must.NoError(t, err)
		var got string
		p.Eval(fmt.Sprintf(`import(new URL('ui/lib/text.js', location)).then((m) => m.userString(%s))`, literal), &got)
		if got != want {
			t.Errorf("%+q is shown as %+q, want %+q", text, got, want)
		}
	}
}

func TestConsoleMarksInvisibleCharactersInIDs(t *testing.T) {
	c := startConsole(t, "--topic=orders:1:1", "offsets.topic.num.partitions=1", "group.initial.rebalance.delay.ms=0")
	c.write(t, 0, "paid", 1)
	c.join(t, "billing ", "in\u202evoicer")
	p := c.open(t, "#/groups")
	p.Click("billing␣")
	p.SeeIn("h1", "billing␣")
	p.SeeIn("tr", "inRLOvoicer")
	p.Await(`!document.body.innerText.includes('\u202e')`)
	p.Click("Clients")
	p.SeeIn("h1", "Clients")
	p.SeeIn("tr", "inRLOvoicer")
	p.Await(`!document.body.innerText.includes('\u202e')`)
}
