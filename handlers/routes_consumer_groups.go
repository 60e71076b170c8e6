package handlers

import "github.com/kserve-broker/kserve/protocol"

func (b *Broker) routeConsumerGroups(mux *protocol.Mux) {
	protocol.Route(mux, b.consumerGroupHeartbeat)
	protocol.Route(mux, b.consumerGroupDescribe)
}
