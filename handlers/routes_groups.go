package handlers

import (
	"net"
	"slices"

	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
)

func (b *Broker) routeGroups(mux *protocol.Mux) {
	protocol.Route(mux, b.joinGroup)
	protocol.Route(mux, b.syncGroup)
	protocol.Route(mux, b.heartbeat)
	protocol.Route(mux, b.leaveGroup)
	protocol.Route(mux, b.offsetCommit)
	protocol.Route(mux, b.offsetFetch)
	protocol.Route(mux, b.txnOffsetCommit)
	protocol.Route(mux, b.offsetDelete)
	protocol.Route(mux, b.listGroups)
	protocol.Route(mux, b.describeGroups)
	protocol.Route(mux, b.deleteGroups)
}

// clientOf returns where a call comes from. The host has a slash before it, as Java prints an address.
func clientOf(c *protocol.Call) group.Client {
	host, _, _ := net.SplitHostPort(c.Remote.String())
	return group.Client{ID: c.ClientID, Host: "/" + host}
}

func nullIfEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// distinct keeps the first of equal elements, in place.
func distinct[T comparable](list []T) []T {
	return distinctBy(list, func(v T) T { return v })
}

// distinctBy keeps the first of the elements that have equal keys, in place.
func distinctBy[T any, K comparable](list []T, key func(T) K) []T {
	seen := make(map[K]bool, len(list))
	return slices.DeleteFunc(list, func(v T) bool {
		repeated := seen[key(v)]
		seen[key(v)] = true
		return repeated
	})
}
