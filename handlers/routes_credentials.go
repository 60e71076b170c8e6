package handlers

import "github.com/kserve-broker/kserve/protocol"

func (b *Broker) routeCredentials(mux *protocol.Mux) {
	protocol.Route(mux, b.describeUserScramCredentials)
	protocol.Route(mux, b.alterUserScramCredentials)
}
