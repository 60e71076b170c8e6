// Package sim runs whole clusters inside testing/synctest: the real nodes and real franz-go
// clients, on a network and disks in memory, where a timeout costs nothing and anything can fail.
//
// [Run] gives a test a [Cluster], in which each node is a process on a host of its own. [RunServer] gives it
// a [Server]: one process that runs several nodes as --brokers does, and serves the HTTP API. Both are built on
// [Process], which a test uses directly when its subject is how a process starts and stops.
//
// Only tests import this package. Its own tests are the randomized simulator, in simulator*_test.go, and
// scripted tests of replication, compaction, the tier and failing disks.
package sim

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/node/fleet"
	"github.com/kserve-broker/kserve/protocol"
)

// FirstController is the id of the first node that is a controller only. Brokers count from 1.
const FirstController ids.Node = 101

// patience is how long, in simulated time, anything that must happen may take.
const patience = 3 * time.Minute

// Layout says what a cluster is made of.
type Layout struct {
	Brokers int
	// Controllers is the number of nodes that are controllers only. With none, the first three
	// brokers are the voters.
	Controllers int
	// Dynamic founds the quorum with those voters as its initial controllers. Every node can then be given a vote.
	Dynamic bool
	// Racks, if set, holds each broker's rack.
	Racks []string
	// Secured makes the listeners SASL_PLAINTEXT, with [Admin] as a super user and a cluster secret.
	Secured bool
	// Tiered gives the brokers an object store.
	Tiered bool
	// OldRelease has the nodes say, until a test upgrades them, that they support only format 1.
	OldRelease bool
	// Windows gives the disks, and the directory of the object store, Windows' rules.
	Windows bool
	// Settings are NAME=VALUE pairs for every node. A bare NAME unsets one.
	Settings []string
	// Intercept, if set, may wrap the handlers of each broker as it starts.
	Intercept func(mux *protocol.Mux, id ids.Node, image func() *metadata.Image)
}

// Cluster is a set of machines that each run one node.
type Cluster struct {
	T       *testing.T
	Net     *memnet.Network
	History *History
	Store   *Store

	layout Layout
	// hostPrefix begins the name of each host, so that a copy of a cluster has other hosts than the original.
	hostPrefix string
	machines   []*Machine
	// latest is the newest metadata that any node has been seen to know.
	latest *metadata.Image
	// storeWrites counts the objects that its nodes have tried to write or delete.
	storeWrites atomic.Int64
}

// Run starts a cluster in a new bubble, waits until it is ready, and calls the test. If that
// fails, it prints the history.
func Run(t *testing.T, layout Layout, test func(t *testing.T, c *Cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, launch(t, layout)) })
}

// launch starts a cluster that ends with the test, and waits until it is ready.
func launch(t *testing.T, layout Layout) *Cluster {
	c := &Cluster{
		T: t, Net: memnet.New(), History: newHistory(t), Store: newStore(layout.Windows), layout: layout, latest: metadata.Empty(),
	}
	t.Cleanup(func() {
		for _, m := range c.machines {
			m.Kill()
		}
		c.Store.late.Wait()
	})
	for i := range layout.Controllers {
		c.add(FirstController + ids.Node(i)).Start()
	}
	for range layout.Brokers {
		c.AddBroker()
	}
	c.AwaitReady()
	return c
}

func (c *Cluster) host(id ids.Node) string { return fmt.Sprintf("%sn%d", c.hostPrefix, id) }

// voters returns the value of controller.quorum.voters.
func (c *Cluster) voters() string {
	first, count := FirstController, c.layout.Controllers
	if count == 0 {
		first, count = 1, min(c.layout.Brokers, 3)
	}
	var entries []string
	for id := first; len(entries) < count; id++ {
		entries = append(entries, fmt.Sprintf("%d@%s:9093", id, c.host(id)))
	}
	return strings.Join(entries, ",")
}

func (c *Cluster) add(id ids.Node) *Machine {
	m := c.newMachine(id, c.host(id))
	m.oldRelease = c.layout.OldRelease
	c.machines = append(c.machines, m)
	return m
}

// AddBroker starts one more broker, with settings on top of the layout's. The voters stay the same.
func (c *Cluster) AddBroker(settings ...string) *Machine {
	m := c.add(ids.Node(len(c.Brokers()) + 1))
	m.Settings = settings
	m.Start()
	return m
}

// Machines returns every machine, the controllers first.
func (c *Cluster) Machines() []*Machine { return c.machines }

// Brokers returns the machines that run a broker, in id order.
func (c *Cluster) Brokers() []*Machine { return c.machines[c.layout.Controllers:] }

// Node returns the machine with the given id.
func (c *Cluster) Node(id ids.Node) *Machine {
	if id >= FirstController {
		return c.machines[id-FirstController]
	}
	return c.Brokers()[id-1]
}

// AwaitReady waits until every running node can serve and knows of every running broker.
func (c *Cluster) AwaitReady() {
	c.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var running []ids.Node
	for _, m := range c.Brokers() {
		if m.Running() {
			running = append(running, m.ID)
		}
	}
	for _, m := range c.machines {
		if !m.Running() {
			continue
		}
		if err := m.AwaitReady(); err != nil {
			c.T.Fatalf("node %d is not ready: %v (%v)", m.ID, err, m.Ready())
		}
		if err := m.Fleet.Node().AwaitBrokers(ctx, running); err != nil {
			c.T.Fatalf("node %d does not have all of %v as active", m.ID, running)
		}
	}
}

// Metadata returns the newest committed metadata that any node knows or has known.
func (c *Cluster) Metadata() *metadata.Image {
	for _, m := range c.machines {
		if m.Running() {
			c.learn(m.Fleet)
		}
	}
	return c.latest
}

func (c *Cluster) learn(f *fleet.Fleet) {
	if image := f.Metadata(); image.Index > c.latest.Index {
		c.latest = image
	}
}

// Eventually waits until check returns nil, and fails the test with its last error otherwise.
func (c *Cluster) Eventually(check func() error) {
	c.T.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.T.Fatalf("still after %v: %v", patience, err)
		}
		time.Sleep(pause)
	}
}

// Cut holds back all traffic between two machines, in both directions.
func (c *Cluster) Cut(a, b ids.Node) {
	c.History.Add("cut %d <-> %d", a, b)
	c.Net.Cut(c.Node(a).Host, c.Node(b).Host)
	c.Net.Cut(c.Node(b).Host, c.Node(a).Host)
}

// Heal lets all traffic flow again.
func (c *Cluster) Heal() {
	c.History.Add("heal the network")
	c.Net.HealAll()
}
