package control

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/cli/serveflags"
	"github.com/kserve-broker/kserve/internal/web"
)

type readyCommand struct{ Client }

func (*readyCommand) Help() string {
	return `Exits with 0 if /readyz answers 200, and else says why not. It is the images' health
check: unlike kserve health, it needs no login and no advertised address.

Examples:
  kserve ready
  kserve ready --http 127.0.0.1:9081`
}

func (c *readyCommand) Run() error {
	resp, err := c.send(context.Background(), http.MethodGet, "/readyz", nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	const longestReason = 1024
	text, err := io.ReadAll(io.LimitReader(resp.Body, longestReason))
	switch line := visible.JSON(strings.TrimSpace(string(text))); {
	case err != nil:
		return err
	case line == web.Unexplained:
		return errors.New(line + ": give it with --token or KSERVE_HTTP_TOKEN")
	case resp.StatusCode == http.StatusServiceUnavailable:
		return errors.New(line)
	case resp.StatusCode != http.StatusOK || line != "ready":
		return httpFailure(resp)
	}
	if c.mustConfirm(os.Environ()) {
		// The token is needed only to compare the server with a broker that the user has named.
		err := c.Confirm()
		if err != nil && (c.BootstrapServer != "" || !errors.Is(err, errNoToken)) {
			return err
		}
	}
	return c.print(struct {
		Ready bool `json:"ready"`
	}{true}, "ready")
}

// mustConfirm is false for a container's check of itself. On the host's network, another cluster may hold port 9092.
func (c *readyCommand) mustConfirm(environ []string) bool {
	return c.BootstrapServer != "" || !serveflags.InContainer(environ)
}
