package handlers

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/advertise"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
)

// address is how a broker is shown to a client. Several responses have a
// structure with the same fields.
type address = kmsg.MetadataResponseBroker

func addressOf(image *metadata.Image, b *metadata.Broker, client advertise.Client) (address, bool) {
	if b == nil {
		return address{}, false
	}
	host, port, ok := client.Address(image, b)
	a := address{NodeID: int32(b.ID), Host: host, Port: port}
	if b.Rack != "" {
		a.Rack = &b.Rack
	}
	return a, ok
}

// reachable reports whether the clients of a listener are told of a broker.
func reachable(b *metadata.Broker, listener string) bool {
	if !b.IsActive() {
		return false
	}
	_, ok := b.Endpoint(listener)
	return ok
}

// addresses lists the active brokers. If there is none it lists this one, since clients discard
// an answer without brokers.
func (b *Broker) addresses(image *metadata.Image, c *protocol.Call) (list []address) {
	client := b.Addresses.For(c)
	for _, broker := range image.Brokers() {
		if a, ok := addressOf(image, broker, client); ok && broker.IsActive() {
			list = append(list, a)
		}
	}
	if self, ok := addressOf(image, image.Broker(b.Config.ID), client); ok && len(list) == 0 {
		list = append(list, self)
	}
	return list
}

// noteAdvertisedSelf tells the resolver when a Metadata response directs its client to this broker's advertised address.
func (b *Broker) noteAdvertisedSelf(c *protocol.Call, resp *kmsg.MetadataResponse) {
	self := int32(b.Config.ID)
	leads := func(t kmsg.MetadataResponseTopic) bool {
		return slices.ContainsFunc(t.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader == self })
	}
	for _, a := range resp.Brokers {
		if a.NodeID == self && (len(resp.Topics) == 0 && len(resp.Brokers) == 1 || slices.ContainsFunc(resp.Topics, leads)) {
			b.Addresses.Sent(c, a.Host, a.Port)
		}
	}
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

func (h *leaderHints) add(image *metadata.Image, leader int32, client advertise.Client) {
	broker := image.Broker(ids.Node(leader))
	a, ok := addressOf(image, broker, client)
	if ok && broker.IsActive() && !slices.ContainsFunc(*h, func(a address) bool { return a.NodeID == leader }) {
		*h = append(*h, a)
	}
}
