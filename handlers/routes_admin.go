package handlers

import "github.com/kserve-broker/kserve/protocol"

func (b *Broker) routeAdmin(mux *protocol.Mux) {
	protocol.Route(mux, b.alterConfigs)
	protocol.Route(mux, b.listConfigResources)
	protocol.Route(mux, b.describeTopicPartitions)
	protocol.Route(mux, b.updateFeatures)
}
