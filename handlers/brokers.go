package handlers

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// address is how a broker is shown to the clients of one listener. Several responses have a
// structure of just this shape.
type address = kmsg.MetadataResponseBroker

func addressOf(b *metadata.Broker, listener string) (address, bool) {
	if b == nil {
		return address{}, false
	}
	endpoint, ok := b.Endpoint(listener)
	a := address{NodeID: int32(b.ID), Host: endpoint.Host, Port: endpoint.Port}
	if b.Rack != "" {
		a.Rack = &b.Rack
	}
	return a, ok
}

// reachable reports whether the clients of a listener are told of a broker.
func reachable(b *metadata.Broker, listener string) bool {
	_, ok := addressOf(b, listener)
	return ok && b.IsActive()
}

// addresses lists the active brokers. If there is none it lists this one, since clients discard
// an answer without brokers.
func (b *Broker) addresses(image *metadata.Image, listener string) (list []address) {
	for _, broker := range image.Brokers() {
		if a, ok := addressOf(broker, listener); ok && broker.IsActive() {
			list = append(list, a)
		}
	}
	if self, ok := addressOf(image.Broker(b.Config.ID), listener); ok && len(list) == 0 {
		list = append(list, self)
	}
	return list
}

// controllerAmong returns the broker that clients are to send admin requests to. Any will do, as
// each forwards them.
func (b *Broker) controllerAmong(list []address) int32 {
	self := int32(b.Config.ID)
	switch {
	case slices.ContainsFunc(list, func(a address) bool { return a.NodeID == self }):
		return self
	case len(list) > 0:
		return list[0].NodeID
	}
	return -1
}

// leaderHints collects the addresses of the leaders that a response points to (KIP-951).
type leaderHints []address

func (h *leaderHints) add(image *metadata.Image, leader int32, listener string) {
	broker := image.Broker(metadata.NodeID(leader))
	if a, ok := addressOf(broker, listener); ok && broker.IsActive() && !slices.ContainsFunc(*h, func(a address) bool { return a.NodeID == leader }) {
		*h = append(*h, a)
	}
}
