// Package kserve builds the kserve binary from the working tree, once, and lays out clusters of it.
package kserve

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// A Layout says how the brokers are spread over processes.
type Layout int

const (
	// OneProcess runs them all with --brokers.
	OneProcess Layout = iota
	// Combined gives each broker a process, and a vote in the quorum.
	Combined
	// OwnController gives each broker a process, and the only vote to a last node that is no broker.
	OwnController
	// OwnHosts is Combined with a network namespace for each process. It needs root on Linux.
	OwnHosts
)

// Options describe a cluster.
type Options struct {
	Brokers  int // their ids count from 1
	Layout   Layout
	Settings []string // name=value, for every node
}

// Start returns a running cluster that ends with the test.
func Start(t testing.TB, o Options) *rig.Cluster {
	t.Helper()
	c, err := Prepare(o)
	if err != nil {
		t.Fatal(err)
	}
	return c.StartFor(t)
}

// Prepare returns a cluster that has not started yet. The caller closes it.
func Prepare(o Options) (*rig.Cluster, error) {
	path, err := binary()
	if err != nil {
		return nil, err
	}
	c, err := rig.NewCluster()
	if err != nil {
		return nil, err
	}
	if err := addNodes(c, o); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	for _, n := range c.Nodes {
		completeCommand(n, path, o.Settings)
	}
	return c, nil
}

// AddBroker adds a broker with no vote to a Combined cluster, and does not start it.
func AddBroker(c *rig.Cluster, settings ...string) (*rig.Node, error) {
	addrs, err := c.ReservePorts(1)
	if err != nil {
		return nil, err
	}
	first, n := c.Node(1).Command, c.AddNode()
	n.Addrs, n.Command = addrs, quorumFlags(n, first[slices.Index(first, "--voters")+1])
	completeCommand(n, first[0], settings)
	return n, nil
}

// completeCommand adds to the flags of a node's layout those that every node takes.
func completeCommand(n *rig.Node, path string, settings []string) {
	n.Command = append([]string{path, "--data-dir", n.Dir, "--http", "off"}, n.Command...)
	if len(n.Addrs) > 0 {
		n.Command = append(n.Command, "--listen", n.Addrs[0])
		n.ReadyLine = "kserve ready: " + strings.Join(n.Addrs, ",")
	}
	for _, setting := range settings {
		n.Command = append(n.Command, "--set", setting)
	}
}

// addNodes gives each node its addresses, and the flags that its layout calls for.
func addNodes(c *rig.Cluster, o Options) (err error) {
	if o.Layout == OneProcess {
		n := c.AddNode()
		if o.Brokers > 1 {
			n.Command = []string{"--brokers", fmt.Sprint(o.Brokers)}
		}
		n.Addrs, err = c.ReservePorts(o.Brokers)
		return err
	}

	for range o.Brokers {
		c.AddNode()
	}
	brokers, voters := c.Nodes, c.Nodes
	switch o.Layout {
	case OwnController:
		voters = []*rig.Node{c.AddNode()}
		voters[0].Command = []string{"--set", "process.roles=controller"}
	case OwnHosts:
		if err := c.SpreadOverHosts(); err != nil {
			return err
		}
	}
	for _, n := range brokers {
		addr, err := c.ReserveAddr(n)
		if err != nil {
			return err
		}
		n.Addrs = []string{addr}
	}
	var entries []string
	for _, n := range voters {
		addr, err := c.ReserveAddr(n)
		if err != nil {
			return err
		}
		entries = append(entries, fmt.Sprintf("%d@%s", n.ID, addr))
	}
	for _, n := range c.Nodes {
		n.Command = append(n.Command, quorumFlags(n, strings.Join(entries, ","))...)
	}
	return nil
}

func quorumFlags(n *rig.Node, voters string) []string {
	return []string{"--node-id", fmt.Sprint(n.ID), "--voters", voters}
}
