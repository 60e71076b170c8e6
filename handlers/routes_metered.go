package handlers

import "github.com/kserve-broker/kserve/protocol"

func (b *Broker) routeMetered(mux *protocol.Mux) {
	protocol.Route(mux, b.produce)
	protocol.Route(mux, b.fetch)
}
