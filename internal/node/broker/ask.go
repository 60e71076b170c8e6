package broker

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var errClosed = errors.New("the broker has stopped")

// Ask has a broker answer a request in-process. The request has every right, and bypasses Options.Intercept.
// Ask waits until the broker serves. See [protocol.Mux.Ask].
func (n *Node) Ask(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	n.asking.Lock()
	if n.life.Err() != nil {
		n.asking.Unlock()
		return nil, errClosed
	}
	n.done.Add(1)
	n.asking.Unlock()
	defer n.done.Done()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.life, cancel)()
	var resp kmsg.Response
	err := n.AwaitReady(ctx)
	if err == nil {
		resp, err = n.ownMux().Ask(ctx, n.opts.Config.Listeners[0].Name, req)
	}
	if err != nil && n.life.Err() != nil {
		return nil, errClosed
	}
	return resp, err
}
