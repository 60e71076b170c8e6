// Package relay carries changes from this process to the nodes of any process, without a client connection. It is
// the transport under [admin.InProcess] for the HTTP API.
package relay

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// Cluster is an inspected cluster that can also be changed.
type Cluster struct{ *inspect.Cluster }

// Admin returns what the operations of package admin take to work on an inspected cluster.
func Admin(c *inspect.Cluster) admin.Cluster { return admin.InProcess{Nodes: Cluster{c}} }

// Queries lists what another process may ask on behalf of this package.
func Queries() []query.Served { return []query.Served{kafkaQuery, holdQuery} }

// Ask has a broker of any process answer a request. With [ids.NoNode], the request goes to the controller, through
// a broker that is in touch with it, and the metadata that this process shows afterwards includes the change.
func (c Cluster) Ask(ctx context.Context, broker ids.Node, req kmsg.Request) (kmsg.Response, error) {
	if broker != ids.NoNode {
		return c.askBroker(ctx, broker, req)
	}
	broker, err := c.BrokerInTouch(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, admin.ChangeTimeout)
	defer cancel()
	resp, err := c.askBroker(ctx, broker, req)
	if err != nil {
		return nil, fmt.Errorf("broker %d has not answered, so the change may or may not have been made: %w", broker, err)
	}
	c.CatchUp(ctx, broker)
	return resp, nil
}
