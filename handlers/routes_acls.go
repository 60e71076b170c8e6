package handlers

import "github.com/kserve-broker/kserve/protocol"

func (b *Broker) routeACLs(mux *protocol.Mux) {
}
