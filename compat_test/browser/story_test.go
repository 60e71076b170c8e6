//go:build ecosystem

package browser_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/kserve-broker/kserve/compat_test/internal/browser"
)

func replicaRow(broker int) string { return fmt.Sprintf(`.replica[data-key="%d"]`, broker) }

// seeBar waits until a replica's bar is drawn so many records long, of which so many are committed.
func seeBar(t *testing.T, p *browser.Page, broker, committed, end int) {
	t.Helper()
	p.Await(fmt.Sprintf(`[['.committed', %d], ['.pending', %d]].every(([part, records]) => {
		const bar = document.querySelector('%s ' + part), cells = getComputedStyle(bar).getPropertyValue('--cells');
		return Math.round(bar.offsetWidth / bar.parentNode.offsetWidth * cells) === records;
	})`, committed, end, replicaRow(broker)))
}

// rolesInPicture reads who leads the first partition, and one who follows.
func rolesInPicture(t *testing.T, p *browser.Page) (leader, follower int) {
	t.Helper()
	p.SeeIn(".partition", "3 of 3 in sync", "Leader")
	p.Eval(`+document.querySelector('.replica:has(.leader)').dataset.key`, &leader)
	return leader, leader%3 + 1
}

func TestConsoleShowsTheWatermarkWaitForAHeldFollower(t *testing.T) {
	c := startConsole(t, "--topic=orders:1:3", "replica.lag.time.max.ms=600000")
	c.call(t, http.MethodPost, "/topics/orders/records", `{"value":"paid","count":12}`)
	p := c.open(t, "#/topics/orders")
	leader, follower := rolesInPicture(t, p)
	p.See("High watermark 12")

	p.Click(fmt.Sprint("Hold back broker ", follower))
	p.SeeIn(".story", fmt.Sprintf("Broker %d has stopped copying, but lacks nothing yet", follower))
	p.Click("Send 5 records")
	p.Click("Write records")
	seeBar(t, p, leader, 12, 17)
	p.Click("Send 5 records")
	seeBar(t, p, leader, 12, 22)
	seeBar(t, p, follower, 12, 12)
	p.SeeIn(replicaRow(follower), "In sync", "Held back", "10 behind")
	p.SeeIn(".story", fmt.Sprintf("waits at 12 for broker %d", follower), "10 offsets more")
	p.Shot("held")

	p.Click(fmt.Sprint("Heal broker ", follower))
	p.See("High watermark 22")
	seeBar(t, p, follower, 22, 22)
}

func TestConsoleExplainsAShrunkenISR(t *testing.T) {
	c := startConsole(t, "--topic=orders:1:3", "replica.lag.time.max.ms=1000", "min.insync.replicas=2")
	p := c.open(t, "#/topics/orders")
	_, follower := rolesInPicture(t, p)
	p.Click(fmt.Sprint("Hold back broker ", follower))
	p.See("Held back")
	p.Click("Send 5 records")
	p.Click("Write records")
	p.See("High watermark 5", fmt.Sprintf("Broker %d is out of sync, so the high watermark no longer waits for it", follower))

	p.Click(fmt.Sprint("Hold back broker ", follower%3+1))
	p.SeeIn(replicaRow(follower%3+1), "Held back")
	p.Click("Send 5 records")
	p.See("Below minimum", "the high watermark stays at 5", "cannot see the 5 offsets past it")
	p.Shot("below-minimum")
	p.Click("Overview")
	p.See("Clients are affected", "fewer replicas in sync than min.insync.replicas")
	p.Click("Affected topics")
	p.SeeIn("tr", "orders", "1 below minimum")
}

func TestConsoleWorksByKeyboardAlone(t *testing.T) {
	p := startConsole(t).open(t, "#/")
	press := func(name string) {
		t.Helper()
		p.TabTo(name)
		p.Press(kb.Enter)
	}
	press("Dark theme")
	p.Await(`getComputedStyle(document.documentElement).colorScheme === 'dark'`)
	press("Topics")
	press("New topic")
	p.Await(`focusIsOn('Name')`)
	p.Press("orders", kb.Enter)
	leader, follower := rolesInPicture(t, p)

	press(fmt.Sprint("Hold back broker ", follower))
	p.Await(fmt.Sprintf(`focusIsOn('Heal broker %d') && named('Heal broker %[1]d')`, follower))
	p.Press(kb.Enter)
	p.Gone("Held back")

	press(fmt.Sprint("Kill broker ", leader))
	p.Await(`focusIsOn('Cancel')`)
	p.Press(kb.Escape)
	p.Await(fmt.Sprintf(`focusIsOn('Kill broker %d')`, leader))
	press("Send 5 records")
	press("Write records")
	p.See("High watermark 5", "leader epoch 0")

	press("Delete topic")
	p.Await(`focusIsOn('Cancel')`)
	p.Press(kb.Tab, kb.Enter)
	p.Allow("status of 404") // the page may ask about the topic once more as it goes
	p.See("No topics yet")
}

func TestConsolePagesThroughPartitionsAndSaysWhatIsMissing(t *testing.T) {
	c := startConsole(t, "--topic=wide:25:1", "--topic=orders:3:3")
	p := c.open(t, "#/topics/wide")
	p.See("1–10 of 25", "Partition 9")
	p.Click("Next")
	p.See("11–20 of 25", "Partition 19")
	p.Await(`document.querySelectorAll('.partition').length === 10`)
	p.Fill("Go to partition", "24")
	p.Press(kb.Enter)
	p.See("25–25 of 25", "Partition 24")
	p.Shot("paged")

	p.Click("Topics")
	p.See("wide", "orders")
	p.Shot("topics")
	p.Fill("Search topics", "<b>ord")
	p.See("No topic has “<b>ord” in its name.")

	p.Allow("status of 40")
	p.Click("New topic")
	p.Fill("Name", "orders")
	p.Click("Create")
	p.SeeIn("dialog .failure", "exists")
	p.Shot("new-topic")
	p.Go("#/topics/nowhere")
	p.See("Not found", `no topic "nowhere"`)
	p.Go("#/nowhere")
	p.See("There is no such page")
}

func TestConsoleChartsWhatIsProduced(t *testing.T) {
	c := startConsole(t, "--topic=orders:6:3")
	p := c.open(t, "#/")
	p.See("The cluster is healthy", "3 of 3", "Every leader is the preferred one")
	p.SeeIn(".chart", "Records in 0/s", "Peak 0/s")
	c.call(t, http.MethodPost, "/topics/orders/records", `{"value":"paid","count":1000}`)
	p.Await(`!shows('.chart', 'Records in', 'Peak 0/s') && !shows('.chart', 'Bytes in', 'Peak 0 B/s')`)
	p.Await(`document.querySelector('.chart .curve').getBBox().height > 90`)
	p.Shot("overview")

	p.Allow("net::ERR_")
	c.Cluster.Node(1).Kill()
	p.See("kserve is not answering", "The cluster is healthy")
}
