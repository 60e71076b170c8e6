package txn

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// maxInquiries keeps a query below the message size limit of the quorum's connections, even with the longest topic
	// names.
	maxInquiries = 2000
	// A broker has firstInquiryTimeout to answer. The timeout doubles after each round that reaches it, up to
	// lastInquiryTimeout, because a coordinator may have large logs to read.
	firstInquiryTimeout, lastInquiryTimeout = 3 * time.Second, time.Minute
	// lastInquiryPause is the longest pause between inquiries while a coordinator cannot be asked.
	lastInquiryPause = 2 * time.Second
)

// resolver ends the stranded transactions in the partitions that this broker leads. A transaction is stranded only if
// the partition's log or the coordinator's log has lost records, and either loss comes with a new leader epoch. So the
// resolver runs after such a change, or when a partition asks for it, and otherwise has no goroutine and no timer.
type resolver struct {
	c    *Coordinator
	ctx  context.Context
	stop context.CancelFunc
	done sync.WaitGroup
	// coordinators is taken from the last metadata image. Only Apply uses it.
	coordinators coordinatorEpochs

	// mu guards the fields below, and ensures that no goroutine starts after stop. No other lock is taken under it.
	mu       sync.Mutex
	toCheck  map[*replica.Partition]struct{}
	checkAll bool
	running  bool
}

// coordinatorEpochs is a value that changes whenever a coordinator may have lost records, and when the metadata format
// first allows inquiries. The sum is that of the leader epochs of the coordinators' topic.
type coordinatorEpochs struct {
	format metadata.Format
	topic  metadata.UUID
	sum    int64
}

// checkProgress is kept for each open transaction until it ends or a coordinator confirms that it is under way. See
// inquiry for the meaning of stranded.
type checkProgress struct {
	seen     time.Time
	stranded bool
}

func newResolver(c *Coordinator) *resolver {
	ctx, stop := context.WithCancel(context.Background())
	return &resolver{c: c, ctx: ctx, stop: stop, toCheck: map[*replica.Partition]struct{}{}}
}

// Apply is [coordinator.Runtime.Apply], and has every open transaction checked if a coordinator has changed.
func (c *Coordinator) Apply(image *metadata.Image, changes metadata.Changes) {
	c.Runtime.Apply(image, changes)
	now := coordinatorEpochs{format: image.Format()}
	if t := image.TopicNamed(c.Topic.Name); t != nil {
		now.topic = t.ID
		for p := range t.Partitions() {
			now.sum += int64(p.LeaderEpoch)
		}
	}
	if r := c.resolver; now != r.coordinators {
		r.coordinators = now
		r.schedule(func() { r.checkAll = true })
	}
}

// Doubt implements [replica.TxnVerifier].
func (c *Coordinator) Doubt(p *replica.Partition) {
	c.resolver.schedule(func() { c.resolver.toCheck[p] = struct{}{} })
}

// schedule calls mark under the lock to record what must be checked, and starts the goroutine unless it is running.
func (r *resolver) schedule(mark func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil || r.c.Replicas.Image().Format() < metadata.Format2 {
		return
	}
	mark()
	if !r.running {
		r.running = true
		r.done.Go(r.run)
	}
}

func (r *resolver) close() {
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	r.done.Wait()
}

func (r *resolver) run() {
	checks, timeout := map[replica.Undecided]*checkProgress{}, firstInquiryTimeout
	retry := backoff.New(firstRetry, lastInquiryPause)
	for r.ctx.Err() == nil && r.collect(checks) {
		began := time.Now()
		for some := range slices.Chunk(slices.Collect(maps.Keys(checks)), maxInquiries) {
			if r.resolve(some, checks, timeout) {
				retry.Reset()
			}
		}
		if time.Since(began) >= timeout {
			timeout = min(2*timeout, lastInquiryTimeout)
		}
		if len(checks) > 0 {
			retry.Sleep(r.ctx)
		}
	}
}

// collect adds the open transactions of the scheduled partitions to checks, and removes the transactions that have
// ended. If there is nothing to do, it reports false, and the goroutine must end.
func (r *resolver) collect(checks map[replica.Undecided]*checkProgress) bool {
	r.mu.Lock()
	partitions, all := slices.Collect(maps.Keys(r.toCheck)), r.checkAll
	clear(r.toCheck)
	busy := all || len(partitions)+len(checks) > 0
	r.checkAll, r.running = false, busy
	r.mu.Unlock()

	if all {
		partitions = append(partitions, r.c.Replicas.Partitions()...)
	}
	for _, p := range partitions {
		for _, u := range p.Undecided() {
			if checks[u] == nil {
				checks[u] = &checkProgress{seen: time.Now()}
			}
		}
	}
	maps.DeleteFunc(checks, func(u replica.Undecided, _ *checkProgress) bool { return !u.Open() })
	return busy
}

// resolve asks the coordinators about some transactions, and acts on the verdicts. It reports whether it has newly found
// one to be stranded. The marker for such a transaction is written in the next round.
func (r *resolver) resolve(some []replica.Undecided, checks map[replica.Undecided]*checkProgress, timeout time.Duration) (found bool) {
	ctx, cancel := context.WithTimeout(r.ctx, timeout)
	defer cancel()
	// The local image may be stale: this broker may no longer be the leader that gets the markers, or may not know the
	// coordinators' topic yet.
	image, err := r.c.Quorum.Latest(ctx)
	if err != nil {
		return false
	}
	some = slices.DeleteFunc(some, func(u replica.Undecided) bool { return !u.LedIn(image) || !u.Open() })
	if len(some) == 0 {
		return false
	}
	inquiries := make([]inquiry, len(some))
	for i, u := range some {
		s := checks[u]
		q := inquiry{
			Partition: u.Partition(), Producer: Producer{u.ProducerID, u.ProducerEpoch},
			OpenFor: time.Since(s.seen), Stranded: s.stranded,
		}
		if q.Stranded {
			q.Marked, q.Written = u.Times()
		}
		inquiries[i] = q
	}

	var markers []MarkerBatch
	for i, v := range r.askAll(ctx, image, inquiries) {
		switch u := some[i]; {
		case v == askAgain:
		case v == underWay:
			u.MarkVerified()
			delete(checks, u)
		case !checks[u].stranded:
			checks[u].stranded, found = true, true
		default:
			markers = append(markers, markerFor(u, v))
		}
	}
	for i, errs := range r.c.WriteMarkers(r.ctx, markers) {
		if errs[0] == nil {
			m := markers[i]
			r.c.Logger.Warn("a transaction that had been left open is ended, as its marker or its coordinator's records were lost",
				"topic", m.Partitions[0].Topic, "partition", m.Partitions[0].Index, "producer_id", m.ProducerID, "committed", m.Commit)
		}
	}
	return found
}

// markerFor returns the marker that ends a stranded transaction. A transaction that no coordinator knows is aborted in a
// new epoch, so that the partition rejects any of the producer's batches that are still in flight.
func markerFor(u replica.Undecided, v verdict) MarkerBatch {
	marker := replica.Marker{Ends: &u, Bumped: v != aborted && v != committed && u.ProducerEpoch < math.MaxInt16}
	marker.Marker = record.Marker{
		ProducerID: u.ProducerID, ProducerEpoch: u.ProducerEpoch, Commit: v == committed || v == committedAndBumped,
		CoordinatorEpoch: max(u.CoordinatorEpoch, 0), // the partition accepts this epoch, and it fences no coordinator
	}
	if marker.Bumped {
		marker.ProducerEpoch++
	}
	return MarkerBatch{marker, []replica.TopicPartition{u.Partition()}}
}

// askAll sends the inquiries to every coordinator, and merges the verdicts. A verdict is unknown only if every shard has
// answered so.
func (r *resolver) askAll(ctx context.Context, image *metadata.Image, inquiries []inquiry) []verdict {
	leaders, unanswered := map[ids.Node]*inquiryResponse{}, map[coordinator.Shard]bool{}
	if t := image.TopicNamed(r.c.Topic.Name); t != nil {
		for p := range t.Partitions() {
			unanswered[coordinator.Shard(p.ID.Index)] = true
			if p.Leader != ids.NoNode {
				leaders[p.Leader] = new(inquiryResponse)
			}
		}
	}
	var asking sync.WaitGroup
	for id, found := range leaders {
		asking.Go(func() { *found = r.ask(ctx, id, inquiries) })
	}
	asking.Wait()

	verdicts := make([]verdict, len(inquiries))
	for _, found := range leaders {
		for _, at := range found.Shards {
			delete(unanswered, at)
		}
		for i, v := range found.Verdicts {
			verdicts[i] = max(verdicts[i], v)
		}
	}
	for i, v := range verdicts {
		if v == unknown && len(unanswered) > 0 {
			verdicts[i] = askAgain
		}
	}
	return verdicts
}

// ask returns one broker's response, which is empty if the broker does not answer.
func (r *resolver) ask(ctx context.Context, id ids.Node, inquiries []inquiry) (found inquiryResponse) {
	if id == r.c.Config.ID {
		return r.c.answerInquiries(ctx, inquiries)
	}
	query, _ := json.Marshal(inquiries) // numbers and strings always encode
	answer, err := r.c.Quorum.Query(ctx, id, append([]byte(QueryPrefix), query...))
	if err != nil || json.Unmarshal(answer, &found) != nil || len(found.Verdicts) != len(inquiries) {
		return inquiryResponse{}
	}
	return found
}
