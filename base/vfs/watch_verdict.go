package vfs

import (
	"strconv"
	"time"
)

// Condition says whether a disk takes writes. A greater value is worse.
type Condition int8

// The values are stored.
const (
	// Writable disks are not known to be in trouble.
	Writable Condition = 0
	// Full disks have no room. They can be read, and files can be deleted.
	Full Condition = 1
	// Failing disks refuse writes for another reason.
	Failing Condition = 2
	// Stalled disks have an operation that does not return.
	Stalled Condition = 3
)

func (c Condition) String() string {
	if c < Writable || c > Stalled {
		return "in condition " + strconv.Itoa(int(c))
	}
	return [...]string{"writable", "full", "failing", "stalled"}[c]
}

func conditionOf(refusal error) Condition {
	if IsFull(refusal) {
		return Full
	}
	return Failing
}

const (
	// probeInterval is the least time between the probes of a disk in trouble.
	probeInterval = time.Second
	// calmTime is how long a disk must have refused nothing before it counts as writable again. It is longer than
	// the pauses after which producers and followers try again.
	calmTime = 2 * time.Second
	// maxStrikes ticks with refusals, and no calm between them, show trouble even if the probe finds none.
	maxStrikes = 3
)

// evidence is what one tick has shown.
type evidence struct {
	// stall names an operation that is overdue, and refusal one that has failed.
	stall, refusal error
	// probed says that a probe has ended, with probeErr.
	probed   bool
	probeErr error
}

// verdict decides a disk's condition, one tick at a time. It does no I/O and reads no clock.
type verdict struct {
	condition Condition
	// calm is the time since the last stall or refusal, and strikes counts the ticks with refusals since the last calm.
	calm    time.Duration
	strikes int
	// suspect says that no probe has begun since the last refusal.
	suspect bool
	probing bool
	// rested is the time since the last probe ended.
	rested time.Duration
}

// settled reports whether further ticks without evidence would change nothing.
func (v *verdict) settled() bool {
	return v.condition == Writable && v.strikes == 0 && !v.suspect && !v.probing
}

// weigh takes in a tick. It returns whether to begin a probe, and the cause of any new condition.
func (v *verdict) weigh(seen evidence) (probe bool, cause error) {
	v.calm += watchTick
	v.rested += watchTick
	if seen.probed {
		v.probing, v.rested = false, 0
	}
	if seen.stall != nil || seen.refusal != nil {
		v.calm = 0
	}
	if seen.refusal != nil {
		v.strikes++
	} else if v.calm >= calmTime {
		v.strikes = 0
	}

	switch {
	case seen.stall != nil:
		v.condition, cause = Stalled, seen.stall
	case seen.probeErr != nil:
		v.condition, cause = conditionOf(seen.probeErr), seen.probeErr
	case seen.refusal != nil && v.strikes >= maxStrikes:
		v.condition, cause = conditionOf(seen.refusal), seen.refusal
	case seen.probed && v.calm >= calmTime:
		v.condition = Writable
	}

	// A refusal is followed up a tick later, by when whoever met it has removed what it had half written.
	due := v.condition == Writable && v.suspect || v.condition != Writable && v.rested >= probeInterval
	probe = due && !v.probing && seen.stall == nil
	v.probing = v.probing || probe
	v.suspect = v.suspect && !probe || seen.refusal != nil
	return probe, cause
}
