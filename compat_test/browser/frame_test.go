//go:build ecosystem

package browser_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/browser"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// tooWide lists what a person would have to scroll sideways: the page itself, a table or a dialog.
const tooWide = `[document.documentElement, ...document.querySelectorAll('.scroll, dialog, #nav')]
	.filter((e) => e.scrollWidth > e.clientWidth).map((e) => (e.ariaLabel ?? e.tagName) + ' by ' + (e.scrollWidth - e.clientWidth))`

func TestNoPageScrollsSidewaysOnAPhone(t *testing.T) {
	long := func(word string) string { return strings.Repeat(word, 120/len(word)) }
	topic, group, client := long("orders"), long("billing"), long("invoicer")
	c := startConsole(t, "--topic="+topic+":2:3", "offsets.topic.num.partitions=1")
	member := c.client(t, kgo.ClientID(client), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
	produce := func() {
		must.NoError(t, member.ProduceSync(rig.Context(t), &kgo.Record{
			Topic: topic, Key: []byte(long("key")), Value: []byte(long("value")),
			Headers: []kgo.RecordHeader{{Key: long("name"), Value: []byte(long("header"))}},
		}).FirstErr())
	}
	produce()
	must.NoError(t, member.CommitRecords(rig.Context(t), member.PollRecords(rig.Context(t), 1).Records()...))
	produce()
	c.call(t, http.MethodPost, "/faults", fmt.Sprintf(`{"kind":"drop","client_id":%q,"topic":%q}`, long("other"), topic))

	p := c.open(t, "#/")
	fits := func(name string, texts ...string) {
		t.Helper()
		p.Resize(browser.Narrow)
		p.See(texts...)
		var wide []string
		p.Eval(tooWide, &wide)
		if len(wide) > 0 {
			t.Errorf("%s is too wide: %q", name, wide)
		}
		p.Shot("phone-" + name)
	}
	for _, page := range []struct{ name, address, shows string }{
		{"overview", "#/", "127.0.0.1"},
		{"topics", "#/topics", topic},
		{"partitions", "#/topics/" + topic, "High watermark"},
		{"settings", "#/topics/" + topic + "/settings", "retention.ms"},
		{"groups", "#/groups", group},
		{"group", "#/group?name=" + group, client},
		{"clients", "#/clients", client},
		{"faults", "#/faults", long("other")},
		{"timeline", "#/timeline", "Broker 1 is active"},
		{"records", "#/topics/" + topic + "/records", "keykey"},
	} {
		p.Go(page.address)
		fits(page.name, page.shows)
	}
	p.Eval(`document.querySelector('tbody button').click() ?? null`, new(any))
	fits("record", long("header"))
	p.Go("#/trace?api=Produce")
	p.SeeIn(".badge", "Live")
	produce()
	fits("trace", client)
}

func TestNoLabelCoversAReplicasBar(t *testing.T) {
	c := startConsole(t, "--topic=orders:1:3", "replica.lag.time.max.ms=600000")
	p := c.open(t, "#/topics/orders")
	p.SeeIn(".partition", "3 of 3 in sync", "High watermark 0")
	follower := c.aFollowerOfOrders(t)
	// These records fill the axis, so the bars and the high watermark reach its right end.
	c.call(t, http.MethodPost, "/topics/orders/records", `{"value":"paid","count":38}`)
	c.fault(t, "hold", follower)
	c.call(t, http.MethodPost, "/topics/orders/records", `{"value":"paid","acks":1}`)
	p.SeeIn(replicaRow(follower), "Held back", "(1 behind)")
	p.Shot("full-axis")

	const covering = `[...document.querySelectorAll('.replica .badge')].filter((badge) => {
		const label = badge.getBoundingClientRect();
		const bar = badge.closest('.replica').querySelector('.cells').getBoundingClientRect();
		return label.left < bar.right && bar.left < label.right && label.top < bar.bottom && bar.top < label.bottom;
	}).map((badge) => badge.innerText)`
	for _, width := range []int64{browser.Narrow, 1280} {
		p.Resize(width)
		var labels []string
		p.Eval(covering, &labels)
		if len(labels) > 0 {
			t.Errorf("at %d px, %q cover a bar", width, labels)
		}
	}
}

func TestACommittedValueHasNoBackground(t *testing.T) {
	c := startConsole(t, "--topic=orders:1:1", "transaction.state.log.num.partitions=1")
	producer := c.client(t, kgo.TransactionalID("till"))
	must.NoError(t, producer.BeginTransaction())
	must.NoError(t, producer.ProduceSync(rig.Context(t), kgo.StringRecord("paid")).FirstErr())
	must.NoError(t, producer.EndTransaction(rig.Context(t), kgo.TryCommit))
	p := c.open(t, "#/topics/orders/records?tail=on")
	p.SeeIn(".record-value", "committed", "paid")
	p.Await(`getComputedStyle(document.querySelector('.record-value')).backgroundColor === 'rgba(0, 0, 0, 0)'`)
}

func TestTheFocusStaysNearAControlThatVanishes(t *testing.T) {
	c := startConsole(t, "--topic=orders:1:3")
	c.call(t, http.MethodPatch, "/topics/orders/configs", `{"set":{"retention.ms":"3600000"}}`)
	p := c.open(t, "#/topics/orders/settings")
	// The button goes, and its row moves down among the settings that have their defaults.
	p.Click("Revert retention.ms")
	p.Click("Use the default")
	p.Gone("set on this topic")
	p.Await(`focusIsOn('Change retention.ms')`)

	// The whole table goes.
	c.call(t, http.MethodPost, "/faults", `{"kind":"drop","client_id":"nobody"}`)
	p.Go("#/faults")
	p.Await(`(named('Heal fault 1')?.focus(), focusIsOn('Heal fault 1'))`)
	p.Press(kb.Enter)
	p.See("No faults are in force")
	p.Await(`document.activeElement.closest('.card')?.innerText.includes('No faults are in force')`)
}
