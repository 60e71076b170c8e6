package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/node/zookeeper"
	"github.com/kserve-broker/kserve/protocol"
)

// whileAlone calls serve, unless other brokers turn out to share the node's ZooKeeper. If that shows
// only later, it ends serve's context.
func whileAlone(ctx context.Context, node *config.Node, dialer protocol.Dialer, serve func(context.Context) error) error {
	if node.ZooKeeper() == "" {
		return serve(ctx)
	}
	machine, _ := os.Hostname() // The name only helps to tell brokers apart, so it may be empty.
	claim := zookeeper.Claim{
		Dialer: dialer, Connect: node.ZooKeeper(),
		Broker: fmt.Sprintf("broker %d on %s, listening at %v and advertised as %v", node.ID, machine, node.Listeners, node.Advertised),
	}
	if host := node.NumberedHost(); host != "" {
		claim.Doubt = fmt.Sprintf("it has the id %d and the name %s", node.ID, host)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	mayStart, held := make(chan struct{}), make(chan error, 1)
	go func() {
		held <- claim.Hold(ctx, mayStart)
		stop()
	}()
	var served error
	select {
	case <-mayStart:
		served = serve(ctx)
	case <-ctx.Done():
	}
	stop()
	refusal := <-held
	if refusal != nil {
		refusal = fmt.Errorf("%w. kserve does not join brokers through ZooKeeper: %s; or, for a cluster of its own, "+
			"remove KAFKA_ZOOKEEPER_CONNECT (zookeeper.connect)", refusal, config.ZooKeeperRemedy)
	}
	return cmp.Or(refusal, served)
}
