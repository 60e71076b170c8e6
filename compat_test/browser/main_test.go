//go:build ecosystem

package browser_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/browser"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestMain(m *testing.M) {
	defer kserve.RemoveBinary()
	defer browser.Quit()
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// console is three brokers in one process, with its HTTP address.
type console struct {
	Cluster *rig.Cluster
	URL     string
}

// startConsole takes settings as name=value, and flags as --name=value.
func startConsole(t *testing.T, options ...string) console {
	t.Helper()
	c, err := kserve.Prepare(kserve.Options{Brokers: 3})
	check(t, err)
	addrs, err := c.ReservePorts(1)
	check(t, err)
	n := c.Node(1)
	n.Command[slices.Index(n.Command, "--http")+1] = addrs[0]
	for _, option := range options {
		if !strings.HasPrefix(option, "--") {
			option = "--set=" + option
		}
		n.Command = append(n.Command, option)
	}
	c.StartFor(t)
	check(t, n.AwaitReadyLine(rig.Context(t)))
	return console{c, "http://" + addrs[0]}
}

func (c console) open(t *testing.T, address string) *browser.Page {
	t.Helper()
	p := browser.Open(t, c.URL)
	p.Go(address)
	return p
}

// call makes a request below /api/v1 that must succeed, and returns the answer's body.
func (c console) call(t *testing.T, method, path, body string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(rig.Context(t), method, c.URL+"/api/v1"+path, strings.NewReader(body))
	check(t, err)
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	check(t, err)
	if resp.StatusCode >= http.StatusBadRequest {
		t.Fatalf("%s %s: %s: %s", method, path, resp.Status, answer)
	}
	return string(answer)
}
