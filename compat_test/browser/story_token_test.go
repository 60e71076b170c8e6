//go:build ecosystem

package browser_test

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
)

func TestConsoleAsksForTheTokenOnce(t *testing.T) {
	const token = "open-sesame-0123456789"
	p := startConsole(t, "--http-token="+token).open(t, "#/")
	p.Allow("status of 401")
	p.See("This server needs a token")
	p.Press(kb.Escape)
	p.Fill("Token", "a-guess")
	p.Press(kb.Enter)
	p.SeeIn("dialog", "That is not this server’s token.")
	p.Shot("token")
	p.Fill("Token", token)
	p.Press(kb.Enter)
	p.SeeIn("#health", "Healthy")

	p.Go("#/topics")
	p.See("No topics yet")
}

func TestConsoleStopsAskingForTheTokenOnceTheQuorumIsBack(t *testing.T) {
	c := startLayout(t, kserve.Combined, nil)
	p := c.open(t, "#/topics")
	p.Allow("status of 401")
	p.See("No topics yet")
	c.Cluster.Node(2).Kill()
	c.Cluster.Node(3).Kill()
	p.See("This server needs a token")
	must.NoError(t, c.Cluster.Node(2).Start())
	must.NoError(t, c.Cluster.Node(3).Start())
	p.Gone("This server needs a token")
	p.SeeIn("#health", "Healthy")
}
