package controller

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// propagationWait bounds how long an answer waits for the active brokers to apply its change. Only a
// broker that is stuck, and not yet fenced, makes it last that long.
const propagationWait = time.Second

// term is the state of the active controller during one Raft term. Only the controller's goroutine uses it.
type term struct {
	*Controller
	number   uint64
	since    time.Time
	sessions sessions
	// lastDecision is when the last decision was made.
	lastDecision time.Time
	held         []heldAnswer
	// rebalanceAt is when the preferred leaders are next restored, if auto.leader.rebalance.enable is set.
	rebalanceAt time.Time
	membersSeen membersSeen
	// linksSeen is the channel that quorum.Node.Status returned when recordNodes last ran. A different channel means
	// that the links may have changed.
	linksSeen <-chan struct{}
	// begun says that the term has its id in the metadata.
	begun bool
	// refusedGrowth is when the log last said that the metadata may not grow.
	refusedGrowth time.Time
	// checkTokensAtMs is when the expired delegation tokens are next deleted, in Unix milliseconds.
	checkTokensAtMs int64

	probes      map[Sender]context.CancelFunc
	gone        chan Sender
	voterProbes map[string]*voterProbe // by address
	probers     sync.WaitGroup
}

// heldAnswer is the answer to a request whose change is committed. It may have to wait for the brokers to apply the
// change.
type heldAnswer struct {
	call
	answer
	// propagate holds the answer until the active brokers have applied the change, so that the client sees it on any
	// of them.
	propagate bool
	undecided bool // the sender is to ask again
	deadline  time.Time
}

// runTerm decides until the node no longer leads in the given term, or a proposal fails.
func (c *Controller) runTerm(ctx context.Context, number uint64) {
	ctx, cancel := context.WithCancel(ctx)
	t := &term{Controller: c, number: number, sessions: sessions{}, probes: map[Sender]context.CancelFunc{}, gone: make(chan Sender)}
	t.since, t.voterProbes = time.Now(), map[string]*voterProbe{}
	t.rebalanceAt = time.Now().Add(min(firstRebalance, c.Config.LeaderImbalanceInterval))
	defer func() {
		cancel()
		t.probers.Wait()
		t.release(true)
	}()
	c.Logger.Debug("this node is the controller", "term", number)

	var calls []call
	event := (*decision).activate
	for {
		status, changed := c.quorum.Status()
		if !status.Leading || status.Term != number {
			rejectCalls(calls)
			return
		}
		if !t.decide(ctx, changed, event, calls) {
			return
		}
		t.release(false)
		t.probeUnlinked(ctx)
		t.forgetDeparted(ctx, changed)

		calls, event = nil, nil
		select {
		case call := <-c.calls:
			calls = append(calls, call)
		case gone := <-t.gone:
			event = func(d *decision) { d.fenceGone(gone) }
		case <-changed:
		case <-time.After(time.Until(t.nextDeadline())):
		case <-ctx.Done():
			return
		}
		for range len(c.calls) {
			calls = append(calls, <-c.calls)
		}
	}
}

// decide makes and commits one decision. It reports false if the term is over.
func (t *term) decide(ctx context.Context, links <-chan struct{}, event func(*decision), calls []call) bool {
	var (
		members quorum.Description
		err     error
	)
	checkNodes := links != t.linksSeen || levelsPending(t.Store.Image(), t.Support, t.Config) ||
		slices.ContainsFunc(calls, call.registers)
	t.linksSeen = links
	if checkNodes || slices.ContainsFunc(calls, call.asksAboutQuorum) {
		members, err = t.quorum.Describe(ctx)
		if err != nil {
			rejectCalls(calls)
			return false
		}
	}
	image, now := t.Store.Image(), time.Now()
	// If the term is new or this process was paused, it could not receive heartbeats, so every session starts again.
	t.sessions.renew(image, now, now.Sub(t.lastDecision) > 2*t.tick())
	t.lastDecision = now

	d := &decision{Draft: image.Edit(), cfg: t.Config, sessions: t.sessions, now: now, quorum: members, mutations: t.Mutations}
	d.voterWork = voterWork{probed: t.finishedVoterProbes(now), newTerm: now.Sub(t.since) < t.Config.ElectionTimeout}
	if checkNodes {
		t.recordNodes(d)
	}
	if event != nil {
		event(d)
	}
	answers := make([]heldAnswer, len(calls))
	for i, call := range calls {
		body, err := t.decideWithinReserve(ctx, d, image, call.request)
		answers[i] = heldAnswer{call: call, answer: answer{code: errcode.Of(err)}, propagate: awaitsPropagation(call.request)}
		answers[i].undecided = errors.Is(err, errAskAgain)
		if body != nil {
			answers[i].body = wire.Append(nil, body)
		}
	}
	d.expireSessions()
	d.growInternalTopics()
	t.checkTokens(d)
	if t.Config.AutoLeaderRebalance && !now.Before(t.rebalanceAt) && d.rebalance() {
		t.rebalanceAt = now.Add(t.Config.LeaderImbalanceInterval)
	}

	index := image.Index
	if len(d.records) > 0 {
		index, err = t.propose(ctx, d)
		if err != nil {
			rejectCalls(calls)
			return false
		}
	}
	d.logNotes(t.Logger)
	t.doVoterWork(ctx, d.voterWork)
	for _, a := range answers {
		if a.undecided {
			a.reply(nil, errAskAgain)
			continue
		}
		a.index, a.deadline = index, time.Now().Add(propagationWait)
		t.held = append(t.held, a)
	}
	return true
}

// propose commits a decision as one entry.
func (t *term) propose(ctx context.Context, d *decision) (index uint64, err error) {
	if change := d.voterWork.change; change != nil {
		return t.quorum.ProposeWithVoterChange(ctx, t.number, d.entry(), *change)
	}
	return t.quorum.Propose(ctx, t.number, d.entry())
}

// recordNodes updates the format, the feature levels, the controllers, the directories and the security settings
// from what the nodes have said on their links. It runs first in a decision, so that a term changes nothing before it
// has its id.
func (t *term) recordNodes(d *decision) {
	d.raiseLevels(t.Support)
	if d.Format() < metadata.Format2 {
		return
	}
	if !t.begun {
		t.begun = true
		d.beginTerm()
	}
	d.recordControllers()
	d.recordDirectories()
	d.recordSecurity()
}

// rejectCalls fails the calls, so that their senders retry with the next controller.
func rejectCalls(calls []call) {
	for _, call := range calls {
		call.reply(nil, errNotController)
	}
}

// awaitsPropagation reports whether the sender relies on every broker knowing the outcome.
func awaitsPropagation(r request) bool {
	h, isHeartbeat := r.(*Heartbeat)
	_, isAboutToken := r.(TokenRequest)
	return r.kind() == kindForwarded || isAboutToken || isHeartbeat && h.Leaving
}

// release sends the held answers that need wait no longer, or all of them.
func (t *term) release(all bool) {
	everywhere := t.Store.Image().Index
	for _, b := range t.Store.Image().Brokers() {
		if s := t.sessions[b.ID]; b.IsActive() && b.Disk != vfs.Stalled && s != nil {
			everywhere = min(everywhere, s.applied)
		}
	}
	now := time.Now()
	t.held = slices.DeleteFunc(t.held, func(a heldAnswer) bool {
		due := all || !a.propagate || a.index <= everywhere || !now.Before(a.deadline)
		if due {
			a.reply(wire.Append(nil, &a.answer), nil)
		}
		return due
	})
}

// tick returns the longest time that the controller sleeps. A much longer gap between decisions shows that it was
// paused.
func (t *term) tick() time.Duration { return t.Config.SessionTimeout / 8 }

func (t *term) nextDeadline() time.Time {
	next := t.lastDecision.Add(t.tick())
	earlier := func(deadline time.Time) {
		if deadline.Before(next) {
			next = deadline
		}
	}
	if t.Config.AutoLeaderRebalance {
		earlier(t.rebalanceAt)
	}
	if len(t.held) > 0 {
		earlier(t.held[0].deadline)
	}
	for _, b := range t.Store.Image().Brokers() {
		if s := t.sessions[b.ID]; b.Live() && s != nil {
			earlier(s.heard.Add(t.Config.SessionTimeout))
		}
	}
	return next
}
