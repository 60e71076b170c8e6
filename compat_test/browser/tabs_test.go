//go:build ecosystem

package browser_test

import (
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/browser"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// A browser opens six connections to a server, for all its tabs together. Here all the tabs count as visible.
func TestEightTabsThatFollowTheClusterLeaveRoomForANinth(t *testing.T) {
	const trace, tail = "#/trace?api=Produce", "#/topics/orders/records?tail=on"
	c := startConsole(t, "--topic=orders:1:1")
	first := browser.Open(t, c.URL)
	follow := func(address string, tabs int) (pages []*browser.Page) {
		for range tabs {
			p := first.NewTab()
			p.Go(address)
			p.SeeIn(".badge", "Live")
			pages = append(pages, p)
		}
		return pages
	}
	traces := follow(trace, 6)
	tails := follow(tail, 2)

	first.Go("#/topics")
	first.See("orders", "Healthy")
	must.NoError(t, c.client(t).ProduceSync(rig.Context(t), kgo.StringRecord("seen by all")).FirstErr())
	for _, p := range traces {
		p.SeeIn("tr", "Produce", "orders")
	}
	for _, p := range tails {
		p.SeeIn("tr", "seen by all")
	}

	// Six idle tails would fill the connections too, if each waited at the server for its next record.
	for _, p := range traces[:5] {
		p.Go(tail)
		p.SeeIn(".badge", "Live")
	}
	c.call(t, http.MethodPost, "/topics", `{"name":"refunds"}`)
	first.See("refunds", "Healthy")
	for _, p := range append(traces, tails...) {
		p.Await(`document.getElementById('outage').innerText === ''`)
		p.Await(`performance.getEntriesByType('resource').every((e) => !e.name.includes('wait='))`)
	}
}
