// Package rig runs brokers as real processes, on loopback or in network namespaces, and does to
// them what operators and accidents do. It treats kserve and Apache Kafka alike, so that one test
// or benchmark drives both; the packages kserve and kafka supply the command lines.
//
// On Linux every child dies with this process, however that ends. Elsewhere Close ends them.
package rig

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/compat_test/internal/raw"
)

// A Cluster owns its nodes' processes, a temporary directory, and their ports, disks and hosts.
type Cluster struct {
	Dir   string
	Nodes []*Node

	hub      string         // the network namespace that clients dial from; empty on loopback
	releases []func() error // for Close to call, last first
}

// NewCluster returns a cluster with no nodes yet. The caller closes it.
func NewCluster() (*Cluster, error) {
	dir, err := os.MkdirTemp("", "kserve-compat-")
	if err != nil {
		return nil, err
	}
	return &Cluster{Dir: dir}, nil
}

// AddNode adds a node with the next id, counting from 1. The caller fills in how to run it.
func (c *Cluster) AddNode() *Node {
	id := len(c.Nodes) + 1
	n := &Node{ID: int32(id), Dir: filepath.Join(c.Dir, fmt.Sprint("node", id))}
	c.Nodes = append(c.Nodes, n)
	return n
}

// Node returns the node with that id.
func (c *Cluster) Node(id int32) *Node { return c.Nodes[id-1] }

// Addrs lists the brokers' client addresses in id order.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, n := range c.Nodes {
		addrs = append(addrs, n.Addrs...)
	}
	return addrs
}

// DialContext connects as a client of the cluster would.
func (c *Cluster) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	if c.hub != "" {
		return dialFrom(ctx, c.hub, network, addr)
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

// Dial opens a bare connection to the broker at addr.
func (c *Cluster) Dial(ctx context.Context, addr string) (*raw.Conn, error) {
	conn, err := c.DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return &raw.Conn{Conn: conn}, nil
}

// Start starts every node and waits until the cluster is whole.
func (c *Cluster) Start(ctx context.Context) error {
	for _, n := range c.Nodes {
		if err := n.Start(); err != nil {
			return err
		}
	}
	return c.AwaitReady(ctx)
}

// AwaitReady waits until every node has printed its ready line and every broker lists all the
// others. It gives up at once if a node exits.
func (c *Cluster) AwaitReady(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return Await(ctx, func() error {
		for _, n := range c.Nodes {
			if err := n.Exited(); err != nil {
				cancel(err)
				return errors.New("the cluster is not whole")
			}
		}
		for _, n := range c.Nodes {
			if err := n.checkReadyLine(); err != nil {
				return err
			}
		}
		for _, addr := range c.Addrs() {
			if err := c.listsBrokers(ctx, addr); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Cluster) listsBrokers(ctx context.Context, addr string) error {
	// A starting Kafka accepts connections long before it answers, and may exit instead.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	conn, err := c.Dial(ctx, addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	resp, err := conn.Metadata(ctx)
	if err != nil {
		return err
	}
	if want := len(c.Addrs()); len(resp.Brokers) != want {
		return fmt.Errorf("%s lists %d of %d brokers", addr, len(resp.Brokers), want)
	}
	return nil
}

// Segments lists a partition's segment files: for each replica that has any, in offset order.
func (c *Cluster) Segments(topic string, partition int32) ([][]string, error) {
	var replicas [][]string
	name := fmt.Sprintf("%s-%d", topic, partition)
	err := filepath.WalkDir(c.Dir, func(path string, d fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil // a running broker removed it
		}
		if err == nil && d.Name() == "set-aside" {
			return fs.SkipDir // what kserve keeps there is no replica
		}
		if err != nil || d.Name() != name {
			return err
		}
		files, err := filepath.Glob(filepath.Join(path, "*.log"))
		if len(files) > 0 {
			replicas = append(replicas, files)
		}
		return err
	})
	return replicas, err
}

// Usage sums what the nodes use. They must all be running.
func (c *Cluster) Usage() (Usage, error) {
	var sum Usage
	for _, n := range c.Nodes {
		u, err := usageOf(n.process.cmd.Process.Pid)
		if err != nil {
			return Usage{}, fmt.Errorf("usage of node %d: %w", n.ID, err)
		}
		sum.CPU += u.CPU
		sum.ResidentBytes += u.ResidentBytes
	}
	return sum, nil
}

// Logs returns the end of each node's log.
func (c *Cluster) Logs() string {
	var logs string
	for _, n := range c.Nodes {
		logs += fmt.Sprintf("--- log of node %d\n%s", n.ID, n.logTail())
	}
	return logs
}

// Close kills the nodes, frees what they were given and removes their data.
func (c *Cluster) Close() error {
	for _, n := range c.Nodes {
		n.Kill()
	}
	var err error
	for _, release := range slices.Backward(c.releases) {
		err = errors.Join(err, release())
	}
	return errors.Join(err, os.RemoveAll(c.Dir))
}

// StartFor starts the cluster and closes it when the test ends, showing its logs after a failure.
func (c *Cluster) StartFor(t testing.TB) *Cluster {
	t.Helper()
	t.Cleanup(func() {
		for _, n := range c.Nodes {
			if err := n.Exited(); err != nil && !errors.Is(err, errStopped) {
				t.Error(err)
			}
		}
		if t.Failed() {
			t.Log("\n" + c.Logs())
		}
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	if err := c.Start(Context(t)); err != nil {
		t.Fatal(err)
	}
	return c
}
