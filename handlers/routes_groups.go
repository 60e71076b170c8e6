package handlers

import "github.com/kserve-broker/kserve/protocol"

func (b *Broker) routeGroups(_ *protocol.Mux) {}
