package control

import (
	"errors"
	"net/http"
	"strings"

	"github.com/kserve-broker/kserve/internal/web/api"
)

type advertiseCommand struct {
	Client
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
	if c.Clear {
		return c.change(http.MethodPut, "/advertised", api.Advertised{Listener: c.Listener, Addresses: []string{}},
			"the addresses are withdrawn")
	}
	list := strings.Join(c.Addresses, ",")
	set := api.Advertised{Listener: c.Listener, Addresses: strings.Split(list, ",")}
	return c.change(http.MethodPut, "/advertised", set, "clients are given "+list)
}
