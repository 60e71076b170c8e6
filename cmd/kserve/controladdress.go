package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/kserve-broker/kserve/internal/web"
	"github.com/kserve-broker/kserve/internal/web/api"
)

type advertiseCommand struct {
	httpFlags
	Addresses []string `arg:"" optional:"" name:"HOST:PORT" help:"One address for each broker of the process, in id order."`
	Listener  string   `placeholder:"NAME" help:"The listener whose clients get them (default: the first)."`
	Clear     bool     `help:"Withdraw the addresses that were set."`
}

func (*advertiseCommand) Help() string {
	return `For a port that is remapped, which cannot be seen from inside. It holds until the
process ends. In a container, clients on its own networks are not affected.

Examples:
  docker exec kafka kserve advertise localhost:32768
  kserve advertise --clear`
}

// Validate is called by kong once it has parsed the flags.
func (c *advertiseCommand) Validate() error {
	if c.Clear == (len(c.Addresses) > 0) {
		return errors.New("give either HOST:PORT or --clear")
	}
	return nil
}

func (c *advertiseCommand) Run() error {
	done, set := "the addresses are withdrawn", api.Advertised{Listener: c.Listener, Addresses: []string{}}
	if list := strings.Join(c.Addresses, ","); !c.Clear {
		done, set.Addresses = "clients are given "+list, strings.Split(list, ",")
	}
	body, err := json.Marshal(set)
	if err != nil {
		return err
	}
	return c.change(http.MethodPut, "/advertised", body, done)
}

type readyCommand struct{ httpFlags }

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
	switch line := escapeUnprintable(strings.TrimSpace(string(text))); {
	case err != nil:
		return err
	case line == web.Unexplained:
		return errors.New(line + ": give it with --token or KSERVE_HTTP_TOKEN")
	case resp.StatusCode == http.StatusServiceUnavailable:
		return errors.New(line)
	case resp.StatusCode != http.StatusOK || line != "ready":
		return httpFailure(resp, resp.Request.URL.Host)
	}
	if c.mustConfirm(os.Environ()) {
		// The token is needed only to compare the server with a broker that the user has named.
		err := c.confirm()
		if err != nil && (c.BootstrapServer != "" || !errors.Is(err, errNoToken)) {
			return err
		}
	}
	return c.print(struct {
		Ready bool `json:"ready"`
	}{true}, "ready")
}

// mustConfirm is false for a container's check of itself. On the host's network, port 9092 may well be another's.
func (c *readyCommand) mustConfirm(environ []string) bool {
	return c.BootstrapServer != "" || !inContainer(environ)
}
