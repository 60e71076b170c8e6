package replica

import (
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// unknownOffset stands for a log end that no fetch has shown yet.
const unknownOffset record.Offset = -1

// leadership is what a leader knows in one leader epoch. A new epoch starts from nothing, because
// followers may have truncated in between. Its methods do no I/O and read no clock.
type leadership struct {
	self  ids.Node
	epoch record.Epoch
	began time.Time
	// start is the log end at which the epoch began. An earlier leader may have committed anything
	// below it, whatever this one's high watermark says.
	start record.Offset
	// committed is the high watermark as of this epoch. It outlives the epoch, for late waiters.
	committed record.Offset
	// flushed is how far the leader's own log counted when the high watermark was last worked out. A
	// sync in the background may have gone further; a writer beyond it must have that looked at.
	flushed record.Offset
	// resolved is the log end after the last marker that an inquiry has led to, which has this broker's time.
	resolved record.Offset
	// unvouched has the starts of the transactions that were open when the epoch began, until a coordinator
	// says that they are under way.
	unvouched []record.Offset
	// partitionEpoch is that of the committed ISR; accepted, that of the last proposal accepted.
	partitionEpoch, accepted int32
	followers                []follower
	appends                  appendTimes
	// meetsMinimum says that the committed ISR has at least min.insync.replicas members.
	meetsMinimum bool
	// moved, if someone waits, is closed when a watermark may have moved or the epoch ends.
	moved chan struct{}
	// watched is set while the partition is among those checked for lag.
	watched bool
	// Only visits to the tier use these: the end of the last upload that the controller has taken, and
	// when a segment was last closed early.
	uploaded record.Offset
	rolled   time.Time
}

// follower is the leader's view of another replica.
type follower struct {
	id ids.Node
	// end is the offset below which a fetch has proved its log equal to the leader's, and
	// brokerEpoch is the run of the broker that sent that fetch.
	end         record.Offset
	brokerEpoch metadata.BrokerEpoch
	// start is where its log starts, as of that fetch.
	start  record.Offset
	inSync bool
	// joining is set from the moment that it may be proposed until the partition epoch moves on.
	// Until then any proposal, even one that seemed to fail, may yet be committed.
	joining bool
	// moved is when end last changed while it was out of sync.
	moved time.Time
	// fromStart says that it has fetched with an empty log in this epoch. It is kept only in format 1.
	fromStart bool
}

// lagLimits say when a follower has fallen behind.
type lagLimits struct {
	time     time.Duration
	messages int64 // 0: no limit
}

// standing is everything but the leadership itself that a follower is judged by.
type standing struct {
	image  *metadata.Image
	bounds log.Bounds
	limits lagLimits
	now    time.Time
}

func newLeadership(epoch record.Epoch, bounds log.Bounds, now time.Time) *leadership {
	l := &leadership{epoch: epoch, began: now, start: bounds.End, committed: bounds.HighWatermark, partitionEpoch: -1, accepted: -1}
	if bounds.End > bounds.HighWatermark {
		l.appends = appendTimes{{end: bounds.End, by: now}}
	}
	return l
}

// commitISR takes in the partition's committed state.
func (l *leadership) commitISR(state *metadata.Partition, self ids.Node) {
	if state.Epoch == l.partitionEpoch {
		return
	}
	l.self, l.partitionEpoch = self, state.Epoch
	var followers []follower
	for _, id := range state.Replicas {
		if id == self {
			continue
		}
		f := follower{id: id, start: unknownOffset, end: unknownOffset, brokerEpoch: metadata.NoBrokerEpoch}
		if known := l.follower(id); known != nil {
			f = *known
		}
		f.inSync, f.joining = state.InISR(id), false
		followers = append(followers, f)
	}
	l.followers = followers
}

func (l *leadership) follower(id ids.Node) *follower {
	for i := range l.followers {
		if l.followers[i].id == id {
			return &l.followers[i]
		}
	}
	return nil
}

// highWatermark returns the offset below which every replica that is, or may be about to be, in
// the ISR holds the log, given the leader's own end. It returns unknownOffset while the committed
// ISR is below its minimum: standing still then is what keeps those who left it eligible.
func (l *leadership) highWatermark(own record.Offset, minISR int) record.Offset {
	inSync, least := 1, own
	for _, f := range l.followers {
		if f.inSync {
			inSync++
		}
		if f.inSync || f.joining {
			least = min(least, f.end)
		}
	}
	if inSync < minISR {
		return unknownOffset
	}
	return least
}

// lacks returns the first offset that a follower may not have. One that has not fetched yet is
// taken to be at the high watermark, as every member of the ISR was when the epoch began.
func (f *follower) lacks(bounds log.Bounds) record.Offset { return max(f.end, bounds.HighWatermark) }

// lags reports whether a follower has fallen too far behind to be in the ISR. Silence alone is
// not lag: the clock starts at the first append that it lacks.
func (l *leadership) lags(f *follower, s standing) bool {
	first := f.lacks(s.bounds)
	if first >= s.bounds.End {
		return false
	}
	if s.limits.messages > 0 && int64(s.bounds.End-first) > s.limits.messages {
		return true
	}
	return s.now.Sub(l.appends.of(first, s.now)) > s.limits.time
}

// qualifies reports whether a follower outside the ISR may join it.
func (l *leadership) qualifies(f *follower, s standing) bool {
	if f.end < s.bounds.HighWatermark || f.end < l.start || l.lags(f, s) {
		return false
	}
	// The controller would take it out again, as it holds back writes that can do without it.
	if l.meetsMinimum && s.image.Disk(f.id) > s.image.Disk(l.self) {
		return false
	}
	b := s.image.Broker(f.id)
	return b.IsActive() && b.Epoch == f.brokerEpoch
}

// review marks the followers that qualify as joining, and reports whether there is anything to
// propose.
func (l *leadership) review(s standing) (propose bool) {
	for i := range l.followers {
		f := &l.followers[i]
		if !f.inSync && l.qualifies(f, s) {
			f.joining = true
		}
		propose = propose || f.joining || f.inSync && l.lags(f, s)
	}
	return propose && l.accepted != l.partitionEpoch
}

// proposal returns the followers that belong in the ISR. If one that was joining no longer
// qualifies, these may be the very ones committed. Proposing them still moves the partition epoch,
// which is what voids the earlier proposal and frees the high watermark.
func (l *leadership) proposal(s standing) (isr []controller.Sender) {
	for i := range l.followers {
		if f := &l.followers[i]; f.inSync && !l.lags(f, s) || f.joining && l.qualifies(f, s) {
			isr = append(isr, controller.Sender{ID: f.id, Epoch: f.brokerEpoch})
		}
	}
	return isr
}

// anyBehind reports whether the high watermark waits for a follower.
func (l *leadership) anyBehind(bounds log.Bounds) bool {
	return slices.ContainsFunc(l.followers, func(f follower) bool { return f.inSync && f.lacks(bounds) < bounds.End })
}

// lowWatermark returns the least log start among the active replicas, given the leader's own. One that has
// left the ISR and cannot write is not waited for, any more than a fenced one.
func (l *leadership) lowWatermark(own record.Offset, image *metadata.Image) record.Offset {
	for _, f := range l.followers {
		if b := image.Broker(f.id); b.CanWrite() || b.IsActive() && f.inSync {
			own = min(own, f.start)
		}
	}
	return own
}

// nearest returns the in-sync follower in a consumer's rack that is best placed to serve an offset,
// or NoNode (KIP-392).
func (l *leadership) nearest(rack string, offset record.Offset, image *metadata.Image) ids.Node {
	best := follower{id: ids.NoNode, end: unknownOffset}
	for _, f := range l.followers {
		if b := image.Broker(f.id); f.inSync && b.IsActive() && b.Rack == rack && f.start <= offset && offset <= f.end && f.end > best.end {
			best = f
		}
	}
	return best.id
}

func (l *leadership) nextMove() <-chan struct{} {
	if l.moved == nil {
		l.moved = make(chan struct{})
	}
	return l.moved
}

func (l *leadership) wakeWaiters() {
	if l.moved != nil {
		close(l.moved)
		l.moved = nil
	}
}
