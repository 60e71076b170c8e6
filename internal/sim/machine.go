package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/internal/node/broker"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

// DataDir is where each machine keeps its data.
const DataDir = "/data"

// Machine is a host with a disk, on which a node can be started and stopped. One goroutine at a
// time may do so.
type Machine struct {
	ID   ids.Node
	Host string
	Disk *vfs.Mem

	cluster    *Cluster
	settings   []string // its own
	oldRelease bool     // see Layout.OldRelease
	node       *broker.Node
	// sever cuts the running node off from the disk and the network.
	sever func()
}

// Addr returns the address of the broker's listener.
func (m *Machine) Addr() string { return m.Host + ":9092" }

func (m *Machine) voterEntry() string { return fmt.Sprintf("%d@%s:9093", m.ID, m.Host) }

// Running reports whether the node has been started and not stopped.
func (m *Machine) Running() bool { return m.node != nil }

// Ready returns why the node cannot serve, or nil.
func (m *Machine) Ready() error {
	if m.node == nil {
		return fmt.Errorf("node %d is not running", m.ID)
	}
	return m.node.Ready()
}

func (m *Machine) config() (*config.Node, error) {
	layout := m.cluster.layout
	pairs := []string{fmt.Sprint("node.id=", m.ID), "log.dirs=" + DataDir, "controller.quorum.voters=" + m.cluster.voters}
	if m.ID >= FirstController {
		pairs = append(pairs, "process.roles=controller")
	} else {
		pairs = append(pairs, "listeners="+config.Protocol{SASL: layout.Secured}.String()+"://"+m.Addr())
		if int(m.ID) <= len(layout.Racks) {
			pairs = append(pairs, "broker.rack="+layout.Racks[m.ID-1])
		}
	}
	if layout.Secured {
		pairs = append(pairs, "cluster.secret=known to the nodes alone", "super.users=User:"+Admin, config.UserPrefix+Admin+"="+AdminPassword)
	}
	if layout.Tiered {
		pairs = append(pairs, "remote.log.storage.url=file:///tier")
	}
	var values []source.Value
	for _, pair := range slices.Concat(pairs, layout.Settings, m.settings) {
		if name, text, set := strings.Cut(pair, "="); set {
			values = append(values, source.Value{Name: name, Text: text, Origin: "the test"})
		} else {
			values = slices.DeleteFunc(values, func(v source.Value) bool { return v.Name == name })
		}
	}
	cfg, warnings, err := config.Load(values)
	if err == nil && len(warnings) > 0 {
		err = errors.New(strings.Join(warnings, "; "))
	}
	return cfg, err
}

// Start starts the node, without waiting for it.
func (m *Machine) Start() {
	m.cluster.T.Helper()
	if err := m.TryStart(); err != nil {
		m.cluster.T.Fatalf("starting node %d: %v", m.ID, err)
	}
}

// TryStart is Start for a disk that may refuse.
func (m *Machine) TryStart() error {
	m.cluster.History.Add("start %s", m.Host)
	cfg, err := m.config()
	if err != nil {
		return err
	}
	disk, cutDisk := vfs.Cuttable(m.Disk)
	disk = m.cluster.layout.mount(disk)
	dialer := &mortalDialer{host: m.cluster.Net.Host(m.Host)}
	opts := broker.Options{Config: cfg, FS: disk, Dialer: dialer, Logger: m.cluster.History.logger(m.Host, &dialer.dead)}
	if m.oldRelease {
		opts.Support = new(metadata.Support)
	}
	if cfg.Tier.Store.URL != "" {
		opts.Store = objstore.Watched(storeView{m.cluster.Store, &dialer.dead, &m.cluster.storeWrites})
	}
	if wrap := m.cluster.layout.Intercept; wrap != nil {
		opts.Intercept = func(mux *protocol.Mux, image func() *metadata.Image) { wrap(mux, m.ID, image) }
	}
	opts.Dir, err = datadir.Open(disk, DataDir, m.ID)
	if err != nil {
		return err
	}
	listen := func(addr string) net.Listener {
		l, err := dialer.host.Listen(addr)
		if err != nil {
			panic(err) // the host is this machine's alone, and its last node has ended
		}
		return l
	}
	for _, l := range cfg.Listeners {
		opts.Listeners = append(opts.Listeners, listen(l.Addr()))
	}
	if cfg.QuorumAddr != "" {
		opts.QuorumListener = listen(cfg.QuorumAddr)
	}
	m.sever = func() {
		cutDisk()
		dialer.dead.Store(true)
		dialer.host.Reset()
	}
	m.node, err = broker.Start(opts)
	return err
}

// Stop hands over and stops the node cleanly. It returns what kept the stop from being clean.
func (m *Machine) Stop() error {
	m.cluster.History.Add("stop %d", m.ID)
	m.node.Handover(context.Background())
	return m.Close()
}

// Close stops the node cleanly without a handover, as a process does that stops all of its nodes.
func (m *Machine) Close() error {
	node := m.node
	m.node = nil
	defer func() { m.cluster.learn(node.Metadata()) }()
	return node.Close()
}

// Kill ends the node as kill -9 would: whatever it has written stays in the disk's cache.
func (m *Machine) Kill() {
	if m.node != nil {
		m.cluster.History.Add("kill %s", m.Host)
		m.sever()
		_ = m.Close() // it fails, being cut off
	}
}

// LosePower kills the node and loses what r chooses of the unsynced data, or with nil all of it.
func (m *Machine) LosePower(r *rand.Rand) {
	m.Kill()
	m.cluster.History.Add("power loss on %d", m.ID)
	m.Disk.PowerLoss(r)
}

// Wipe kills the node and replaces its disk.
func (m *Machine) Wipe() {
	m.Kill()
	m.cluster.History.Add("wipe %d", m.ID)
	m.Disk = m.cluster.layout.newDisk()
}

func partitionDir(topic string, index int32) string {
	return filepath.Join(DataDir, fmt.Sprintf("%s-%d", topic, index))
}

// Owns reports whether the disk has a directory for the partition, and not one of a topic that once
// had the same name.
func (m *Machine) Owns(topic string, id metadata.PartitionID) bool {
	identity, err := vfs.ReadFile(m.Disk, filepath.Join(partitionDir(topic, id.Index), "partition.id"))
	return err == nil && bytes.Contains(identity, id.Topic[:])
}

// Segments returns the paths of a partition's segment files, in order. A compacted segment that is committed
// but not yet in place stands for those that it replaces, as it does in a recovery.
func (m *Machine) Segments(topic string, partition int32) (paths []string, err error) {
	dir := partitionDir(topic, partition)
	entries, err := m.Disk.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var replacedBelow string // a swap sorts before the segment of its own base
	for _, e := range entries {
		if span, swap := strings.CutSuffix(e.Name, ".swap"); swap {
			_, replacedBelow, _ = strings.Cut(span, "-")
		} else if !strings.HasSuffix(e.Name, ".log") || e.Name < replacedBelow {
			continue
		}
		paths = append(paths, filepath.Join(dir, e.Name))
	}
	return paths, err
}

// Batches returns the whole batches in a partition's segment files.
func (m *Machine) Batches(topic string, partition int32) (batches []record.Batch, err error) {
	paths, err := m.Segments(topic, partition)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		data, err := vfs.ReadFile(m.Disk, path)
		if err != nil {
			return nil, err
		}
		for len(data) > 0 {
			var b record.Batch
			b, data, err = record.Split(data)
			if err != nil {
				return batches, nil // a torn tail is no part of the log
			}
			batches = append(batches, b)
		}
	}
	return batches, nil
}

// mortalDialer dials for one run of a node, and for nobody once that is dead.
type mortalDialer struct {
	host *memnet.Host
	dead atomic.Bool
}

func (d *mortalDialer) Dial(ctx context.Context, addr string) (net.Conn, error) {
	if d.dead.Load() {
		return nil, net.ErrClosed
	}
	conn, err := d.host.Dial(ctx, addr)
	if err == nil && d.dead.Load() {
		conn.Close()
		return nil, net.ErrClosed
	}
	return conn, err
}
