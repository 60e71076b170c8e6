package handlers

import "github.com/kserve-broker/kserve/protocol"

func (b *Broker) routeConsumerGroups(_ *protocol.Mux) {}
