package protocol

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A request starts with its size (int32), API key (int16), version (int16), correlation id (int32)
// and client id (int16 length, then bytes). These are positions in that sequence.
const (
	sizeBytes  = 4
	keyEnd     = 6
	versionEnd = 8
	clientIDAt = 14
)

// freeCost is what a request may cost without drawing on the budget: about 200 partitions, or 64 of a Fetch.
const freeCost = 64 << 10

// Running out of bytes is the only way in which decoding fails.
var (
	errShortHeader = errors.New("its header is cut short")
	errShortBody   = errors.New("its body is cut short")
)

// badRequestError says why a request is not served. As in Kafka, the client gets no answer but a closed
// connection.
type badRequestError string

func (r badRequestError) Error() string { return string(r) }

// preamble is what the first bytes of a frame tell.
type preamble struct {
	*route
	size    int // of the frame, without the size field
	version int16
}

func (p preamble) isProduce() bool { return p.key == kmsg.Produce }

// readPreamble waits for the next request and checks each field as soon as it has arrived. It
// consumes nothing.
func (c *conn) readPreamble() (p preamble, err error) {
	if err := c.fill(sizeBytes); err != nil {
		return p, err
	}
	p.size = int(int32(binary.BigEndian.Uint32(c.in.buffered())))
	if mistake := otherProtocol(c.in.buffered()); mistake != "" {
		return p, mistake
	}
	if p.size < clientIDAt-sizeBytes {
		return p, badRequestError(fmt.Sprintf("a request of %d bytes cannot hold a header: "+
			"check that the client speaks Kafka's protocol", p.size))
	}
	if p.size > c.server.maxFrame {
		return p, badRequestError(fmt.Sprintf("a request of %d bytes is above socket.request.max.bytes, which is %d: "+
			"raise that, or lower the client's max.request.size", p.size, c.server.maxFrame))
	}
	if most := c.server.limits.frame; int64(p.size) > most {
		return p, badRequestError(fmt.Sprintf("a request of %d bytes is above the %d that the broker's memory limit allows: "+
			"raise that limit, or lower the client's max.request.size", p.size, most))
	}

	if err := c.fill(keyEnd); err != nil {
		return p, err
	}
	key := kmsg.Key(binary.BigEndian.Uint16(c.in.buffered()[sizeBytes:]))
	p.route = c.server.mux.route(key)
	if p.route == nil {
		return p, badRequestError(fmt.Sprintf("API key %d (%s) is not served", key, key.Name()))
	}
	if p.size > p.MaxFrame {
		return p, badRequestError(fmt.Sprintf("a %s request of %d bytes is above the limit of %d: split it",
			key.Name(), p.size, p.MaxFrame))
	}

	if err := c.fill(versionEnd); err != nil {
		return p, err
	}
	p.version = int16(binary.BigEndian.Uint16(c.in.buffered()[keyEnd:]))
	switch {
	case p.version < p.oldest():
		return p, badRequestError(fmt.Sprintf("%s version %d is too old, as Kafka 4 serves %d to %d: "+
			"upgrade the client, raise the Kafka version that it is set to, or start kserve with --kafka-version 3.9",
			key.Name(), p.version, p.MinVersion, p.MaxVersion))
	case p.version > p.MaxVersion && key != kmsg.ApiVersions:
		return p, badRequestError(fmt.Sprintf("%s version %d is newer than Kafka 4.4, which serves %d to %d: "+
			"let the client negotiate versions", key.Name(), p.version, p.MinVersion, p.MaxVersion))
	}
	return p, nil
}

// otherProtocol recognizes TLS and HTTP by their first four bytes. Read as a size, these
// would be above 350 MB, so no real request starts with them.
func otherProtocol(start []byte) badRequestError {
	switch {
	case start[0] < tlsHandshake:
		return ""
	case start[0] == tlsHandshake && start[1] == 3:
		return "the client speaks TLS, but this listener does not: " +
			"take SSL out of the client's security.protocol, or start kserve with --tls auto"
	}
	switch string(start[:sizeBytes]) {
	case "GET ", "HEAD", "POST", "PUT ", "DELE", "OPTI", "PATC", "PRI ":
		return "the client speaks HTTP, but this port is for Kafka clients: HTTP is served at --http, by default 127.0.0.1:9080"
	}
	return ""
}

// tlsHandshake is the first byte that a TLS client sends.
const tlsHandshake = 0x16

// fill buffers n bytes. It sends the pending replies before it reads, since the read may block.
func (c *conn) fill(n int) error {
	if len(c.in.buffered()) >= n {
		return nil
	}
	c.flush()
	return c.in.fill(n)
}

// readFrame consumes the frame that p starts. It stays valid until c.in.release.
func (c *conn) readFrame(p preamble) ([]byte, error) {
	if p.size <= smallBufferBytes-sizeBytes {
		if err := c.fill(sizeBytes + p.size); err != nil {
			return nil, err
		}
		return c.in.smallFrame(p.size), nil
	}

	c.flush()
	if err := c.in.fill(clientIDAt + len(PeerClientPrefix)); err != nil {
		return nil, err
	}
	return c.in.largeFrame(c.server.ctx, p.size, c.budgetFor(p, fromPeer(c.in.buffered())))
}

// budgetFor returns the one budget that a request draws on, for its frame and for its lists.
func (c *conn) budgetFor(p preamble, saysPeer bool) *budget {
	switch {
	case c.login.required:
		return &c.server.unauthenticated
	case !p.isProduce() && saysPeer && c.call.ActsAsNode():
		return &c.server.peers
	case p.MayPark:
		return &c.server.clients
	}
	return &c.server.nonParking
}

// charge draws on the budget for decoding and answering a request. A request that may park is charged
// until it does, and any other until it has been answered.
func (c *conn) charge(p preamble, cost int64) error {
	c.cost = cost
	if cost <= c.server.limits.free {
		return nil
	}
	if cost > c.server.limits.cost && !c.call.FromPeer(p.key) {
		return badRequestError(fmt.Sprintf("a %s request names more partitions or other entries than the broker's memory limit allows: "+
			"raise that limit, or split the request", p.key.Name()))
	}
	c.flush() // The budget may take a while.
	payer := &c.in.reserved
	if !p.MayPark {
		payer.moveTo(&c.listsMemory) // With two reservations, a request could wait for its own overdraft.
		payer = &c.listsMemory
	}
	payer.from = cmp.Or(payer.from, c.budgetFor(p, strings.HasPrefix(c.call.ClientID, PeerClientPrefix)))
	return payer.grow(c.server.ctx, cost, cost)
}

// fromPeer reports whether the client id in the start of a request has PeerClientPrefix.
func fromPeer(start []byte) bool {
	length := int(int16(binary.BigEndian.Uint16(start[clientIDAt-2:])))
	return length >= len(PeerClientPrefix) && string(start[clientIDAt:][:len(PeerClientPrefix)]) == PeerClientPrefix
}

// handle decodes a frame and runs its handler.
func (c *conn) handle(p preamble, frame []byte) (answer, error) {
	c.arrivals.note(time.Now())
	r := kbin.Reader{Src: frame[versionEnd-sizeBytes:]}
	a := answer{correlationID: r.Int32(), key: p.key}
	if p.version > p.MaxVersion {
		return c.refuseVersionsRequest(p, a), nil // Only ApiVersions gets here. The rest of its frame is in a form that we do not know.
	}
	a.version = p.version
	req := p.key.Request()
	req.SetVersion(p.version)

	// The client id has an int16 length in flexible headers too.
	clientID := r.Span(max(0, int(r.Int16())))
	if req.IsFlexible() {
		skipTags(&r)
	}
	if !r.Ok() {
		return a, p.malformed(errShortHeader)
	}
	if string(clientID) != c.clientID {
		c.clientID = string(clientID)
		c.peer, c.call.ClientID = parsePeer(c.clientID)
	}
	if mux := c.server.mux; mux.seesOlder(&c.call, p.key) {
		switch err := p.checkOlder(mux.release); {
		case err != nil && p.key == kmsg.ApiVersions:
			return c.refuseVersionsRequest(p, a), nil
		case err != nil:
			return a, err
		}
	}
	if admit := c.server.admitPeer; c.peer != nil && c.call.MayReplicate && admit != nil && !admit(c.handlerCtx, &c.call, c.peer) {
		a.Close, a.began = true, c.observer.Asked(p.key, nil)
		return a, nil
	}
	if c.unclassified != nil && !c.classify(p.key) {
		return a, errDone
	}

	counts, err := countRequest(r.Src, p.shapes[p.version](), req.IsFlexible())
	if err = cmp.Or(err, counts.checkTopLevel(&p.API)); err != nil {
		return a, p.malformed(err)
	}
	if err := c.charge(p, counts.costOf(&p.API, &c.server.limits)); err != nil {
		return a, err
	}
	if p.Listing && !c.call.ReserveResponse(listingBytes) {
		return a, errDone
	}
	a.entries = counts.entries
	if req.ReadFrom(r.Src) != nil {
		return a, p.malformed(errShortBody)
	}
	c.call.Size = p.size
	if !c.arrived && c.server.arrived != nil && !p.Bootstraps {
		c.arrived = true
		c.server.arrived(&c.call)
	}
	handle := c.server.mux.interceptor
	if handle == nil {
		handle = p.handle
	}
	a.began = c.observer.Asked(p.key, req)
	a.Reply = handle(c.handlerCtx, &c.call, req)
	return a, nil
}

// refuseVersionsRequest answers an ApiVersions request that is too new, in version 0, which every client can read.
func (c *conn) refuseVersionsRequest(p preamble, a answer) answer {
	versions := p.advertised(p.key)
	if p.older != nil {
		versions = p.advertisedAsOlder()
	}
	body := kmsg.NewPtrApiVersionsResponse()
	body.ErrorCode, body.ApiKeys = kerr.UnsupportedVersion.Code, []kmsg.ApiVersionsResponseApiKey{versions}
	a.version, a.Body, a.began = 0, body, c.observer.Asked(p.key, nil)
	return a
}

func (p preamble) malformed(cause error) error {
	return badRequestError(fmt.Sprintf("cannot read a %s request of version %d: %s", p.key.Name(), p.version, cause))
}

// skipTags passes over a section of tagged fields.
func skipTags(r *kbin.Reader) {
	for left := r.Uvarint(); left > 0 && r.Ok(); left-- {
		r.Uvarint()
		r.Span(int(r.Uvarint()))
	}
}
