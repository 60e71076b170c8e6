package protocol

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// flushBytes is the most output that gathers before it is written: enough to make the system
	// call cheap, little enough to stay in the processor's cache.
	flushBytes = 256 << 10
	// crowdedFlushBytes takes its place while unsent answers hold much memory.
	crowdedFlushBytes = 16 << 10
	// regionBytes is the memory of a region that is in a file, with its hole.
	regionBytes = 200
	// sendfileBytes is the size from which a region costs less to send from its file than to copy.
	sendfileBytes = 32 << 10

	// writeTimeout is how long a write may wait without the client taking a single byte. It keeps a
	// client that does not read from pinning segments and buffers.
	writeTimeout = 30 * time.Second
	// renewInterval is how often a busy connection moves its write deadline.
	renewInterval = time.Second
)

var (
	errPeerGone   = errors.New("the client has closed the connection")
	errNotReading = errors.New("the client has stopped reading its responses")
	// errNoSendfile means that the rest of a region has to be copied.
	errNoSendfile = errors.New("the file system does not support sendfile")
)

// output writes a connection's responses. After its first error it discards them.
type output struct {
	socket  net.Conn
	buffers *bufferPool
	files   *fileSender // nil if the socket cannot take bytes straight from a file
	// served points to the field of the acceptedConn. The next flush sets it if serving is set.
	served  *atomic.Bool
	serving bool

	pending []byte  // gathered and not yet written
	buffer  *buffer // backs pending, unless a large response has outgrown it
	renewAt time.Time
	failed  bool

	unsent *unsentMemory
	sender sender
	held   heldResources // as last reported to unsent
	// These describe the answer that is being sent.
	extraBytes  int           // its memory apart from pending
	answerHolds heldResources // the other resources that it holds
	listing     *reservation  // its request's reservation, if that pays for the encoded answer too
}

// sendReserved is send for an answer whose request may keep these reservations until the answer has been sent.
func (o *output) sendReserved(a *answer, lists, listing *reservation) error {
	o.answerHolds.budget = lists.from != nil || listing.from != nil
	if listing.from != nil {
		o.listing = listing
	}
	return o.send(a)
}

// account tells o.unsent what the connection holds, if that has changed.
func (o *output) account() {
	h := o.answerHolds
	if o.listing == nil {
		h.bytes = o.unsent.counted(cap(o.pending) + o.extraBytes)
	}
	if h != o.held {
		o.held = h
		o.unsent.note(&o.sender, h)
	}
}

// send encodes a and releases its regions. The last of its bytes may stay pending until flush.
func (o *output) send(a *answer) error {
	var err error
	if a.Body != nil && !o.failed {
		a.Body.SetVersion(a.version)
		o.serving = o.serving || a.key != kmsg.ApiVersions
		body := a.Body
		a.Body = nil // so that a slow client holds only the encoded form
		if hasRecords(body) {
			err = o.sendFetch(a.correlationID, body, a.Records)
		} else {
			err = o.sendPlain(a.correlationID, body)
		}
	}
	ReleaseRegions(a.Records)
	o.extraBytes, o.answerHolds, o.listing = 0, heldResources{}, nil
	if err != nil {
		o.failed = true
		o.reset()
	}
	o.account()
	return err
}

// flush writes what is pending, and gives the buffer back.
func (o *output) flush() error {
	if o.buffer == nil {
		return nil
	}
	err := o.writePending()
	o.files.cork(false)
	o.failed = err != nil
	if o.serving && !o.served.Load() {
		o.served.Store(true)
	}
	o.reset()
	return err
}

func (o *output) reset() {
	o.buffers.put(o.buffer)
	o.buffer, o.pending = nil, nil
	o.account()
}

// appendResponseHeader appends a size field, for the caller to fill in, and the header.
func appendResponseHeader(dst []byte, correlationID int32, body kmsg.Response) []byte {
	dst = kbin.AppendInt32(dst, 0)
	dst = kbin.AppendInt32(dst, correlationID)
	if hasHeaderTags(body) {
		dst = append(dst, 0)
	}
	return dst
}

// hasHeaderTags reports whether the response's header ends in tagged fields. That of ApiVersions
// never does, because a client has to read it before it knows the broker's versions.
func hasHeaderTags(body kmsg.Response) bool {
	return body.IsFlexible() && body.Key() != kmsg.ApiVersions.Int16()
}

func (o *output) sendPlain(correlationID int32, body kmsg.Response) error {
	o.reserve(1)
	start := len(o.pending)
	o.pending = body.AppendTo(appendResponseHeader(o.pending, correlationID, body))
	binary.BigEndian.PutUint32(o.pending[start:], uint32(len(o.pending)-start-sizeBytes))
	if o.listing != nil {
		o.listing.settle(int64(cap(o.pending)))
	}
	if len(o.pending) >= o.pendingLimit() || o.listing != nil && cap(o.pending) > uncountedBytes {
		return o.flush()
	}
	return nil
}

// sendFetch encodes everything but the records first, since the size has to come first, and then sends
// that outline with the records in its holes.
func (o *output) sendFetch(correlationID int32, body kmsg.Response, records []Region) error {
	scratch := o.buffers.get(outlineBytes(body))
	defer o.buffers.put(scratch)
	var few [16]hole
	outline, holes := appendOutline(appendResponseHeader(scratch.bytes[:0], correlationID, body), few[:0], body, records)

	size, copied := int64(len(outline)-sizeBytes), int64(len(outline))
	o.extraBytes = cap(outline) + len(holes)*regionBytes
	for _, h := range holes {
		size += int64(h.size)
		if _, ok := h.region.(heldRegion); ok {
			o.answerHolds.cache = true
		} else {
			o.answerHolds.files = true
		}
		if o.files == nil || h.size < sendfileBytes {
			copied += int64(h.size)
		}
	}
	if size > math.MaxInt32 {
		return fmt.Errorf("a Fetch response of %d bytes does not fit in a frame: lower fetch.max.bytes", size)
	}
	binary.BigEndian.PutUint32(outline, uint32(size))
	o.reserve(int(min(copied, flushBytes)))

	sent := 0
	for _, h := range holes {
		if err := o.gather(outline[sent:h.at]); err != nil {
			return err
		}
		if err := o.sendRegion(h.region, h.size); err != nil {
			return err
		}
		sent = h.at
	}
	return o.gather(outline[sent:])
}

// heldRegion is a [Region] that is in a cache, and in no file.
type heldRegion interface{ Bytes() []byte }

func (o *output) sendRegion(r Region, size int) error {
	if held, ok := r.(heldRegion); ok && size >= flushBytes {
		if err := o.writePending(); err != nil {
			return err
		}
		return o.write(held.Bytes())
	}
	done := 0
	if o.files != nil && size >= sendfileBytes {
		if file, offset, ok := r.File(); ok {
			o.files.cork(true) // until flush
			if err := o.writePending(); err != nil {
				return err
			}
			err := o.writeAll(size, func(from int) (int, error) {
				n, err := o.files.sendFile(file, offset+int64(from), size-from)
				done += n
				return n, err
			})
			if !errors.Is(err, errNoSendfile) {
				return err
			}
		}
	}
	for done < size {
		room, err := o.extend(size - done)
		if err != nil {
			return err
		}
		if n, err := r.ReadAt(room, int64(done)); n < len(room) || err != nil && !errors.Is(err, io.EOF) {
			// The size has been promised, so all that is left is to drop the connection.
			return fmt.Errorf("cannot read the records of a Fetch response: %w", cmp.Or(err, io.ErrUnexpectedEOF))
		}
		done += len(room)
	}
	return nil
}

// gather adds p to the pending bytes.
func (o *output) gather(p []byte) error {
	for len(p) > 0 {
		room, err := o.extend(len(p))
		if err != nil {
			return err
		}
		p = p[copy(room, p):]
	}
	return nil
}

// extend adds between 1 and n bytes to pending, and returns them for the caller to fill.
func (o *output) extend(n int) ([]byte, error) {
	most := o.pendingLimit()
	if len(o.pending) >= most {
		if err := o.writePending(); err != nil {
			return nil, err
		}
	}
	o.reserve(n)
	start := len(o.pending)
	o.pending = o.pending[:start+min(n, most-start, cap(o.pending)-start)]
	return o.pending[start:], nil
}

// pendingLimit returns how many bytes may be pending before they are written. A buffer that the connection has already is used in full.
func (o *output) pendingLimit() int {
	if cap(o.pending) < flushBytes && o.unsent.crowded() {
		return max(crowdedFlushBytes, cap(o.pending))
	}
	return flushBytes
}

// reserve makes room for n more pending bytes, or for the most that may gather if that is less.
func (o *output) reserve(n int) {
	want := min(len(o.pending)+min(n, flushBytes), o.pendingLimit())
	if want <= cap(o.pending) {
		return
	}
	grown := o.buffers.get(want)
	o.pending = append(grown.bytes[:0], o.pending...)
	o.buffers.put(o.buffer)
	o.buffer = grown
	o.account()
}

func (o *output) writePending() error {
	err := o.write(o.pending)
	o.pending = o.pending[:0]
	return err
}

func (o *output) write(p []byte) error {
	return o.writeAll(len(p), func(from int) (int, error) {
		n, err := o.socket.Write(p[from:min(from+flushBytes, len(p))]) // in pieces, so that progress shows
		return n, socketError(err)
	})
}

// writeAll calls write until it has taken size bytes, for as long as the client keeps reading.
func (o *output) writeAll(size int, write func(from int) (int, error)) error {
	o.account()
	o.unsent.evictAboveLimit()
	defer o.sender.writingSince.Store(0)
	for done := 0; done < size; {
		now := time.Now()
		o.sender.writingSince.Store(now.UnixNano())
		if !now.Before(o.renewAt) {
			o.renewAt = now.Add(renewInterval)
			_ = o.socket.SetWriteDeadline(now.Add(writeTimeout)) // The write reports a closed socket.
		}
		n, err := write(done)
		done += n
		if err != nil && (n == 0 || !errors.Is(err, errNotReading)) {
			return err
		}
	}
	return nil
}

// socketError turns the error of a write into errNotReading or errPeerGone.
func socketError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errNotReading
	default:
		return errPeerGone
	}
}
