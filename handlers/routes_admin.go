package handlers

import "github.com/kserve-broker/kserve/protocol"

func (b *Broker) routeAdmin(mux *protocol.Mux) {
}
