//go:build ecosystem

package browser_test

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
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
