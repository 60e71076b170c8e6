package protocol

import (
	"context"
	"errors"
	"net"
	"os"
	"time"
)

const (
	// smallBufferBytes is the read buffer that a connection keeps for life. A frame that fits in
	// it is used in place, and bypasses the budget.
	smallBufferBytes = 2 << 10
	// firstBufferBytes is what a new connection gets for merely announcing a large frame.
	firstBufferBytes = 16 << 10

	// A connection that is in the middle of a frame is checked once every tick, and closed when it has made no
	// real progress for too many ticks. The first tick may have begun before the frame did.
	stallTick          = 500 * time.Millisecond
	stallTicksIfWanted = 1 + 2  // a second, when others wait for the budget
	stallTicks         = 1 + 60 // 30 s, the time after which clients give a request up

	// Real progress is minProgressBytes, or this fraction of the frame's buffer if that is more:
	// the more a sender holds, the faster it has to send.
	minProgressBytes = 16 << 10
	progressFraction = 64
)

var errStalled = errors.New("the client stopped sending in the middle of a request")

// input reads a connection's frames, one at a time.
type input struct {
	socket  net.Conn
	buffers *bufferPool

	small      []byte
	start, end int // small[start:end] has been read and not yet consumed

	large    *buffer     // holds the current frame, if it does not fit in small
	reserved reservation // pays for large, and for decoding it
	largest  int         // the size of the largest frame that has arrived whole

	// A connection is closed when it has been silent for idleTimeout, unless that is 0 or mayIdle
	// excuses it; and in any case at giveUpAt, unless that is zero.
	idleTimeout time.Duration
	mayIdle     func() bool
	giveUpAt    time.Time

	// The read deadline stays set from one frame to the next, so a busy connection sets it once a
	// tick rather than once a frame.
	deadline   deadlineKind
	progress   int // bytes read since the last real progress
	quietTicks int // ticks since then
}

// deadlineKind says what the socket's read deadline is set for.
type deadlineKind uint8

const (
	noDeadline deadlineKind = iota
	idleDeadline
	tickDeadline
)

func (in *input) buffered() []byte { return in.small[in.start:in.end] }

// compact moves the unconsumed bytes to the front of the small buffer.
func (in *input) compact() {
	in.start, in.end = 0, copy(in.small, in.buffered())
}

// fill reads until n <= smallBufferBytes bytes are buffered.
func (in *input) fill(n int) error {
	for in.end-in.start < n {
		in.compact()
		got, err := in.read(in.small[in.end:], in.end > 0)
		if err != nil {
			return err
		}
		in.end += got
	}
	return nil
}

// smallFrame consumes a frame that is buffered whole, and returns what follows its size field.
func (in *input) smallFrame(size int) []byte {
	frame := in.buffered()[sizeBytes : sizeBytes+size]
	in.start += sizeBytes + size
	in.progress, in.quietTicks = 0, 0
	return frame
}

// largeFrame reads a frame whose start is buffered into memory charged to b, and returns what
// follows its size field. The caller calls release, also after an error.
func (in *input) largeFrame(ctx context.Context, size int, b *budget) ([]byte, error) {
	in.reserved.from = b
	arrived := in.buffered()[sizeBytes:]
	in.start, in.end = 0, 0
	// The buffer doubles as bytes arrive, so that announcing a large frame costs little. A client that has sent
	// frames of this size before gets the whole buffer at once, so that a steady producer's bytes are not copied.
	for next, held := max(firstBufferBytes, 2*in.largest), 0; len(arrived) < size; next = 2 * held {
		next = bufferSize(min(next, size))
		if err := in.reserved.grow(ctx, int64(next-held), int64(size-held)); err != nil {
			return nil, err
		}
		grown := in.buffers.get(next)
		have := copy(grown.bytes, arrived)
		in.buffers.put(in.large)
		in.large, held = grown, next
		arrived = grown.bytes[:min(held, size)]
		for have < len(arrived) {
			got, err := in.read(arrived[have:], true)
			if err != nil {
				return nil, err
			}
			have += got
		}
	}
	in.largest = max(in.largest, size)
	in.progress, in.quietTicks = 0, 0
	return arrived, nil
}

// release gives back the current frame's memory and budget.
func (in *input) release() {
	in.buffers.put(in.large)
	in.large = nil
	in.reserved.release()
}

// read reads some bytes. It waits inside a frame until the sender stalls, and between frames until
// the connection counts as idle.
func (in *input) read(p []byte, insideFrame bool) (int, error) {
	if !insideFrame {
		return in.readFirst(p)
	}
	for {
		if in.deadline != tickDeadline {
			in.deadline = tickDeadline
			in.setDeadline(time.Now().Add(stallTick))
		}
		if n, timedOut, err := in.readOnce(p); !timedOut {
			return n, err
		}
		in.quietTicks++
		if in.quietTicks >= stallTicks || in.quietTicks >= stallTicksIfWanted && in.reserved.wanted() {
			return 0, errStalled
		}
	}
}

// readFirst waits for the start of a frame.
func (in *input) readFirst(p []byte) (int, error) {
	until := in.giveUpAt
	if until.IsZero() && in.idleTimeout > 0 {
		until = time.Now().Add(in.idleTimeout)
	}
	for {
		// A deadline that is still set is earlier than until, so it can stay: the loop sets a new one when it passes.
		if in.deadline == noDeadline && !until.IsZero() {
			in.deadline = idleDeadline
			in.setDeadline(until)
		}
		if n, timedOut, err := in.readOnce(p); !timedOut {
			return n, err
		}
		switch now := time.Now(); {
		case until.IsZero() || now.Before(until):
		case !in.giveUpAt.IsZero():
			return 0, errSlowLogin
		case in.mayIdle():
			until = now.Add(in.idleTimeout)
		default:
			return 0, errDone
		}
	}
}

func (in *input) readOnce(p []byte) (n int, timedOut bool, err error) {
	n, err = in.socket.Read(p)
	if n > 0 {
		in.advance(n)
		return n, false, nil
	}
	timedOut = errors.Is(err, os.ErrDeadlineExceeded)
	if timedOut {
		in.clearDeadline()
	}
	return 0, timedOut, err
}

func (in *input) advance(n int) {
	enough := minProgressBytes
	if in.large != nil {
		enough = max(enough, len(in.large.bytes)/progressFraction)
	}
	in.progress += n
	if in.progress >= enough {
		in.progress, in.quietTicks = 0, 0
	}
}

func (in *input) clearDeadline() {
	if in.deadline != noDeadline {
		in.deadline = noDeadline
		in.setDeadline(time.Time{})
	}
}

func (in *input) setDeadline(t time.Time) {
	_ = in.socket.SetReadDeadline(t) // It fails only on a closed socket, which the next read reports.
}
