package control

import (
	"net/http"

	"github.com/kserve-broker/kserve/internal/web/api"
)

type resetCommand struct {
	Client
	Force bool `help:"Also delete what the data directory held before the server was started."`
}

func (*resetCommand) Help() string {
	return `Ends every fault, and deletes all that clients have written since the seed. It refuses
to delete what a data directory held before the server was started, unless forced.

Examples:
  kserve reset
  kserve reset --force
  kserve reset -b 127.0.0.1:19092 --http 127.0.0.1:9081`
}

func (c *resetCommand) Run() error {
	return c.change(http.MethodPost, "/reset", api.ResetOptions{Force: c.Force}, "the cluster is back at its seed")
}
