package advertise

import (
	"encoding/binary"
	"encoding/hex"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// origin is where a client is, as far as its address shows.
type origin int

const (
	elsewhere origin = iota
	// neighbour is in the broker's container, or on one of its networks.
	neighbour
	// published is on the container's host, and has come through a published port.
	published
)

// networks are those that a container is attached to.
type networks struct {
	subnets  []netip.Prefix
	gateways []netip.Addr
}

func (n networks) origin(client netip.Addr) origin {
	// Docker Desktop forwards published ports from this network of its virtual machine.
	desktop := netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 168, 65, 0}), 24)
	client = client.WithZone("")
	switch {
	case slices.Contains(n.gateways, client):
		return published
	case client.IsLoopback(), slices.ContainsFunc(n.subnets, func(p netip.Prefix) bool { return p.Contains(client) }):
		return neighbour
	case desktop.Contains(client):
		return published
	}
	return elsewhere
}

// readNetworks returns the container's subnets and gateways. It ignores errors: a client that matches no network is
// given the address that it dialled.
func readNetworks() (n networks) {
	addrs, _ := net.InterfaceAddrs()
	for _, addr := range addrs {
		if subnet, err := netip.ParsePrefix(addr.String()); err == nil {
			n.subnets = append(n.subnets, subnet)
		}
	}
	v4, _ := os.ReadFile("/proc/net/route")
	v6, _ := os.ReadFile("/proc/net/ipv6_route")
	n.gateways = gatewaysIn(string(v4), string(v6))
	return n
}

// gatewaysIn returns the gateways in Linux's IPv4 and IPv6 routing tables. The IPv4 table prints each address as a
// number in the machine's byte order.
func gatewaysIn(v4, v6 string) (gateways []netip.Addr) {
	add := func(raw []byte) {
		if ip, ok := netip.AddrFromSlice(raw); ok && !ip.IsUnspecified() {
			gateways = append(gateways, ip)
		}
	}
	for _, text := range column(v4, 2) {
		if n, err := strconv.ParseUint(text, 16, 32); err == nil {
			add(binary.NativeEndian.AppendUint32(nil, uint32(n)))
		}
	}
	for _, text := range column(v6, 4) {
		if raw, err := hex.DecodeString(text); err == nil {
			add(raw)
		}
	}
	return gateways
}

func column(table string, index int) (cells []string) {
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) > index {
			cells = append(cells, fields[index])
		}
	}
	return cells
}
