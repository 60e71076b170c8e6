package quorum

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
)

// ErrNotLeader reports that leadership, or the link to the leader, ended before the answer came.
// The proposal or call may still have taken effect.
var ErrNotLeader = errors.New("not the leader of the metadata quorum")

var errStopped = fmt.Errorf("this node has left the quorum: %w", ErrNotLeader)

// NoLeader is the value of [Status.Leader] while no leader is known.
const NoLeader ids.Node = -1

// maxEvents is how much work may wait for the loop, and how much of it shares one sync.
// Beyond it, callers and link readers block.
const maxEvents = 64

// Machine is the replicated state machine. Only the loop calls it, so it must not call a method of [Node] that waits
// for the loop. Status, Linked and Forget do not wait.
type Machine interface {
	// Apply is given every committed entry in order. Data is empty for Raft's own entries, and
	// must not be changed. An error is fatal to the node.
	Apply(index uint64, data []byte) error
	// Snapshot returns the state as of the last Apply or Restore.
	Snapshot() []byte
	// Restore replaces the state. Empty data means the empty state.
	Restore(index uint64, data []byte) error
}

// Options configure a [Node].
type Options struct {
	NodeID      ids.Node
	DirectoryID [16]byte
	ClusterID   string         // from the data directory, or ""
	Voters      []config.Voter // by the settings; they are the listed voters until RecordedVoters has some
	Bootstrap   []string       // where to ask for the voters; with neither these nor Voters, the node is alone
	Joining     bool           // the cluster exists already, so this node must not bootstrap one

	NewClusterID string // the id to use if this node bootstraps the cluster; empty for a random one
	// AwaitLearners makes a sole voter without a log wait briefly before it bootstraps a cluster. If the voter has
	// lost its data directory, the learners of its old cluster dial it in that time and reveal the loss.
	AwaitLearners bool

	FS       vfs.FS
	Dir      string
	Listener net.Listener // nil unless the node may vote; owned by the node, also if Start fails
	// Addr is where nodes of other processes reach Listener. AddrGuessed says that no setting has given its host.
	Addr        string
	AddrGuessed bool
	Dialer      protocol.Dialer
	// Admit, if set, authenticates an accepted connection. It returns the connection to use from then on, or nil to
	// refuse it. It is first called after the Machine has applied the committed entries of the node's own log.
	//
	// Authorize, unless nil, returns an error if the Machine's current state does not allow the peer to act as a
	// node. The loop calls it again after new entries, so it must not wait for the [Node].
	Admit func(context.Context, net.Conn) (_ net.Conn, authorize func() error)
	// Mutual makes a voter use a link that it has dialled only after the peer has dialled back and passed Admit.
	Mutual bool

	ElectionTimeout time.Duration
	SnapshotBytes   int64 // the log file is compacted each time it has grown by this much
	Logger          *slog.Logger
	Machine         Machine

	// RecordedVoters, if set, returns the voters in the Machine's current state, with the epoch 0 if it has none. If moved
	// is true, the node does not dial the addresses in that list. The loop calls it, so it must not wait for the [Node].
	RecordedVoters func() (list VoterList, moved bool)
	// SaveClusterID is called, if ClusterID was "", once the id is durable in the quorum's log,
	// and again after an error.
	SaveClusterID func(string) error
	// Serve answers the calls that reach this node while it is Leading. It must not block. Reply
	// is to be called once, from any goroutine, and never blocks; any error reaches the caller as
	// ErrNotLeader.
	Serve func(from ids.Node, request []byte, reply func(response []byte, err error))
	// Answer answers another node's [Node.Query]. It may block until its context ends.
	Answer func(ctx context.Context, request []byte) ([]byte, error)
	// Elected, if set, is called by the loop for each new leader or term, before Status shows it. It is first called
	// after the Machine has applied the committed entries of the node's own log. It must not block.
	Elected func(leader ids.Node, term uint64)
	// InTouch, if set, is called by the loop whenever the node hears from the leader or is the leader itself. That
	// happens several times per election timeout, except on a sole voter, which cannot fall behind. The first call
	// comes after the committed entries of the node's own log are applied, and before both the first entry from the
	// leader and the first call of Elected. It must not block.
	InTouch func(soleVoter bool)
	// Introduce, if set, returns the opaque bytes that describe this node in each hello. CheckPeer, if set, returns
	// an error if a link must be refused. The loop calls both, so they must not wait for the [Node].
	Introduce func() []byte
	CheckPeer func(LinkRequest) error
	// IsCopy, if set, reports whether a node, which may be this one, runs on a copy of its data directory.
	IsCopy func(Peer) bool
	// IsUnused, if set, reports whether the Machine holds nothing that a user would miss. The loop calls it.
	IsUnused func() bool
}

func (o *Options) alone() bool { return len(o.Voters) == 0 && len(o.Bootstrap) == 0 }

// Status is what a node knows of the quorum.
type Status struct {
	ClusterID string
	Leader    ids.Node // or NoLeader
	Term      uint64
	Leading   bool  // it is the leader, and has applied an entry of its own term
	Votes     bool  // it is a voter in the applied configuration
	Listed    bool  // it is a listed voter and has a listener, so it votes once it has caught up
	Err       error // fatal: the node has stopped taking part
}

// Node is one member of the quorum. It is safe for concurrent use.
type Node struct {
	opts   Options
	runID  [16]byte        // tells this process from another with the same data directory
	stored *Stored         // until Join
	ctx    context.Context // done once the node is closed or has failed
	cancel context.CancelFunc
	wg     sync.WaitGroup
	events chan func(*loop)
	// voterLinks holds the links to the other voters, so that SendToVoters need not wait for the loop.
	voterLinks atomic.Pointer[[]*link]

	mu         sync.Mutex
	status     Status
	voters     []ids.Node              // the listed ones; replaced, never changed
	linked     map[ids.Node]linkedPeer // replaced, never changed
	everLinked map[ids.Node]linkedPeer // every node that has been linked since the start
	changed    chan struct{}
	forget     map[ids.Node]bool
	// linkFailures holds the latest failure of each kind for each listed voter.
	linkFailures map[linkFailureKey]linkFailure
}

// Open reads the node's log and returns it for inspection. The node writes nothing and opens no link before
// [Node.Join], so the caller can still reject the log. The caller must not use the [Stored] after Join.
func Open(opts Options) (*Node, *Stored, error) {
	stored, err := openOwnLog(opts)
	if err != nil {
		if opts.Listener != nil {
			opts.Listener.Close()
		}
		return nil, nil, err
	}
	opts.Joining = opts.Joining || opts.ClusterID != "" || len(opts.Voters) == 0 && len(opts.Bootstrap) > 0
	n := &Node{
		opts:       opts,
		stored:     stored,
		events:     make(chan func(*loop), maxEvents),
		status:     Status{ClusterID: opts.ClusterID, Leader: NoLeader},
		everLinked: make(map[ids.Node]linkedPeer),
		changed:    make(chan struct{}),
		forget:     make(map[ids.Node]bool),

		linkFailures: make(map[linkFailureKey]linkFailure),
	}
	rand.Read(n.runID[:]) // it never fails
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n, stored, nil
}

// Join joins the quorum, without waiting for it.
func (n *Node) Join() {
	l, stored := newLoop(n, n.stored.file), n.stored.contents
	n.stored = nil
	n.wg.Go(func() { l.run(stored) })
}

// Close leaves the quorum and waits for the node's goroutines.
func (n *Node) Close() {
	n.cancel()
	n.wg.Wait()
	if n.stored != nil && n.opts.Listener != nil {
		n.opts.Listener.Close()
	}
}

// Status returns the node's status, and a channel that is closed when the status, the voters, the set of linked nodes
// or a linked node's introduction changes.
func (n *Node) Status() (Status, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.status, n.changed
}

// Linked reports whether this node has a live link with another. It is linked with itself.
func (n *Node) Linked(id ids.Node) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	_, linked := n.linked[id]
	return id == n.opts.NodeID || linked
}

// EverLinked reports whether this node has had a link with another at any time since it started.
func (n *Node) EverLinked(id ids.Node) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	_, linked := n.everLinked[id]
	return linked
}

func (n *Node) publish(status Status, linked map[ids.Node]linkedPeer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if status.Err == nil && status == n.status && maps.Equal(linked, n.linked) {
		return
	}
	n.status, n.linked = status, linked
	maps.Copy(n.everLinked, linked)
	n.signalChange()
}

// signalChange must be called with mu held.
func (n *Node) signalChange() {
	close(n.changed)
	n.changed = make(chan struct{})
}

// post queues work for the loop. The work never runs if the node stops first.
func (n *Node) post(ctx context.Context, event func(*loop)) error {
	select {
	case n.events <- event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-n.ctx.Done():
		return errStopped
	}
}

// sleep waits, and reports whether the node still runs.
func (n *Node) sleep(d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-n.ctx.Done():
	}
	return n.ctx.Err() == nil
}

// promise carries one result from the loop to a caller of [runOnLoop].
type promise[T any] struct {
	ctx    context.Context // done once nobody waits
	answer chan outcome[T]
}

type outcome[T any] struct {
	value T
	err   error
}

// resolve delivers the result without blocking. Only the first result counts.
func (p promise[T]) resolve(value T, err error) {
	select {
	case p.answer <- outcome[T]{value, err}:
	default:
	}
}

func (p promise[T]) reject(err error) {
	var zero T
	p.resolve(zero, err)
}

func (p promise[T]) abandoned() bool { return p.ctx.Err() != nil }

// runOnLoop runs a function on the loop and waits until its promise is resolved.
func runOnLoop[T any](ctx context.Context, n *Node, f func(*loop, promise[T])) (T, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var zero T
	p := promise[T]{ctx, make(chan outcome[T], 1)}
	if err := n.post(ctx, func(l *loop) { f(l, p) }); err != nil {
		return zero, err
	}
	select {
	case o := <-p.answer:
		return o.value, o.err
	case <-ctx.Done():
		return zero, ctx.Err()
	case <-n.ctx.Done():
		return zero, errStopped
	}
}
