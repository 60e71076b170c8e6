package broker

import (
	"net"
	"strconv"

	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// registration describes this run of a broker to the controller.
func registration(o Options, stop datadir.CleanStop) controller.Registration {
	b := metadata.Broker{
		ID: o.Config.ID, Incarnation: metadata.NewUUID(), Directory: o.Dir.ID(),
		Rack: o.Config.Rack, PeerListener: o.Config.InterBrokerListener, Support: o.support(), Memory: int64(o.Config.Limits.Memory),
	}
	b.Endpoints = endpoints(o, o.Outside)
	return controller.Registration{Broker: b, CleanEpoch: metadata.BrokerEpoch(stop.Epoch), Marked: stop.Marked}
}

func (o Options) support() metadata.Support {
	if o.Support != nil {
		return *o.Support
	}
	return metadata.OwnSupport()
}

// peerAddr returns where other brokers will reach the node, or "" if it is a controller only.
func peerAddr(o Options) string {
	if !o.Config.IsBroker {
		return ""
	}
	b := metadata.Broker{Endpoints: endpoints(o, nil), PeerListener: o.Config.InterBrokerListener}
	return b.PeerAddr()
}

func endpoints(o Options, outside Outside) (all []metadata.Endpoint) {
	for i, advertised := range o.Config.Advertised {
		port := advertised.Port
		if port == 0 {
			_, bound, _ := net.SplitHostPort(o.Listeners[i].Addr().String())
			port, _ = strconv.Atoi(bound)
		}
		all = append(all, metadata.Endpoint{
			Listener: advertised.Name, Host: advertised.Host, Port: int32(port), Automatic: advertised.Automatic,
			OutsideHost: outside[advertised.Name].Host, OutsidePort: int32(outside[advertised.Name].Port),
		})
	}
	return all
}

// Outside has the addresses that were set for clients at run time, by listener name.
type Outside map[string]config.Listener

// Advertise replaces Options.Outside, and returns the endpoints that the metadata will come to have.
func (n *Node) Advertise(outside Outside) []metadata.Endpoint {
	all := endpoints(n.opts, outside)
	n.member.Advertise(all)
	return all
}
