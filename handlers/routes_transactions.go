package handlers

import "github.com/kserve-broker/kserve/protocol"

func (b *Broker) routeTransactions(_ *protocol.Mux) {}
