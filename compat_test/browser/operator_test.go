//go:build ecosystem

package browser_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func (c console) client(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.Cluster.Addrs()...), kgo.DefaultProduceTopic("orders"))...)
	must.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// join has a member of a group read one record of orders, and commit it.
func (c console) join(t *testing.T, group, clientID string) *kgo.Client {
	t.Helper()
	member := c.client(t, kgo.ConsumerGroup(group), kgo.ClientID(clientID), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	must.NoError(t, member.CommitRecords(rig.Context(t), member.PollRecords(rig.Context(t), 1).Records()...))
	return member
}

func TestConsoleFromANewTopicThroughAFailoverToAReset(t *testing.T) {
	c := startConsole(t, "offsets.topic.num.partitions=1")
	p := c.open(t, "#/topics")
	p.Click("New topic")
	p.Fill("Name", "orders")
	p.Click("Create")
	leader, follower := rolesInPicture(t, p)

	p.Click("Records")
	p.See("No records yet")
	c.call(t, http.MethodPost, "/topics/orders/records", `{"key":"order-1","value":"{\"item\":\"tea\"}","count":7}`)
	p.Click("Produce a record")
	p.Fill("Key", "order-2")
	p.Fill("Value", `{"item":"kettle","id":12345678901234567890,"tags":["gift"]}`)
	p.Click("Add a header")
	p.Fill("Header 1 name", "origin")
	p.Fill("Header 1 value", "shop")
	p.Shot("produce")
	p.Click("Produce")
	p.See("Wrote 1 record to partition 0 at offset 7", "8 records")
	p.Shot("records")
	p.Fill("Search", "KETTLE")
	p.Click("Show")
	p.See("1 found in", "newest first")
	p.Click("Open offset 7 of partition 0")
	p.SeeIn("dialog", "JSON", `"id": 12345678901234567890`, "origin", "shop")
	p.Shot("record")
	p.Click("Close")

	p.Click("Partitions")
	p.Click(fmt.Sprint("Kill broker ", leader))
	p.Click("Kill broker")
	p.See("2 of 3 in sync · leader epoch 1")
	p.Await(fmt.Sprintf(`!document.querySelector('%s .leader')`, replicaRow(leader)))
	c.call(t, http.MethodPost, "/topics/orders/records", `{"value":"later","count":4}`)
	seeBar(t, p, follower, 12, 12)
	p.Shot("killed")
	p.Click(fmt.Sprint("Heal broker ", leader))
	p.See("3 of 3 in sync")
	seeBar(t, p, leader, 12, 12)
	p.Click("Timeline")
	p.See("election", "ISR shrank", "ISR grew")
	p.Shot("timeline")

	member := c.join(t, "billing", "invoicer")
	p.Click("Groups")
	p.SeeIn("tr", "billing", "11")
	p.Shot("groups")
	p.Click("billing")
	p.See("invoicer")
	p.Shot("group")
	p.See("stop its consumers first")
	p.Gone("Reset offsets")
	member.Close()
	p.Click("Reset offsets")
	p.Fill("Move to", "An offset")
	p.Fill("Offset", "9")
	member = c.join(t, "billing", "latecomer")
	p.See("latecomer")
	p.Allow("status of 409")
	p.Click("Reset")
	p.SeeIn("dialog .failure", "stop its consumers")
	p.Shot("group-reset")
	member.Close()
	p.Click("Reset")
	p.See("Moved 1 offset. The group is 3 offsets behind")
	if at := c.client(t, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders")).PollRecords(rig.Context(t), 1).Records(); len(at) != 1 || at[0].Offset != 9 {
		t.Errorf("the group goes on at %v, want offset 9", at)
	}
}

func TestConsoleKeepsMarkupAsText(t *testing.T) {
	const markup = `"><img src=x onerror=alert(1) class=planted><script>alert(1)</script>`
	c := startConsole(t, "--topic=orders:1:3", "offsets.topic.num.partitions=1")
	producer := c.client(t, kgo.ClientID(markup))
	produce := func() {
		must.NoError(t, producer.ProduceSync(rig.Context(t), &kgo.Record{
			Key: []byte("key" + markup), Value: []byte("value" + markup), Headers: []kgo.RecordHeader{{Key: "name" + markup, Value: []byte("header" + markup)}},
		}).FirstErr())
	}
	produce()
	c.join(t, "group"+markup, "member"+markup)
	p := c.open(t, "#/topics/orders/records")
	see := func(texts ...string) {
		t.Helper()
		p.See(texts...)
		p.Await(`!document.querySelector('.planted, body script')`)
	}
	see("key"+markup, "value"+markup)
	p.Click("Open offset 0 of partition 0")
	see("name"+markup, "header"+markup)
	p.Go("#/groups")
	p.Click("group" + markup)
	see("group"+markup, "member"+markup)
	p.Go("#/clients")
	p.Click("Trace " + markup)
	p.See("Live")
	produce()
	p.Click("Produce")
	see("Produce v", markup)
	p.Allow("status of 404")
	p.Go("#/group?name=" + url.QueryEscape(markup))
	see("Not found", markup)

	// Should a page ever slip, the policy stands behind it.
	p.Allow("Content Security Policy")
	p.Allow("Trusted")
	p.Await(`(() => { try { document.body.append(Object.assign(document.createElement('script'), { text: 'window.ran = true' })); } catch {} return !window.ran; })()`)
}

func TestConsoleMarksAbortedAndBinaryRecordsAndTailsLargeOnes(t *testing.T) {
	c := startConsole(t, "--topic=orders:1:1", "message.max.bytes=16777216", "transaction.state.log.num.partitions=1")
	ctx, txn := rig.Context(t), c.client(t, kgo.TransactionalID("till"))
	must.NoError(t, txn.BeginTransaction())
	must.NoError(t, txn.ProduceSync(ctx, kgo.StringRecord("cancelled")).FirstErr())
	must.NoError(t, txn.EndTransaction(ctx, kgo.TryAbort))
	c.call(t, http.MethodPost, "/topics/orders/records", `{"value":"00ff10","encoding":"hex"}`)
	p := c.open(t, "#/topics/orders/records")
	p.Click("Live tail")
	p.SeeIn("tr", "aborted", "cancelled")
	p.SeeIn("tr", "hex", "00 ff 10")

	large := kgo.SliceRecord(bytes.Repeat([]byte(`{"a":[1,2,3]}`), 10<<20/13))
	must.NoError(t, c.client(t, kgo.ProducerBatchMaxBytes(16<<20)).ProduceSync(ctx, large).FirstErr())
	p.Click(fmt.Sprintf("Open offset %d of partition 0", large.Offset))
	p.SeeIn("dialog", "10 MiB, of which this is the start", "Download")
	// What keeps the page quick is that it neither receives nor lays out more than the record's start.
	p.Await(`document.querySelector('dialog').textContent.length > 60_000 && document.body.textContent.length < 100_000`)
	p.Await(`performance.getEntriesByType('resource').every((e) => e.decodedBodySize < 400_000)`)
	p.Shot("large-record")
}

func TestConsoleChangesASetting(t *testing.T) {
	p := startConsole(t, "--topic=orders:1:3").open(t, "#/topics/orders/settings")
	p.Allow("status of 400")
	p.Click("Change retention.ms")
	p.Fill("Value", "soon")
	p.Click("Save")
	p.SeeIn("dialog .failure", "soon")
	p.Fill("Value", "3600000")
	p.Press(kb.Enter)
	p.SeeIn("tr", "retention.ms", "set on this topic", "3600000")
	p.Shot("settings")
	p.Click("Revert retention.ms")
	p.Click("Use the default")
	p.Gone("set on this topic")
}

func TestConsoleInjectsAFaultAndShowsWhoMetIt(t *testing.T) {
	c := startConsole(t, "--topic=orders:1:3")
	p := c.open(t, "#/faults")
	p.Click("Add a rule")
	p.Fill("API", "Produce")
	p.Fill("Times", "1")
	p.Shot("rule")
	p.Click("Add rule")
	p.Click("Cut from clients: broker 3")
	p.Click("Cut from clients")
	p.See("Produce requests fail with NOT_ENOUGH_REPLICAS", "Node 3: cut from clients")
	p.Shot("faults")
	p.Click("Heal fault 2")
	p.Gone("Node 3:")

	p.Click("Trace")
	p.See("Waiting for requests")
	must.NoError(t, c.client(t, kgo.ClientID("till")).ProduceSync(rig.Context(t), kgo.StringRecord("a")).FirstErr())
	p.SeeIn("tr", "till", "Produce", "NOT_ENOUGH_REPLICAS", "fault 1")
	p.Click("Pause")
	p.Shot("trace")
	p.Click("Produce")
	p.SeeIn("dialog", "Request", "Response", "orders")
	p.Shot("request")
	p.Go("#/clients")
	p.SeeIn("tr", "till", "kgo", "NOT_ENOUGH_REPLICAS")
	p.Shot("clients")

	c.call(t, http.MethodPost, "/topics", `{"name":"scratch"}`)
	p.Click("Faults")
	p.Click("Reset the cluster")
	p.Click("Reset")
	p.See("back at its seed")
	p.Click("Topics")
	p.See("orders")
	p.Gone("scratch")
}
