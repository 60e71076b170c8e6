package rig

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
)

// Ports come from below the ranges that Linux, macOS and Windows give to outgoing connections and
// to port 0, so that neither takes a node's port while the node is down.
const (
	firstPort, endPort = 20000, 32768
	portAttempts       = 1000
)

// ReservePorts returns n loopback addresses with consecutive ports, which no other cluster on this
// machine receives until Close.
func (c *Cluster) ReservePorts(n int) ([]string, error) {
	low, high := ephemeralPorts()
	for range portAttempts {
		first := firstPort + rand.IntN(endPort-firstPort-n)
		if first+n > low && first <= high {
			continue
		}
		var addrs []string
		for port := first; port < first+n; port++ {
			addr := fmt.Sprint("127.0.0.1:", port)
			claim, err := claimPort(addr)
			if err != nil {
				break
			}
			c.releases, addrs = append(c.releases, claim.Close), append(addrs, addr)
		}
		if len(addrs) == n {
			return addrs, nil
		}
	}
	return nil, fmt.Errorf("found no %d free ports in %d-%d outside the kernel's ephemeral range %d-%d: "+
		"narrow net.ipv4.ip_local_port_range", n, firstPort, endPort-1, low, high)
}

// ReserveAddr returns an address at which n can listen.
func (c *Cluster) ReserveAddr(n *Node) (string, error) {
	if h := n.host; h != nil {
		h.ports++
		return fmt.Sprint(h.ip, ":", firstPort+h.ports), nil
	}
	addrs, err := c.ReservePorts(1)
	if err != nil {
		return "", err
	}
	return addrs[0], nil
}

// claimPort binds the UDP port of the same number. That is a lock which holds across processes,
// ends with its owner, and leaves the TCP port free for the node.
func claimPort(addr string) (io.Closer, error) {
	forks.Lock()
	defer forks.Unlock()
	claim, err := net.ListenPacket("udp", addr)
	if err != nil {
		return nil, err
	}
	probe, err := net.Listen("tcp", addr)
	if err != nil {
		_ = claim.Close()
		return nil, err
	}
	probe.Close()
	return claim, nil
}

func ephemeralPorts() (low, high int) {
	if text, err := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range"); err == nil {
		if _, err := fmt.Sscan(string(text), &low, &high); err == nil {
			return low, high
		}
	}
	return endPort, 65535
}
