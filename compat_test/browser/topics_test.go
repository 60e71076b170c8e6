//go:build ecosystem

package browser_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestTopicPagesSayForWhomTheWatermarkWaits(t *testing.T) {
	options := []string{"--topic=orders:1:3", "min.insync.replicas=3", "replica.lag.time.max.ms=600000", "broker.session.timeout.ms=600000"}
	inEachLayout(t, options, func(t *testing.T, c console) {
		p := c.open(t, "#/topics/orders")
		p.SeeIn(".partition", "3 of 3 in sync", "High watermark 0")
		follower := c.aFollowerOfOrders(t)
		silence := struct{ kind, cause string }{"cut", "is cut off"}
		if c.separate() {
			silence.kind = "pause"
			silence.cause = "does not answer"
		}
		for i, f := range []struct{ kind, cause string }{{"hold", "is held back"}, {"fill-disk", "has a full disk"}, silence} {
			c.fault(t, f.kind, follower)
			c.call(t, http.MethodPost, "/topics/orders/records", `{"value":"paid","count":5,"acks":1}`)
			p.SeeIn(".picture", fmt.Sprintf("High watermark %d waits for broker %d", 5*i, follower))
			p.SeeIn(".partition", "Watermark waits", fmt.Sprintf("Broker %d %s.", follower, f.cause), "5 offsets more")
			p.SeeIn(replicaRow(follower), "5 behind")
			p.Shot("waits-" + f.kind)
			p.Click("Topics")
			p.SeeIn("tr", "orders", "1 waiting for a follower")
			p.Click("orders")
			c.heal(t)
			p.SeeIn(".partition", fmt.Sprint("High watermark ", 5*i+5), "Consumers read up to")
		}
	})
}

func TestTopicPagesMarkFiguresThatArePartialOrUnknown(t *testing.T) {
	inEachLayout(t, []string{"--topic=orders:3:1"}, func(t *testing.T, c console) {
		p := c.open(t, "#/topics/orders")
		p.Await(`document.querySelectorAll('.picture.marked').length === 3`)
		for partition := range int32(3) {
			c.write(t, partition, "paid", 10)
		}
		p.See("Offset span 30", "It is not a count of records")

		c.fault(t, "kill", 3)
		p.See("Offset span at least 20", "Size at least", "High watermark –")
		p.Await(`!named('Kill broker 3') && document.querySelectorAll('.partition button:disabled').length === 1`)
		p.Shot("partial")
		p.Click("Topics")
		p.SeeIn("tr", "orders", "at least 20")

		c.allowNodeDown(p)
		c.fault(t, "kill", 2)
		c.fault(t, "kill", 1)
		if c.separate() {
			p.SeeIn("#page", "This node is down and cannot see the others")
			p.Gone("at least")
			p.Gone("New topic")
		} else {
			p.Await(`[...document.querySelectorAll('td.num')].slice(-2).map((cell) => cell.textContent).join() === '–,–'`)
		}
		p.Gone("In sync")
		p.Shot("unknown")
	})
}

func TestATopicsPageAddsPartitionsAndOffersNothingThatIsRefused(t *testing.T) {
	inEachLayout(t, []string{"--topic=orders:1:3", "offsets.topic.num.partitions=1"}, func(t *testing.T, c console) {
		p := c.open(t, "#/topics/orders")
		p.Await(`named('Delete topic') && named('Kill broker 1')`)
		p.Await(fmt.Sprintf(`Boolean(named('Kill broker 2')) === %t`, !c.separate()))

		p.Allow("status of 409")
		p.Click("Add partitions")
		p.SeeIn("dialog", "It has 1 partition now", "moves many keys to another one")
		p.Fill("Partitions in all", "99999999")
		p.Click("Add")
		p.SeeIn("dialog .failure", "ask for fewer at a time")
		p.Shot("add-partitions")
		p.Fill("Partitions in all", "3")
		p.Click("Add")
		p.See("Topic orders has 3 partitions now")
		p.See("Partition 2")

		_, err := kadm.NewClient(c.client(t)).FetchOffsets(rig.Context(t), "billing") // This creates the coordinators' topic.
		must.NoError(t, err)
		p.Go("#/topics/__consumer_offsets")
		p.See("Partition 0", "High watermark 0")
		p.Await(`!named('Delete topic') && !named('Add partitions') && !named('Send 5 records')`)
	})
}
