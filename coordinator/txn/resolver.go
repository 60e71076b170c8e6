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
	// maxInquiries keeps a query below the limit of the quorum's links, even with the longest topic names.
	maxInquiries = 2000
	// A broker is given firstPatience to answer. That doubles up to lastPatience while one runs out of
	// it, because it may have large logs to read.
	firstPatience, lastPatience = 3 * time.Second, time.Minute
	// lastInquiryPause is the longest pause between inquiries while a coordinator cannot be asked.
	lastInquiryPause = 2 * time.Second
)

// resolver ends the transactions that are open in this broker's partitions although no coordinator will send
// their markers. That takes a loss in the partition's log or in the coordinator's, and either loss brings
// a new leader epoch. So the resolver asks only then, and otherwise has no goroutine and no timer.
type resolver struct {
	c    *Coordinator
	ctx  context.Context
	stop context.CancelFunc
	done sync.WaitGroup
	// coordinators is what the last image said. Only Apply uses it.
	coordinators coordinatorEpochs

	// mu guards the fields below, and orders stop before done.Wait. No lock is taken under it.
	mu      sync.Mutex
	doubted map[*replica.Partition]struct{}
	all     bool
	running bool
}

// coordinatorEpochs changes whenever a coordinator may have lost records, and when they can first be asked.
type coordinatorEpochs struct {
	format metadata.Format
	topic  metadata.UUID
	sum    int64
}

// suspect is a transaction that no coordinator has vouched for yet.
type suspect struct {
	seen     time.Time
	stranded bool
}

func newResolver(c *Coordinator) *resolver {
	ctx, stop := context.WithCancel(context.Background())
	return &resolver{c: c, ctx: ctx, stop: stop, doubted: map[*replica.Partition]struct{}{}}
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
		r.doubt(func() { r.all = true })
	}
}

// Doubt implements [replica.TxnVerifier].
func (c *Coordinator) Doubt(p *replica.Partition) {
	c.resolver.doubt(func() { c.resolver.doubted[p] = struct{}{} })
}

// doubt notes what is to be checked, and sees to it that the goroutine runs.
func (r *resolver) doubt(note func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil || r.c.Replicas.Image().Format() < metadata.Format2 {
		return
	}
	note()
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
	suspects, patience := map[replica.Undecided]*suspect{}, firstPatience
	retry := backoff.New(firstRetry, lastInquiryPause)
	for r.ctx.Err() == nil && r.gather(suspects) {
		began := time.Now()
		for some := range slices.Chunk(slices.Collect(maps.Keys(suspects)), maxInquiries) {
			if r.resolve(some, suspects, patience) {
				retry.Reset()
			}
		}
		if time.Since(began) >= patience {
			patience = min(2*patience, lastPatience)
		}
		if len(suspects) > 0 {
			retry.Sleep(r.ctx)
		}
	}
}

// gather adds the transactions that are newly in doubt, and drops those that have ended. If there is
// nothing to do it reports false, and the goroutine must end.
func (r *resolver) gather(suspects map[replica.Undecided]*suspect) bool {
	r.mu.Lock()
	partitions, all := slices.Collect(maps.Keys(r.doubted)), r.all
	clear(r.doubted)
	busy := all || len(partitions)+len(suspects) > 0
	r.all, r.running = false, busy
	r.mu.Unlock()

	if all {
		partitions = append(partitions, r.c.Replicas.Partitions()...)
	}
	for _, p := range partitions {
		for _, u := range p.Undecided() {
			if suspects[u] == nil {
				suspects[u] = &suspect{seen: time.Now()}
			}
		}
	}
	maps.DeleteFunc(suspects, func(u replica.Undecided, _ *suspect) bool { return !u.Open() })
	return busy
}

// resolve asks about some suspects, and acts on the verdicts. It reports whether one was found to be stranded.
func (r *resolver) resolve(some []replica.Undecided, suspects map[replica.Undecided]*suspect, patience time.Duration) (found bool) {
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	// A deposed leader misses markers, and an old image may lack the coordinators' topic.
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
		s := suspects[u]
		q := inquiry{Partition: u.Partition(), Producer: Producer{u.ProducerID, u.ProducerEpoch}}
		q.OpenFor, q.Stranded = time.Since(s.seen), s.stranded
		if q.Stranded {
			q.Marked, q.Written = u.Times()
		}
		inquiries[i] = q
	}

	var orders []MarkerBatch
	for i, v := range r.askAll(ctx, image, inquiries) {
		switch u := some[i]; {
		case v == askAgain:
		case v == underWay:
			u.Vouch()
			delete(suspects, u)
		case !suspects[u].stranded:
			suspects[u].stranded, found = true, true
		default:
			orders = append(orders, orderFor(u, v))
		}
	}
	for i, errs := range r.c.WriteMarkers(r.ctx, orders) {
		if o := orders[i]; errs[0] == nil {
			r.c.Logger.Warn("a transaction that had been left open is ended, as its marker or its coordinator's records were lost",
				"topic", o.Partitions[0].Topic, "partition", o.Partitions[0].Index, "producer_id", o.ProducerID, "committed", o.Commit)
		}
	}
	return found
}

// orderFor returns the marker that ends a stranded transaction. One that nobody knows is aborted in
// a new epoch, which shuts out what its producer still has on the way.
func orderFor(u replica.Undecided, v verdict) MarkerBatch {
	marker := replica.Marker{Ends: &u, Bumped: v != aborted && v != committed && u.ProducerEpoch < math.MaxInt16}
	marker.Marker = record.Marker{
		ProducerID: u.ProducerID, ProducerEpoch: u.ProducerEpoch, Commit: v == committed || v == committedAndBumped,
		CoordinatorEpoch: max(u.CoordinatorEpoch, 0), // which fences no coordinator, and is not fenced
	}
	if marker.Bumped {
		marker.ProducerEpoch++
	}
	return MarkerBatch{marker, []replica.TopicPartition{u.Partition()}}
}

// askAll puts inquiries to every coordinator. A producer is unknown only if every shard has said so.
func (r *resolver) askAll(ctx context.Context, image *metadata.Image, inquiries []inquiry) []verdict {
	leaders, unheard := map[ids.Node]*findings{}, map[coordinator.Shard]bool{}
	if t := image.TopicNamed(r.c.Topic.Name); t != nil {
		for p := range t.Partitions() {
			unheard[coordinator.Shard(p.ID.Index)] = true
			if p.Leader != ids.NoNode {
				leaders[p.Leader] = new(findings)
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
			delete(unheard, at)
		}
		for i, v := range found.Verdicts {
			verdicts[i] = max(verdicts[i], v)
		}
	}
	for i, v := range verdicts {
		if v == unknown && len(unheard) > 0 {
			verdicts[i] = askAgain
		}
	}
	return verdicts
}

// ask returns one broker's findings, which are empty if it does not answer.
func (r *resolver) ask(ctx context.Context, id ids.Node, inquiries []inquiry) (found findings) {
	if id == r.c.Config.ID {
		return r.c.investigate(ctx, inquiries)
	}
	query, _ := json.Marshal(inquiries) // numbers and strings always encode
	answer, err := r.c.Quorum.Query(ctx, id, append([]byte(QueryPrefix), query...))
	if err != nil || json.Unmarshal(answer, &found) != nil || len(found.Verdicts) != len(inquiries) {
		return findings{}
	}
	return found
}
