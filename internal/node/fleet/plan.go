package fleet

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"sync/atomic"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/node/broker"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/internal/observe/traffic"
)

const (
	// maxBrokers catches a mistyped count: connections grow with its square, in one process.
	maxBrokers     = 64
	maxControllers = config.MaxVoters
)

// node is one node of the fleet, with what has been acquired for it so far.
type node struct {
	config *config.Node

	// bound has the addresses of its listeners, and then that of its quorum listener if it has one.
	bound      []string
	disk       fault.Disk
	outside    broker.Outside     // replaced as a whole, never changed in place
	clientList traffic.ClientList // the clients of all its runs

	// The fleet owns these until it hands them to a run.
	listeners []net.Listener // as in bound
	view      vfs.FS         // a view of disk, which cutView cuts off
	cutView   func()
	dir       *datadir.Dir

	reserved []io.Closer         // its ports, while it is down
	run      atomic.Pointer[run] // nil while it is down
}

// name returns the name of the node's subdirectory.
func (n *node) name() string {
	if n.config.IsBroker {
		return datadir.BrokerDir(n.config.ID)
	}
	return datadir.ControllerDir(n.config.ID)
}

// plan derives the settings of each node from those given: brokers first, in id order. Data
// directories and the addresses of the fleet's own quorum are filled in later.
func plan(base *config.Node, brokers, controllers int) ([]*node, error) {
	brokers, controllers, err := counts(base, brokers, controllers)
	if err != nil {
		return nil, err
	}
	var nodes []*node
	for i := range brokers {
		c := *base
		c.ID += ids.Node(i)
		if !base.IsNetworked() {
			c.ProcessBrokers = brokers
		}
		c.Listeners, c.Advertised = countUp(base.Listeners, i), countUp(base.Advertised, i)
		nodes = append(nodes, &node{config: &c})
	}
	if err := checkPorts(nodes); err != nil {
		return nil, err
	}
	for i := range controllers {
		c := *base
		c.ID, c.IsBroker, c.Rack = datadir.FirstControllerID+ids.Node(i), false, ""
		c.Listeners, c.Advertised, c.InterBrokerListener = nil, nil, ""
		c.QuorumAddr = "127.0.0.1:0"
		nodes = append(nodes, &node{config: &c})
	}
	return nodes, nil
}

// counts fills in the defaults for the numbers of nodes, and checks them.
func counts(base *config.Node, brokers, controllers int) (int, int, error) {
	switch {
	case brokers < 0 || brokers > maxBrokers:
		return 0, 0, fmt.Errorf("--brokers must be between 1 and %d, not %d", maxBrokers, brokers)
	case controllers < 0 || controllers > maxControllers:
		return 0, 0, fmt.Errorf("--controllers must be between 1 and %d, not %d", maxControllers, controllers)
	case len(base.QuorumBootstrap) > 0 && (brokers > 0 || controllers > 0):
		return 0, 0, errors.New("--brokers and --controllers run a whole cluster in this process, " +
			"but controller.quorum.bootstrap.servers makes it one node of a larger one: drop one or the other")
	case len(base.Voters) > 0 && (brokers > 0 || controllers > 0):
		return 0, 0, errors.New("--brokers and --controllers run a whole cluster in this process, " +
			"but --voters (controller.quorum.voters) makes it one node of a larger one: drop one or the other")
	}
	brokers = max(brokers, 1)
	if brokers > 1 {
		controllers = max(controllers, 1)
	}
	first, last := int64(base.ID), int64(base.ID)+int64(brokers)-1
	switch {
	case last > math.MaxInt32:
		return 0, 0, fmt.Errorf("%d brokers from id %d run out of ids: lower --node-id", brokers, first)
	case controllers > 0 && last >= int64(datadir.FirstControllerID) && first < int64(datadir.FirstControllerID)+maxControllers:
		return 0, 0, fmt.Errorf("the brokers' ids, %d to %d, run into the controllers', which start at %d: choose another --node-id",
			first, last, datadir.FirstControllerID)
	}
	return brokers, controllers, nil
}

// countUp returns a copy of the listeners with their fixed ports raised by step.
func countUp(listeners []config.Listener, step int) []config.Listener {
	raised := slices.Clone(listeners)
	for i := range raised {
		if raised[i].Port != 0 {
			raised[i].Port += step
		}
	}
	return raised
}

// checkPorts finds ports that counting up has pushed out of range or onto another broker's.
func checkPorts(brokers []*node) error {
	for i, n := range brokers {
		for _, l := range slices.Concat(n.config.Listeners, n.config.Advertised) {
			if l.Port > math.MaxUint16 {
				return fmt.Errorf("broker %d would need port %d for listener %s, as ports count up: start from a lower port",
					n.config.ID, l.Port, l.Name)
			}
		}
		for _, earlier := range brokers[:i] {
			a, b, found := collision(earlier.config.Listeners, n.config.Listeners)
			if !found {
				a, b, found = collision(earlier.config.Advertised, n.config.Advertised)
			}
			if found {
				return fmt.Errorf("listener %s of broker %d and listener %s of broker %d would share port %d, as ports count up: "+
					"set the listeners' ports at least %d apart", a.Name, earlier.config.ID, b.Name, n.config.ID, a.Port, len(brokers))
			}
		}
	}
	return nil
}

func collision(these, those []config.Listener) (a, b config.Listener, found bool) {
	for _, l := range these {
		if i := slices.IndexFunc(those, l.Collides); i >= 0 {
			return l, those[i], true
		}
	}
	return a, b, false
}
