package quorum

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
)

// On a link, a frame is its kind (one byte), the length of its body (uint32, big-endian) and the
// body. The first frame in each direction is a hello.
type frameKind byte

const (
	kindHello  frameKind = iota + 1 // a hello
	kindPing                        // empty
	kindRaft                        // a raftpb.Message
	kindCall                        // an envelope
	kindReply                       // an envelope
	kindQuery                       // a queryRequest
	kindAnswer                      // an envelope
)

const (
	linkHead = 5

	// maxHelloBytes bounds what a peer can make this node read before its link is admitted.
	maxHelloBytes = 16 << 10
	// maxFrameBytes has room for a snapshot of millions of partitions.
	maxFrameBytes = 1 << 30
	// maxQueuedBytes is how far a peer may fall behind in reading before its link is dropped. A
	// queue below it takes one more frame of any size.
	maxQueuedBytes = 64 << 20
	// silentTimeouts is the number of election timeouts after which a silent link is closed. An idle side pings twice
	// per election timeout.
	silentTimeouts = 3
)

var errBadFrame = errors.New("not a frame of the quorum's protocol")

// notDialled is link.voter for an accepted connection.
const notDialled ids.Node = -1

// link is one connection between two nodes. It carries everything, in both directions.
type link struct {
	conn  net.Conn
	voter ids.Node // whom this node meant to reach, or notDialled

	// Only the loop touches these.
	peer    *hello // the peer's latest hello; nil until the link is admitted
	dropped bool   // nothing more from it is processed
	// authorize is the check that Options.Admit returned for the peer, or nil. A link that this node has dialled
	// takes it from the connection that the same peer has dialled.
	authorize func() error

	mu      sync.Mutex
	queue   net.Buffers
	queued  int  // bytes
	closing bool // the queue takes no more, and the link closes once it is written
	wake    chan struct{}
	once    sync.Once
	closed  chan struct{}
}

func newLink(conn net.Conn, voter ids.Node) *link {
	return &link{conn: conn, voter: voter, wake: make(chan struct{}, 1), closed: make(chan struct{})}
}

func (k *link) dialled() bool { return k.voter != notDialled }

// newFrame starts a frame, for the body to be appended and [link.send] to finish.
func newFrame(kind frameKind) []byte { return append(make([]byte, 0, 128), byte(kind), 0, 0, 0, 0) }

// send queues a frame and never blocks. If the frame cannot be queued, the link closes. A frame is therefore lost
// only together with its link, which both ends notice.
func (k *link) send(frame []byte) bool { return k.enqueue(frame, false) }

// sendLast queues a frame, after which the link closes.
func (k *link) sendLast(frame []byte) { k.enqueue(frame, true) }

// finishFrame writes the length of the body into a frame.
func finishFrame(frame []byte) []byte {
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-linkHead))
	return frame
}

func (k *link) enqueue(frame []byte, last bool) bool {
	finishFrame(frame)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closing {
		return false
	}
	if k.queued >= maxQueuedBytes || len(frame)-linkHead > maxFrameBytes {
		k.queue, k.closing = nil, true
		k.close()
		return false
	}
	k.queue, k.queued, k.closing = append(k.queue, frame), k.queued+len(frame), last
	signal(k.wake)
	return true
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// close asks the link's goroutine to end it.
func (k *link) close() { k.once.Do(func() { close(k.closed) }) }

// write sends the queued frames until the link closes. It sends the pings itself, so that the links stay open while
// the loop waits for the disk.
func (k *link) write(pingEvery time.Duration) {
	idle := time.NewTimer(pingEvery)
	idle.Stop() // no ping before the hello
	defer idle.Stop()
	for {
		select {
		case <-k.closed:
			return
		case <-idle.C:
			k.send(newFrame(kindPing))
		case <-k.wake:
			k.mu.Lock()
			frames, last := k.queue, k.closing
			k.queue, k.queued = nil, 0
			k.mu.Unlock()
			if _, err := frames.WriteTo(k.conn); err != nil || last {
				return
			}
			idle.Reset(pingEvery)
		}
	}
}

// read passes on each frame but the pings, until the connection or deliver fails.
func (k *link) read(silence time.Duration, deliver func(frameKind, []byte) error) error {
	r := bufio.NewReader(idleTimeoutReader{k.conn, silence})
	for first := true; ; first = false {
		var head [linkHead]byte
		if _, err := io.ReadFull(r, head[:]); err != nil {
			return err
		}
		kind, size := frameKind(head[0]), int64(binary.BigEndian.Uint32(head[1:]))
		if first && kind != kindHello || size > maxFrameBytes || kind == kindHello && size > maxHelloBytes {
			return errBadFrame
		}
		var body bytes.Buffer // grows as bytes arrive, not as they are announced
		if _, err := io.CopyN(&body, r, size); err != nil {
			return err
		}
		if kind == kindPing {
			continue
		}
		if err := deliver(kind, body.Bytes()); err != nil {
			return err
		}
	}
}

// idleTimeoutReader fails when no byte arrives for the given time. A large frame may take longer, as long as its
// bytes keep arriving.
type idleTimeoutReader struct {
	conn    net.Conn
	silence time.Duration
}

func (r idleTimeoutReader) Read(p []byte) (int, error) {
	if err := r.conn.SetReadDeadline(time.Now().Add(r.silence)); err != nil {
		return 0, err
	}
	return r.conn.Read(p)
}
