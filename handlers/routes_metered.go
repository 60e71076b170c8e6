package handlers

import "github.com/kserve-broker/kserve/protocol"

func (b *Broker) routeMetered(mux *protocol.Mux) {
	protocol.Route(mux, b.meteredProduce)
	protocol.Route(mux, b.meteredFetch)
	protocol.Route(mux, b.alterClientQuotas)
	protocol.Route(mux, b.describeClientQuotas)
}
