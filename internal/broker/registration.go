package broker

import (
	"net"
	"strconv"

	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// registration describes this run of a broker to the controller.
func registration(o Options) controller.Registration {
	b := metadata.Broker{
		ID: o.Config.ID, Incarnation: metadata.NewUUID(), Directory: o.Dir.ID(),
		Rack: o.Config.Rack, PeerListener: o.Config.InterBrokerListener,
	}
	for i, advertised := range o.Config.Advertised {
		port := advertised.Port
		if port == 0 {
			_, bound, _ := net.SplitHostPort(o.Listeners[i].Addr().String())
			port, _ = strconv.Atoi(bound)
		}
		b.Endpoints = append(b.Endpoints, metadata.Endpoint{Listener: advertised.Name, Host: advertised.Host, Port: int32(port)})
	}
	return controller.Registration{Broker: b, CleanEpoch: metadata.BrokerEpoch(o.Dir.CleanStopEpoch())}
}
