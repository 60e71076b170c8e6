package timeline

import (
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// catchUpTime is how long after a gap newly applied changes may still be ones that happened during the gap.
const catchUpTime = 2 * time.Second

// A gap's text is its cause, and then what has become of its events.
const (
	notRunning = "This process started, and keeps no events of its earlier runs"
	nodeDown   = "This process saw nothing while its node was down"
	outOfTouch = "This process saw nothing while it had no contact with a controller"
	fellBehind = "This process was too far behind the controller to follow its log"

	stillOpen  = "This process sees nothing, as its node is down or has no contact with a controller. Events are missing until it is back"
	fromLog    = ". It has since read the changes that it missed from the metadata log"
	bySnapshot = ". It caught up from a snapshot, so events are missing: it knows only the outcome, and the unclean elections"
)

// contact is what a running node has heard from the controller.
type contact struct {
	// heard is when the node last heard from a controller. Before the first time, it is when the node started.
	heard time.Time
	// maxSilence is the longest silence that is no gap.
	maxSilence time.Duration
	// soleVoter means that nothing is decided without this node, however long it has been idle.
	soleVoter bool
}

func (c contact) isCurrent(now time.Time) bool {
	return c.soleVoter || now.Sub(c.heard) <= c.maxSilence
}

// gap is a time in which the process saw nothing.
type gap struct {
	event *Event
	cause string
}

func (g gap) open() bool { return g.event != nil && g.event.Until.IsZero() }

// InTouch reports whether a node of this process runs and has lately heard from a controller. Without that, it cannot
// know whether its metadata still holds.
func (t *Timeline) InTouch(node ids.Node) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	c, running := t.contacts[node]
	return running && c.isCurrent(time.Now())
}

func (t *Timeline) attach(node ids.Node, maxSilence time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if t.contacts == nil {
		t.contacts = map[ids.Node]contact{}
		t.seen = now
	} else {
		t.checkContacts(now)
	}
	t.contacts[node] = contact{heard: now, maxSilence: maxSilence}
}

func (t *Timeline) detach(node ids.Node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.checkContacts(now)
	if t.contacts[node].soleVoter {
		t.seen = now
	}
	delete(t.contacts, node)
	t.checkContacts(now)
}

// touch notes that a node is in touch with the controller, which ends a gap. The first such node begins the timeline at
// its image, because the entries that a node replays from its own log are not new events.
func (t *Timeline) touch(node ids.Node, image *metadata.Image, soleVoter bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.checkContacts(now)
	if t.image == nil {
		t.image = image
		t.imageTime = now
		t.caughtUp = now.Add(catchUpTime)
		if len(image.Brokers()) > 0 {
			t.openGap(t.seen, notRunning)
		}
	}
	if t.gap.open() {
		t.closeGap(now)
	}
	t.seen = now
	t.contacts[node] = contact{heard: now, maxSilence: t.contacts[node].maxSilence, soleVoter: soleVoter}
}

// checkContacts opens a gap if no node is in touch. No timer does this, so every method that depends on gaps calls it.
func (t *Timeline) checkContacts(now time.Time) {
	if t.contacts == nil {
		return
	}
	for _, c := range t.contacts {
		if c.isCurrent(now) {
			return
		}
	}
	if len(t.contacts) == 0 {
		t.openGap(t.seen, nodeDown)
	} else {
		t.openGap(t.seen, outOfTouch)
	}
}

// openGap begins a gap, unless one is open.
func (t *Timeline) openGap(since time.Time, cause string) {
	if !t.gap.open() {
		t.gap = gap{t.add(Event{Kind: Gap, Time: since, Text: stillOpen}), cause}
	}
}

func (t *Timeline) closeGap(now time.Time) {
	t.gap.event.Until = now
	t.gap.event.Text = t.gap.cause + fromLog
	t.caughtUp = now.Add(catchUpTime)
}

// markSnapshot says that entries were skipped: in the gap that has just ended, or else in a new one.
func (t *Timeline) markSnapshot(now time.Time) {
	justEnded := t.gap.event != nil && now.Before(t.caughtUp)
	if !justEnded {
		t.openGap(t.imageTime, fellBehind)
	}
	t.closeGap(now)
	t.gap.event.Text = t.gap.cause + bySnapshot
}
