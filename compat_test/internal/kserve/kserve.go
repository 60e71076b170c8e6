// Package kserve builds the kserve binary from the working tree, once, and lays out clusters of it.
package kserve

import (
	"errors"
	"fmt"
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
		n.Command = append([]string{path, "--data-dir", n.Dir, "--http", "off"}, n.Command...)
		if len(n.Addrs) > 0 {
			n.Command = append(n.Command, "--listen", n.Addrs[0])
			n.ReadyLine = "kserve ready: " + strings.Join(n.Addrs, ",")
		}
		for _, setting := range o.Settings {
			n.Command = append(n.Command, "--set", setting)
		}
	}
	return c, nil
}

// addNodes gives each node its addresses, and the flags that its layout calls for.
func addNodes(c *rig.Cluster, o Options) error {
	addrs, err := c.ReservePorts(o.Brokers)
	if err != nil {
		return err
	}
	if o.Layout == OneProcess {
		n := c.AddNode()
		n.Addrs = addrs
		if o.Brokers > 1 {
			n.Command = []string{"--brokers", fmt.Sprint(o.Brokers)}
		}
		return nil
	}

	for _, addr := range addrs {
		c.AddNode().Addrs = []string{addr}
	}
	voters := c.Nodes
	if o.Layout == OwnController {
		controller := c.AddNode()
		controller.Command = []string{"--set", "process.roles=controller"}
		voters = []*rig.Node{controller}
	}
	entries, err := c.ReservePorts(len(voters))
	if err != nil {
		return err
	}
	for i, n := range voters {
		entries[i] = fmt.Sprintf("%d@%s", n.ID, entries[i])
	}
	for _, n := range c.Nodes {
		n.Command = append(n.Command, "--node-id", fmt.Sprint(n.ID), "--voters", strings.Join(entries, ","))
	}
	return nil
}
