package fleet

import (
	"fmt"
	"net"
	"strconv"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
)

// bind takes every node's ports, and writes those that were left free into its settings.
func (f *Fleet) bind(network protocol.Network) error {
	var voters []config.Voter
	for _, m := range f.members {
		c := m.config
		for i, want := range c.Listeners {
			l, err := network.Listen(want.Addr())
			if err != nil {
				return fmt.Errorf("broker %d cannot bind its listener %s: %w: free that address, or choose another with --listen", c.ID, want.Name, err)
			}
			f.hold(m, l)
			c.Listeners[i].Port = portOf(l)
			if c.Advertised[i].Port == 0 {
				c.Advertised[i].Port = portOf(l)
			}
			f.board.Assign(c.Advertised[i].Addr(), int32(c.ID))
		}
		if c.QuorumAddr != "" {
			l, err := network.Listen(c.QuorumAddr)
			if err != nil {
				return fmt.Errorf("node %d cannot bind its quorum listener: %w: free that address, or correct its entry in --voters", c.ID, err)
			}
			f.hold(m, l)
			voters = append(voters, config.Voter{ID: c.ID, Addr: l.Addr().String()})
		}
		// A process that is only a controller has just its quorum listener to show.
		if c.IsBroker || !f.wholeCluster {
			f.addrs = append(f.addrs, m.bound[0])
		}
	}
	if f.wholeCluster {
		for _, m := range f.members {
			m.config.Voters = voters
		}
	}
	return nil
}

func (f *Fleet) hold(m *member, l net.Listener) {
	addr := l.Addr().String()
	m.listeners, m.bound = append(m.listeners, l), append(m.bound, addr)
	f.board.Assign(addr, int32(m.config.ID))
}

// portOf goes by the address's text, which every Network writes as HOST:PORT.
func portOf(l net.Listener) int {
	_, text, _ := net.SplitHostPort(l.Addr().String())
	port, _ := strconv.Atoi(text)
	return port
}
