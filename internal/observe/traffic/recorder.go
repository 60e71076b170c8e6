// Package traffic counts a broker's requests and remembers who has sent them.
//
// A request that succeeds costs two readings of the clock and a few atomic operations. Locks are taken
// only as a connection opens, names itself, meets an error or closes, and none is taken inside another.
//
// It is part of the broker's insides and may change in any release.
package traffic

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
)

var bounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second,
}

// Recorder watches the connections of one run of a broker. It is safe for concurrent use.
type Recorder struct {
	start   time.Time
	clients *ClientList
	image   func() *metadata.Image
	// By API key; nil until the first request.
	ofClients, ofPeers [kmsg.MaxKey + 1]atomic.Pointer[apiCounters]

	mu        sync.Mutex
	listeners []Listener
}

// apiCounters counts the requests of one API.
type apiCounters struct {
	buckets [len(bounds) + 1]atomic.Uint64 // the last is for what is slower than every bound
	micros  atomic.Int64                   // nanoseconds would overflow after weeks of many waiting fetches

	mu     sync.Mutex
	errors map[int16]uint64
}

// Listener counts the connections of one listener, those of other brokers included.
type Listener struct {
	Name        string
	Open, Total int
	// Refused counts those that were closed for a failed TLS handshake or a request that cannot be served.
	Refused int
}

// Requests counts the answered requests of one API, either of clients or of brokers.
type Requests struct {
	API string
	// Peer says that brokers have sent them.
	Peer  bool
	Count uint64
	// Seconds sums the times from a request's being read to its answer's being ready.
	Seconds float64
	// Buckets maps an upper bound in seconds to how many requests took no longer.
	Buckets map[float64]uint64
	// Errors maps an error's name to how many answers held it, for however many partitions. Normal steps count too.
	Errors map[string]uint64
}

// NewRecorder returns a recorder for the named listeners. It adds their clients to the list, and looks topics' names up in the image.
func NewRecorder(clients *ClientList, image func() *metadata.Image, listeners ...string) *Recorder {
	rec := &Recorder{start: time.Now(), clients: clients, image: image}
	for _, name := range listeners {
		rec.listeners = append(rec.listeners, Listener{Name: name})
	}
	return rec
}

// now reads only the monotonic clock, at half the cost of [time.Now].
func (rec *Recorder) now() time.Duration { return time.Since(rec.start) }

// Observe is for [protocol.ServerOptions]. The connection's listener must be one of the recorder's.
func (rec *Recorder) Observe(call *protocol.Call) protocol.Observer {
	c := &conn{recorder: rec, call: call, since: rec.now()}
	rec.mu.Lock()
	c.listener = &rec.listeners[slices.IndexFunc(rec.listeners, func(l Listener) bool { return l.Name == call.Listener })]
	c.listener.Open++
	c.listener.Total++
	rec.mu.Unlock()
	rec.clients.add(c)
	return c
}

// Listeners returns the counts of connections.
func (rec *Recorder) Listeners() []Listener {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return slices.Clone(rec.listeners)
}

// Requests returns the counts of each API that has been used, those of clients first.
func (rec *Recorder) Requests() (all []Requests) {
	for _, peer := range []bool{false, true} {
		for key := range kmsg.Key(kmsg.MaxKey + 1) {
			if t := rec.slot(key, peer).Load(); t != nil {
				r := t.read()
				r.API, r.Peer = protocol.APIName(key), peer
				all = append(all, r)
			}
		}
	}
	return all
}

// Totals returns the open connections of clients, and the requests of clients that have been answered.
func (rec *Recorder) Totals() (connections int, requests uint64) {
	for _, r := range rec.Requests() {
		if !r.Peer {
			requests += r.Count
		}
	}
	return rec.clients.connections(), requests
}

// ClientList returns the clients of the recorder's broker.
func (rec *Recorder) ClientList() *ClientList { return rec.clients }

func (rec *Recorder) slot(key kmsg.Key, peer bool) *atomic.Pointer[apiCounters] {
	if peer {
		return &rec.ofPeers[key]
	}
	return &rec.ofClients[key]
}

func (rec *Recorder) countersOf(key kmsg.Key, peer bool) *apiCounters {
	slot := rec.slot(key, peer)
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, &apiCounters{errors: map[int16]uint64{}})
	}
	return slot.Load()
}

func (t *apiCounters) count(took time.Duration) {
	i := 0
	for i < len(bounds) && took > bounds[i] {
		i++
	}
	t.buckets[i].Add(1)
	t.micros.Add((took + time.Microsecond/2).Microseconds())
}

func (t *apiCounters) fail(code int16) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.errors[code]++
}

func (t *apiCounters) read() Requests {
	r := Requests{Seconds: float64(t.micros.Load()) / 1e6, Buckets: make(map[float64]uint64, len(bounds)), Errors: map[string]uint64{}}
	for i, bound := range bounds {
		r.Count += t.buckets[i].Load()
		r.Buckets[bound.Seconds()] = r.Count
	}
	r.Count += t.buckets[len(bounds)].Load()
	t.mu.Lock()
	defer t.mu.Unlock()
	for code, n := range t.errors {
		r.Errors[protocol.ErrorName(code)] = n
	}
	return r
}
