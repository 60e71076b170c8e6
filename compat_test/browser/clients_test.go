//go:build ecosystem

package browser_test

import (
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestAClientsErrorNamesItsCauseAndOutlivesItsBroker(t *testing.T) {
	inEachLayout(t, []string{"--topic=orders:1:3", "message.max.bytes=1000"}, func(t *testing.T, c console) {
		c.of(2).call(t, http.MethodPost, "/topics/orders/partitions/0/leader", `{"broker":2}`)
		till := c.client(t, kgo.ClientID("till"), kgo.ProducerBatchCompression(kgo.NoCompression()))
		if till.ProduceSync(rig.Context(t), kgo.SliceRecord(make([]byte, 2000))).FirstErr() == nil {
			t.Fatal("the record was not too large")
		}
		p := c.open(t, "#/clients")
		cause := []string{"till", "MESSAGE_TOO_LARGE", "topic orders, partition 0", "the topic takes 1000"}
		p.SeeIn("tr", cause...)

		c.fault(t, "stop", 2)
		if c.separate() {
			p.See("This list is incomplete", "no answer from broker 2")
			p.Shot("clients-incomplete")
			c.restart(t, 2)
			p.Gone("This list is incomplete")
		}
		p.Go("#/clients?search=till+")
		p.SeeIn("tr", cause...)
		p.Shot("client-error")
	})
}

func TestARuleAndATraceActDespiteSpacesAndOutlastRestarts(t *testing.T) {
	inEachLayout(t, []string{"--topic=orders:3:1"}, func(t *testing.T, c console) {
		// Each broker is the only replica of one partition, so a record for each reaches broker 1 whenever that serves.
		produce := func(id string) {
			t.Helper()
			client := c.client(t, kgo.ClientID(id), kgo.RecordPartitioner(kgo.ManualPartitioner()))
			records := []*kgo.Record{{Partition: 0}, {Partition: 1}, {Partition: 2}}
			must.NoError(t, client.ProduceSync(rig.Context(t), records...).FirstErr())
		}
		p := c.open(t, "#/faults")
		p.Click("Add a rule")
		p.Fill("API", "Produce ")
		p.Fill("Topic", "orders ")
		p.Fill("Client id", "my till ")
		p.Fill("Times", "1")
		p.Click("Add rule")
		if c.separate() {
			p.See("NOT_ENOUGH_REPLICAS, on broker 1", "A cut needs the whole cluster", "A reset needs the whole cluster")
			p.Gone("Cut from")
			p.Gone("Reset the cluster")
		} else {
			p.See("on brokers 1, 2", "Cut from nodes", "Reset the cluster")
		}
		p.Shot("faults-offered")

		p.Go("#/trace?api=Produce+&topic=orders+")
		p.See("Waiting for requests")
		produce("my till")
		p.SeeIn("tr", "my till", "NOT_ENOUGH_REPLICAS", "fault 1")
		c.restart(t, 1)
		produce("after the broker")
		p.SeeIn("tr", "after the broker")

		p.Allow("net::ERR_")
		p.Allow("status of 503")
		p.Allow("status of 404")
		node := c.Cluster.Node(1)
		p.Await(holdOnePoll)
		p.Await("window.heldAt")
		must.NoError(t, node.Stop(rig.Context(t)))
		p.Await("releasePoll() ?? true")
		p.See("Reconnecting")
		must.NoError(t, node.Start())
		p.See("The trace was interrupted", "Live")
		p.Await(gapBeginsByHeldPoll)
		produce("after the process")
		p.SeeIn("tr", "after the process")
		p.SeeIn("tr", "my till")
		p.Shot("trace-gap")
	})
}

// holdOnePoll keeps the answer to the trace's next poll from the page until releasePoll is called.
const holdOnePoll = `window.fetch = ((plain) => async (url, options) => {
	const response = await plain(url, options);
	if (!url.includes('/traces/')) return response;
	window.fetch = plain;
	const body = await response.text();
	window.heldAt = new Date();
	await new Promise((resolve) => { window.releasePoll = resolve; });
	return new Response(body);
})(window.fetch.bind(window))`

// gapBeginsByHeldPoll holds if the latest gap in the trace began in the hour up to the held answer, and not when that arrived.
const gapBeginsByHeldPoll = `(([, hours, minutes, seconds, ms]) => {
	const hour = 3600000;
	const early = heldAt - new Date(heldAt).setHours(hours, minutes, seconds, ms);
	return (early + 24 * hour) % (24 * hour) < hour;
})(document.body.innerText.match(/requests from (\d+):(\d+):(\d+)\.(\d+)/))`

func TestAClientsPushedMetricsAreShownAsText(t *testing.T) {
	inEachLayout(t, []string{"--topic=orders:1:3"}, func(t *testing.T, c console) {
		p := c.open(t, "#/clients")
		p.Click("Metrics")
		p.See("No subscription asks for metrics")
		_, err := c.client(t).Request(rig.Context(t), &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeClientMetrics, ResourceName: "tills",
			Configs: []kmsg.AlterConfigsRequestResourceConfig{
				{Name: "metrics", Value: new("org.apache.kafka.")},
				{Name: "interval.ms", Value: new("200")}, {Name: "match", Value: new("client_id=.*till.*")},
			},
		}}})
		must.NoError(t, err)
		p.See("No client has pushed metrics yet", "tills")

		must.NoError(t, c.client(t, kgo.ClientID("<b>till</b>")).ProduceSync(rig.Context(t), kgo.StringRecord("tea")).FirstErr())
		p.SeeIn("tr", "<b>till</b>", "kgo")
		p.Shot("client-instances")
		p.Click("<b>till</b>")
		p.SeeIn("tr", "producer.connection.creation.total", "total")
		p.Shot("client-metrics")
	})
}
