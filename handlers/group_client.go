package handlers

import (
	"net"

	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
)

// clientOf returns where a call comes from. The host has a slash before it, as Java prints an address.
func clientOf(c *protocol.Call) group.Client {
	host, _, _ := net.SplitHostPort(c.Remote.String())
	return group.Client{ID: c.ClientID, Host: "/" + host}
}
