//go:build ecosystem

package browser_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/browser"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// A console is a cluster of three brokers, as the HTTP address of one of its processes shows it.
type console struct {
	Cluster *rig.Cluster
	URL     string
	// Token is empty unless call and open are to present one.
	Token string

	// urls has the address of each process.
	urls []string
}

// inEachLayout runs a test against three brokers in one process, and against three processes that need a token.
func inEachLayout(t *testing.T, options []string, test func(t *testing.T, c console)) {
	t.Helper()
	t.Run("one process", func(t *testing.T) { test(t, startConsole(t, options...)) })
	t.Run("three processes", func(t *testing.T) { test(t, startProcesses(t, options...)) })
}

// startConsole starts three brokers in one process. It takes settings as name=value, and flags as --name=value.
func startConsole(t *testing.T, options ...string) console {
	t.Helper()
	return startLayout(t, kserve.OneProcess, options)
}

// startProcesses starts three processes with --voters and a token, and returns the console of broker 1. Each process gets all the options.
// The topics of --topic=name:partitions:factor are created once all three are ready. As a seed, they would be placed on whichever
// brokers were active first.
func startProcesses(t *testing.T, options ...string) console {
	t.Helper()
	const token = "open-sesame-0123456789"
	var topics [][]string
	flags := []string{"--http-token=" + token}
	for _, option := range options {
		if topic, ok := strings.CutPrefix(option, "--topic="); ok {
			topics = append(topics, strings.Split(topic, ":"))
		} else {
			flags = append(flags, option)
		}
	}
	c := startLayout(t, kserve.Combined, flags)
	c.Token = token
	for _, topic := range topics {
		body := fmt.Sprintf(`{"name":%q,"partitions":%s,"replication_factor":%s}`, topic[0], topic[1], topic[2])
		c.call(t, http.MethodPost, "/topics", body)
	}
	return c
}

func startLayout(t *testing.T, layout kserve.Layout, options []string) console {
	t.Helper()
	cluster, err := kserve.Prepare(kserve.Options{Brokers: 3, Layout: layout})
	must.NoError(t, err)
	var urls []string
	for _, n := range cluster.Nodes {
		addrs, err := cluster.ReservePorts(1)
		must.NoError(t, err)
		urls = append(urls, "http://"+addrs[0])
		n.Command[slices.Index(n.Command, "--http")+1] = addrs[0]
		for _, option := range options {
			if !strings.HasPrefix(option, "--") {
				option = "--set=" + option
			}
			n.Command = append(n.Command, option)
		}
	}
	return console{Cluster: cluster.StartFor(t), URL: urls[0], urls: urls}
}

// separate reports whether each broker has a process of its own.
func (c console) separate() bool { return len(c.urls) > 1 }

// of returns the console of the process that runs a broker.
func (c console) of(broker int) console {
	if c.separate() {
		c.URL = c.urls[broker-1]
	}
	return c
}

// open shows a page in a new tab, and enters the token if there is one.
func (c console) open(t *testing.T, address string) *browser.Page {
	t.Helper()
	p := browser.Open(t, c.URL)
	p.Go(address)
	if c.Token != "" {
		p.Allow("status of 401")
		p.Fill("Token", c.Token)
		p.Press(kb.Enter)
		p.Await(`!document.querySelector('dialog[open]')`)
	}
	return p
}

// allowNodeDown lets the page log the refusals of a process whose only node is down.
func (c console) allowNodeDown(p *browser.Page) {
	if c.separate() {
		p.Allow("status of 503")
	}
}

// call makes a request below /api/v1 that must succeed, and returns the answer's body.
func (c console) call(t *testing.T, method, path, body string) string {
	t.Helper()
	return c.request(t, method, "/api/v1"+path, body)
}

// request is call for any path.
func (c console) request(t *testing.T, method, path, body string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(rig.Context(t), method, c.URL+path, strings.NewReader(body))
	must.NoError(t, err)
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	resp, err := http.DefaultClient.Do(req)
	must.NoError(t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	must.NoError(t, err)
	if resp.StatusCode >= http.StatusBadRequest {
		t.Fatalf("%s %s: %s: %s", method, path, resp.Status, answer)
	}
	return string(answer)
}

// write commits copies of a value to a partition of orders. Unlike the API, a client retries and waits for slow followers.
func (c console) write(t *testing.T, partition int32, value string, copies int) {
	t.Helper()
	records := make([]*kgo.Record, copies)
	for i := range records {
		records[i] = &kgo.Record{Partition: partition, Value: []byte(value)}
	}
	client := c.client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	must.NoError(t, client.ProduceSync(rig.Context(t), records...).FirstErr())
}

// aFollowerOfOrders returns a broker that follows orders-0, and is not the console's own.
func (c console) aFollowerOfOrders(t *testing.T) int {
	t.Helper()
	var list struct{ Partitions []struct{ Leader int } }
	must.NoError(t, json.Unmarshal([]byte(c.call(t, http.MethodGet, "/topics/orders/partitions", "")), &list))
	if list.Partitions[0].Leader == 2 {
		return 3
	}
	return 2
}

// fault gives a broker a fault of a kind such as kill, pause or hold, through the process that runs it.
func (c console) fault(t *testing.T, kind string, broker int) {
	t.Helper()
	c.of(broker).call(t, http.MethodPost, "/faults", fmt.Sprintf(`{"kind":%q,"broker":%d}`, kind, broker))
}

// restart stops a broker if it runs, and starts it again.
func (c console) restart(t *testing.T, broker int) {
	t.Helper()
	c.of(broker).call(t, http.MethodPost, fmt.Sprintf("/brokers/%d/restart", broker), "")
}

// heal ends the faults of every process.
func (c console) heal(t *testing.T) {
	t.Helper()
	for i := range c.urls {
		c.of(i+1).call(t, http.MethodDelete, "/faults", "")
	}
}
