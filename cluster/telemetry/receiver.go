// Package telemetry is a broker's end of client telemetry (KIP-714). It tells each client which metrics the cluster's
// subscriptions want of it, and keeps the latest values that the client has pushed.
//
// A client pushes to one broker of its choice, so a broker knows only its own clients. Nothing is stored on disk, and nothing
// runs in the background.
//
// It is part of the broker's insides and may change in any release.
package telemetry

import (
	"container/list"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// maxStoredBytes bounds what a broker keeps of all clients: the metrics of about 1,000 Java producers. Past it, the
	// client that has been silent for longest is forgotten.
	maxStoredBytes = 32 << 20
	// instanceBytes is the most that an instance takes besides its metrics and labels.
	instanceBytes = 1 << 10
	// A client is forgotten once it has been silent for keepFor, and for three of its intervals.
	keepFor = 10 * time.Minute
	// sweepEvery spaces the searches for such clients.
	sweepEvery = 10 * time.Second
)

// Receiver holds the client instances that have turned to one broker. It is safe for concurrent use.
type Receiver struct {
	cfg    *config.Node
	codecs *record.Codecs

	mu            sync.Mutex
	subscriptions *subscriptions // nil until the first request
	instances     map[metadata.UUID]*list.Element
	byLastRequest list.List // of *instance, the one that has been silent for longest first
	bytes         int
	swept         time.Time
}

// instance is what a broker knows of one client instance.
type instance struct {
	session
	// report is replaced as a whole, so it may be read after the lock is released.
	report  *Report
	expires time.Time
}

// NewReceiver returns a Receiver that knows no client.
func NewReceiver(cfg *config.Node, codecs *record.Codecs) *Receiver {
	return &Receiver{cfg: cfg, codecs: codecs}
}

// Subscribe answers a client that asks what to push. It refuses one that asks again within its interval.
func (r *Receiver) Subscribe(image *metadata.Image, c Client, now time.Time) (Terms, error) {
	from := r.parsed(image)
	terms := from.termsFor(c)
	r.mu.Lock()
	defer r.mu.Unlock()
	return terms, r.instanceOf(c, from, terms, now).subscribe(terms, now)
}

// Push is a client's delivery of its metrics.
type Push struct {
	SubscriptionID int32
	// Terminating says that the client is closing, and will push no more.
	Terminating bool
	Codec       record.Codec
	// Metrics is OpenTelemetry's MetricsData, compressed with Codec. It is not kept.
	Metrics []byte
}

// Receive checks a push, and keeps those of its metrics that a subscription has asked for.
func (r *Receiver) Receive(image *metadata.Image, c Client, p Push, now time.Time) error {
	from := r.parsed(image)
	terms := from.termsFor(c)
	r.mu.Lock()
	err := r.instanceOf(c, from, terms, now).push(terms, p, r.cfg.TelemetryMaxBytes(), now)
	r.mu.Unlock()
	if err != nil || len(terms.Metrics) == 0 || len(p.Metrics) == 0 {
		return err
	}
	pushed, err := r.decode(p, terms)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	i := r.instanceOf(c, from, terms, now)
	next := i.report.following(c, terms, pushed, now)
	next.Terminated = p.Terminating
	r.bytes += next.size() - i.report.size()
	i.report = next
	r.evict()
	return nil
}

func (r *Receiver) decode(p Push, terms Terms) (*payload, error) {
	limit := r.cfg.TelemetryMaxBytes()
	data, err := r.codecs.Decompress(p.Codec, p.Metrics, int(r.cfg.Limits.Memory.Part(32, int64(limit))))
	if errors.Is(err, record.ErrTooLarge) {
		return nil, errTooLarge
	}
	var pushed *payload
	if err == nil {
		pushed, err = decodeMetricsData(data, terms.wants)
	}
	if err != nil {
		return nil, errcode.New(kerr.InvalidRecord, "The metrics cannot be read: %v. Send OpenTelemetry's MetricsData.", err)
	}
	return pushed, nil
}

// Reports returns the report of each instance that has pushed metrics and is not yet forgotten. They must not be modified.
func (r *Receiver) Reports(now time.Time) (reports []*Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sweep(now)
	for e := r.byLastRequest.Front(); e != nil; e = e.Next() {
		if i := e.Value.(*instance); i.report.Pushes > 0 {
			reports = append(reports, i.report)
		}
	}
	return slices.Clip(reports)
}

// parsed returns the subscriptions of an image, which are parsed again only when they have changed.
func (r *Receiver) parsed(image *metadata.Image) *subscriptions {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.subscriptions == nil {
		r.subscriptions = new(subscriptions)
	}
	if r.subscriptions.stored != image.Subscriptions {
		r.subscriptions = r.subscriptions.changedTo(image.Subscriptions)
	}
	return r.subscriptions
}

// instanceOf returns the instance that a request comes from, and notes that it has been heard.
func (r *Receiver) instanceOf(c Client, from *subscriptions, terms Terms, now time.Time) *instance {
	if r.instances == nil {
		r.instances = map[metadata.UUID]*list.Element{}
	}
	if now.Sub(r.swept) >= sweepEvery {
		r.sweep(now)
	}
	e := r.instances[c.Instance]
	if e == nil {
		first := &Report{Summary: Summary{Instance: c.Instance.String()}, id: c.Instance}
		e = r.byLastRequest.PushBack(&instance{report: first})
		r.instances[c.Instance] = e
		r.bytes += first.size()
	}
	r.byLastRequest.MoveToBack(e)
	r.evict()
	i := e.Value.(*instance)
	i.session = i.continued(c.connection(), from.generation)
	i.expires = now.Add(max(keepFor, 3*terms.Interval))
	return i
}

// evict forgets the instances that have been silent for longest, until the rest fit. It keeps the latest one.
func (r *Receiver) evict() {
	limit := int(r.cfg.Limits.Memory.Part(16, maxStoredBytes))
	for r.bytes > limit && r.byLastRequest.Len() > 1 {
		r.forget(r.byLastRequest.Front())
	}
}

// sweep forgets the instances that have expired.
func (r *Receiver) sweep(now time.Time) {
	r.swept = now
	for _, e := range r.instances {
		if now.After(e.Value.(*instance).expires) {
			r.forget(e)
		}
	}
}

func (r *Receiver) forget(e *list.Element) {
	i := r.byLastRequest.Remove(e).(*instance)
	delete(r.instances, i.report.id)
	r.bytes -= i.report.size()
}
