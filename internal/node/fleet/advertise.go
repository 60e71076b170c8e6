package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/node/broker"
)

// Advertise sets the addresses that a listener's clients are given, one for each broker of the fleet,
// or with none withdraws them. The listener is the first one if it is not named. The addresses last
// as long as the fleet, and Advertise returns once the running brokers give them out.
func (f *Fleet) Advertise(ctx context.Context, listener string, addrs []string) error {
	brokers := slices.DeleteFunc(slices.Clone(f.nodes), func(n *node) bool { return !n.config.IsBroker })
	if len(brokers) == 0 {
		return apierr.Errorf(apierr.ErrInvalid, "this process is only a controller, and has no clients: advertise on a broker")
	}
	var names []string
	for _, l := range brokers[0].config.Listeners {
		names = append(names, l.Name)
	}
	listener = cmp.Or(strings.ToUpper(listener), names[0])
	switch {
	case !slices.Contains(names, listener):
		return apierr.Errorf(apierr.ErrNotFound, "there is no listener %.40q: name one of %s", listener, strings.Join(names, ", "))
	case len(addrs) > 0 && len(addrs) != len(brokers):
		return apierr.Errorf(apierr.ErrInvalid, "this process runs %d brokers: give one address for each, in id order, not %d",
			len(brokers), len(addrs))
	}
	parsed := make([]config.Listener, len(brokers))
	for i, addr := range addrs {
		var err error
		parsed[i], err = config.ParseAdvertised(addr)
		if err != nil {
			return apierr.Errorf(apierr.ErrInvalid, "%v", err)
		}
	}
	return f.exclusively(ctx, func() error {
		want := map[ids.Node][]metadata.Endpoint{}
		for i, n := range brokers {
			outside := broker.Outside{}
			maps.Copy(outside, n.outside)
			outside[listener], n.outside = parsed[i], outside
			if r := n.run.Load(); r != nil {
				endpoints := r.Advertise(outside)
				if f.reachesQuorum(n) {
					want[n.config.ID] = endpoints
				}
			}
		}
		return f.awaitEndpoints(ctx, brokers, want)
	})
}

// awaitEndpoints waits until each of the brokers in want knows the endpoints of all of them.
func (f *Fleet) awaitEndpoints(ctx context.Context, brokers []*node, want map[ids.Node][]metadata.Endpoint) error {
	ctx, cancel := f.whileAlive(ctx)
	defer cancel()
	known := func(image *metadata.Image) bool {
		for id, endpoints := range want {
			if b := image.Broker(id); b == nil || !slices.Equal(b.Endpoints, endpoints) {
				return false
			}
		}
		return true
	}
	for _, n := range brokers {
		if want[n.config.ID] != nil {
			if err := n.run.Load().Await(ctx, known); err != nil {
				return err
			}
		}
	}
	return nil
}
