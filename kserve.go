// Package kserve runs Kafka-compatible brokers inside a Go program: one, or a cluster that
// replicates for real and can be made to fail on demand.
//
// [Start] returns a running [Cluster], which any Kafka client reaches at [Cluster.Addrs]. Tests
// use package kservetest, which ties one to a test. Clusters share nothing, so any number may run
// at once. With no options a cluster is one broker on a free loopback port, with its data in a
// temporary directory, and it logs nothing.
//
// This package and kservetest keep working from one release to the next. The other packages of the
// module are the broker's insides.
package kserve

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/internal/node/fleet"
	"github.com/kserve-broker/kserve/internal/node/limits"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/security"
)

// A Cluster is a set of running nodes. It is safe for concurrent use.
type Cluster struct {
	fleet  *fleet.Fleet
	nodes  []*Broker // brokers in id order, then controllers
	dialer protocol.Dialer
	trust  *x509.CertPool // nil without TLS
	close  func() error
}

// Start starts a cluster, and returns once it can serve and holds its seed. The context bounds only
// that wait: the cluster runs until [Cluster.Close].
func Start(ctx context.Context, options ...Option) (*Cluster, error) {
	c, err := start(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("kserve: %w", err)
	}
	return c, nil
}

func start(ctx context.Context, options []Option) (*Cluster, error) {
	p := plan{values: []source.Value{{Name: "listeners", Text: "127.0.0.1:0", Origin: "the default"}}}
	p.Logger = slog.New(slog.DiscardHandler)
	for _, option := range options {
		if err := option.apply(&p); err != nil {
			return nil, err
		}
	}
	node, warnings, err := security.Load(p.values)
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		p.Logger.Warn(warning)
	}
	p.Config = node

	c := new(Cluster)
	removeData, err := c.chooseNetworkAndDisk(&p)
	if err != nil {
		return nil, err
	}
	c.fleet, err = fleet.Start(p.Options)
	if err != nil {
		return nil, errors.Join(err, removeData())
	}
	c.close = sync.OnceValue(func() error { return errors.Join(c.fleet.Close(), removeData()) })
	for _, info := range c.fleet.Nodes() {
		c.nodes = append(c.nodes, &Broker{c, info})
	}
	if err = c.fleet.AwaitReady(ctx); err == nil {
		err = c.loadCA(p.FS)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// memoryLatency is how long bytes take between a client and a broker in memory. Without any, a
// client that is always busy would keep simulated time from ever moving.
const memoryLatency = 500 * time.Microsecond

// chooseNetworkAndDisk sets both in the plan. It returns the function that removes a temporary data directory.
func (c *Cluster) chooseNetworkAndDisk(p *plan) (removeData func() error, err error) {
	keep := func() error { return nil }
	p.Network, c.dialer = protocol.TCP{}, protocol.TCP{}
	if !p.inMemory {
		p.Limits = limits.Detect()
	}
	switch {
	case p.inMemory && p.dataDir != "":
		return nil, errors.New("InMemory keeps no data on a disk: leave out DataDir, or InMemory")
	case p.inMemory:
		const nodes, clients = "127.0.0.1", "127.0.0.2"
		network := memnet.New()
		network.Delay(nodes, clients, memoryLatency)
		network.Delay(clients, nodes, memoryLatency)
		p.Network, c.dialer, p.FS = network.Host(nodes), network.Guest(clients, nodes), vfs.NewMem()
		return keep, nil
	case p.dataDir != "":
		p.FS, p.Config.DataDir = vfs.OS(), p.dataDir
		return keep, nil
	}
	dir, err := os.MkdirTemp("", "kserve-")
	if err != nil {
		return nil, fmt.Errorf("%w: point TMPDIR at a writable directory, or use DataDir or InMemory", err)
	}
	p.FS, p.Config.DataDir = vfs.Ephemeral(), dir
	return func() error { return os.RemoveAll(dir) }, nil
}

func (c *Cluster) loadCA(disk vfs.FS) error {
	if c.fleet.CAFile() == "" {
		return nil
	}
	ca, err := vfs.ReadFile(disk, c.fleet.CAFile())
	c.trust = x509.NewCertPool()
	c.trust.AppendCertsFromPEM(ca)
	return err
}

// Addrs returns the brokers' addresses, as HOST:PORT in id order. They hold across restarts.
func (c *Cluster) Addrs() []string { return c.fleet.Addrs() }

// Dial connects to one of the cluster's addresses, as [net.Dialer.DialContext] does. It is the only
// way to reach a cluster that is [InMemory].
func (c *Cluster) Dial(ctx context.Context, _, addr string) (net.Conn, error) {
	return c.dialer.Dial(ctx, addr)
}

// TLSConfig returns a new configuration with which a client trusts the brokers, or nil without [TLS].
func (c *Cluster) TLSConfig() *tls.Config {
	if c.trust == nil {
		return nil
	}
	return &tls.Config{RootCAs: c.trust.Clone(), ServerName: "localhost"}
}

// HTTPAddr returns where the HTTP API listens, as HOST:PORT, or "" without [HTTP].
func (c *Cluster) HTTPAddr() string { return c.fleet.HTTPAddr() }

// HTTPToken returns the bearer token that the HTTP API requires, or "" if it requires none.
func (c *Cluster) HTTPToken() string { return c.fleet.HTTPToken() }

// Reset returns the cluster to its seed: what [Topic], [Seed] and [SeedFile] gave it, and nothing
// else. It heals every fault. Clients lose their connections, and recover as after a restart.
// It fails, and changes nothing, if a [DataDir] holds data from before this start.
func (c *Cluster) Reset() error { return bounded(c.fleet.Reset) }

// ForceReset is [Cluster.Reset], but also deletes what a [DataDir] held before this start.
func (c *Cluster) ForceReset() error { return bounded(c.fleet.ForceReset) }

// Close stops the nodes, whatever faults are in force, and removes their data unless it is in a
// [DataDir]. It leaves no goroutine or open file. Every call returns the same result.
func (c *Cluster) Close() error { return c.close() }

// operationTimeout ends an operation that a broken cluster would never finish.
const operationTimeout = time.Minute

func bounded(operation func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), operationTimeout)
	defer cancel()
	if err := operation(ctx); err != nil {
		return fmt.Errorf("kserve: %w", err)
	}
	return nil
}
