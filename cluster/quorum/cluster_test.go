package quorum

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
)

const (
	timeout = time.Second // the election timeout
	// promptly is shorter than a tick, so what happens within it has waited for no timer of Raft's.
	promptly   = 90 * time.Millisecond
	eventually = 30 * timeout
)

var (
	testDir = filepath.Join("data", "quorum")
	testLog = filepath.Join(testDir, logName)
)

// cluster is a set of machines in one synctest bubble.
type cluster struct {
	t             *testing.T
	net           *memnet.Network
	voters        []config.Voter
	snapshotBytes int64
	hosts         map[ids.Node]*host
	disks         byte // made so far

	mu      sync.Mutex
	history map[uint64]string   // what was applied at each index, anywhere
	leaders map[uint64]ids.Node // who was seen Leading in each term
}

// host is one machine, whose node may or may not be running.
type host struct {
	*Node // nil while down
	c     *cluster
	id    ids.Node
	name  string
	logs  logBuffer

	disk         *vfs.Mem
	directory    [16]byte
	clusterID    string
	voters       []config.Voter
	joining      bool
	newClusterID string
	serve        func(ids.Node, []byte, func([]byte, error))

	list *list
	cut  func()
}

func votersOf(nodeIDs ...ids.Node) (voters []config.Voter) {
	for _, id := range nodeIDs {
		voters = append(voters, config.Voter{ID: id, Addr: fmt.Sprintf("n%d:1", id)})
	}
	return voters
}

// inCluster runs a test with the given listed voters, none of them started.
func inCluster(t *testing.T, voters []ids.Node, test func(*testing.T, *cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{
			t: t, net: memnet.New(), voters: votersOf(voters...), snapshotBytes: 1 << 20,
			hosts: map[ids.Node]*host{}, history: map[uint64]string{}, leaders: map[uint64]ids.Node{},
		}
		defer func() {
			for _, h := range c.hosts {
				h.kill()
				if open := h.disk.OpenFiles(); open != 0 {
					t.Errorf("%s left %d files open", h.name, open)
				}
				if t.Failed() {
					t.Logf("log of %s:\n%s", h.name, h.logs.String())
				}
			}
		}()
		test(t, c)
	})
}

// inTrio runs a test with three voters that have a leader.
func inTrio(t *testing.T, test func(*testing.T, *cluster)) {
	t.Helper()
	inCluster(t, []ids.Node{1, 2, 3}, func(t *testing.T, c *cluster) {
		c.start(1, 2, 3)
		c.leader(promptly)
		test(t, c)
	})
}

func (c *cluster) host(id ids.Node) *host {
	if c.hosts[id] == nil {
		h := &host{c: c, id: id, name: fmt.Sprintf("n%d", id), voters: c.voters}
		h.serve = func(from ids.Node, request []byte, reply func([]byte, error)) {
			reply(fmt.Appendf(nil, "%s from %d at %d", request, from, h.id), nil)
		}
		h.wipe()
		c.hosts[id] = h
	}
	return c.hosts[id]
}

func (c *cluster) start(nodeIDs ...ids.Node) {
	c.t.Helper()
	for _, id := range nodeIDs {
		if err := c.host(id).start(); err != nil {
			c.t.Fatalf("starting node %d: %v", id, err)
		}
	}
}

func (c *cluster) running() (hosts []*host) {
	for _, id := range slices.Sorted(maps.Keys(c.hosts)) {
		if c.hosts[id].Node != nil {
			hosts = append(hosts, c.hosts[id])
		}
	}
	return hosts
}

// others returns the running hosts but one.
func (c *cluster) others(h *host) []*host {
	return slices.DeleteFunc(c.running(), func(o *host) bool { return o == h })
}

func (c *cluster) isolate(h *host) {
	for _, o := range c.hosts {
		if o != h {
			c.net.Cut(h.name, o.name)
			c.net.Cut(o.name, h.name)
		}
	}
}

// await fails the test unless a condition comes true within a limit, on the bubble's clock.
func (c *cluster) await(limit time.Duration, what string, done func() bool) {
	c.t.Helper()
	for start := time.Now(); ; time.Sleep(max(time.Millisecond, time.Since(start)/20)) {
		synctest.Wait()
		if done() {
			return
		}
		if time.Since(start) > limit {
			for _, h := range c.running() {
				c.t.Logf("%s: %+v, %d entries", h.name, h.status(), len(h.list.items()))
			}
			c.t.Fatalf("not within %v: %s", limit, what)
		}
	}
}

// leader waits until the given hosts, or else all that run, agree on one of them that is Leading.
func (c *cluster) leader(limit time.Duration, among ...*host) (leader *host) {
	c.t.Helper()
	if among == nil {
		among = c.running()
	}
	c.await(limit, "a leader that all know", func() bool {
		i := slices.IndexFunc(among, func(h *host) bool { return h.status().Leading })
		if i < 0 {
			return false
		}
		leader = among[i]
		return !slices.ContainsFunc(among, func(h *host) bool { return h.status().Leader != leader.id })
	})
	return leader
}

// expect waits until every running node holds exactly these items.
func (c *cluster) expect(limit time.Duration, want ...string) {
	c.t.Helper()
	c.await(limit, fmt.Sprintf("all hold %d items", len(want)), func() bool {
		return !slices.ContainsFunc(c.running(), func(h *host) bool { return !slices.Equal(h.list.items(), want) })
	})
}

// expectMembers waits until the leader's members are as in "1 2 3 (4)", with learners in brackets.
func (c *cluster) expectMembers(limit time.Duration, want string) {
	c.t.Helper()
	c.await(limit, "members "+want, func() bool {
		return slices.ContainsFunc(c.running(), func(h *host) bool { return h.members() == want })
	})
}

func (h *host) members() string {
	d, _ := h.Describe(context.Background())
	var names []string
	for _, m := range d.Members {
		format := "(%d)"
		if m.Voter {
			format = "%d"
		}
		names = append(names, fmt.Sprintf(format, m.NodeID))
	}
	return strings.Join(names, " ")
}

func (h *host) wipe() {
	h.c.disks++
	h.disk, h.directory, h.clusterID = vfs.NewMem(), [16]byte{h.c.disks}, ""
}

func (h *host) start() (err error) {
	h.list = &list{c: h.c}
	network := h.c.net.Host(h.name)
	opts := Options{
		NodeID: h.id, DirectoryID: h.directory, ClusterID: h.clusterID, Voters: h.voters, Joining: h.joining, NewClusterID: h.newClusterID, Answer: h.answer,
		Dir: testDir, Dialer: network, ElectionTimeout: timeout, SnapshotBytes: h.c.snapshotBytes,
		Logger: slog.New(slog.NewTextHandler(&h.logs, nil)), Machine: h.list, Serve: h.serve,
		SaveClusterID: func(id string) error {
			h.clusterID = id
			return nil
		},
	}
	opts.FS, h.cut = vfs.Cuttable(h.disk)
	if slices.ContainsFunc(h.voters, func(v config.Voter) bool { return v.ID == h.id }) {
		opts.Listener, err = network.Listen(":1")
		if err != nil {
			return err
		}
	}
	h.Node, _, err = Open(opts)
	if err == nil {
		h.Join()
	}
	return err
}

// kill ends the process; the disk keeps what was written.
func (h *host) kill() {
	if h.Node != nil {
		h.cut()
		h.c.net.Host(h.name).Reset()
		h.Close()
		h.Node = nil
	}
}

func (h *host) powerOff(r *rand.Rand) {
	h.kill()
	h.disk.PowerLoss(r)
}

// status also checks that no term has two leaders.
func (h *host) status() Status {
	s, _ := h.Status()
	h.c.mu.Lock()
	defer h.c.mu.Unlock()
	if s.Leading && len(h.c.voters) > 1 {
		if other, ok := h.c.leaders[s.Term]; ok && other != h.id {
			h.c.t.Errorf("nodes %d and %d both led term %d", other, h.id, s.Term)
		}
		h.c.leaders[s.Term] = h.id
	}
	return s
}

func (h *host) try(limit time.Duration, item string) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	_, err := h.Propose(ctx, h.status().Term, []byte(item))
	return err
}

func (h *host) put(items ...string) {
	h.c.t.Helper()
	for _, item := range items {
		if err := h.try(eventually, item); err != nil {
			h.c.t.Fatalf("proposing %.20q at %s: %v", item, h.name, err)
		}
	}
}

func numbered(n, size int) (items []string) {
	for i := range n {
		items = append(items, fmt.Sprintf("%0*d", size, i))
	}
	return items
}

// list is a Machine that keeps every item, and checks each entry against the other nodes'.
type list struct {
	c *cluster

	mu       sync.Mutex
	index    uint64
	state    []string
	restores int
}

const poison = "poison"

func (l *list) Apply(index uint64, data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.c.mu.Lock()
	defer l.c.mu.Unlock()
	if index != l.index+1 {
		l.c.t.Errorf("entry %d applied after %d", index, l.index)
	}
	if other, ok := l.c.history[index]; ok && other != string(data) {
		l.c.t.Errorf("entry %d is both %.20q and %.20q", index, other, data)
	}
	l.c.history[index], l.index = string(data), index
	if string(data) == poison {
		return errors.New("unknown record")
	}
	if len(data) > 0 {
		l.state = append(l.state, string(data))
	}
	return nil
}

func (l *list) Snapshot() []byte { return []byte(strings.Join(l.items(), " ")) }

func (l *list) Restore(index uint64, data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.index, l.state = index, strings.Fields(string(data))
	l.restores++
	return nil
}

func (l *list) items() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.state)
}

type logBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func (h *host) expectLogged(times int, text string) {
	h.c.t.Helper()
	if got := strings.Count(h.logs.String(), text); got != times {
		h.c.t.Errorf("%s logged %q %d times, want %d", h.name, text, got, times)
	}
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}
