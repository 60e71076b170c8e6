package fleet

import (
	"fmt"
	"net"
	"strconv"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
)

// bind takes every node's ports, and writes the ports that the system chose into the node's settings.
func (f *Fleet) bind(network protocol.Network) error {
	var voters []config.Voter
	for _, n := range f.nodes {
		c := n.config
		for i, want := range c.Listeners {
			l, err := network.Listen(want.Addr())
			if err != nil {
				return fmt.Errorf("broker %d cannot bind its listener %s: %w: free that address, or choose another with --listen",
					c.ID, want.Name, err)
			}
			f.keepListener(n, l)
			c.Listeners[i].Port = portOf(l)
			if c.Advertised[i].Port == 0 {
				c.Advertised[i].Port = portOf(l)
			}
			f.network.Assign(c.Advertised[i].Addr(), int32(c.ID))
		}
		if c.QuorumAddr != "" {
			l, err := network.Listen(c.QuorumAddr)
			if err != nil {
				return fmt.Errorf("node %d cannot bind its quorum listener: %w: free that address, or correct its entry in --voters",
					c.ID, err)
			}
			f.keepListener(n, l)
			voters = append(voters, config.Voter{ID: c.ID, Addr: l.Addr().String()})
		}
		// A process that is only a controller has just its quorum listener to show.
		if c.IsBroker || !f.wholeCluster {
			f.addrs = append(f.addrs, n.bound[0])
		}
	}
	if f.wholeCluster {
		for _, n := range f.nodes {
			n.config.Voters = voters
		}
	}
	return nil
}

func (f *Fleet) keepListener(n *node, l net.Listener) {
	addr := l.Addr().String()
	n.listeners, n.bound = append(n.listeners, l), append(n.bound, addr)
	f.network.Assign(addr, int32(n.config.ID))
}

// portOf parses the address's text, which every Network writes as HOST:PORT.
func portOf(l net.Listener) int {
	_, text, _ := net.SplitHostPort(l.Addr().String())
	port, _ := strconv.Atoi(text)
	return port
}
