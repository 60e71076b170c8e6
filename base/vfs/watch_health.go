package vfs

import (
	"strconv"
	"time"
)

// Condition says whether a disk takes writes. A greater value is worse.
type Condition int8

// These values are stored, so they must not change.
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

func conditionOf(writeErr error) Condition {
	if IsFull(writeErr) {
		return Full
	}
	return Failing
}

const (
	// probeInterval is the least time between the probes of a disk in trouble.
	probeInterval = time.Second
	// quietTime is how long a disk must go without a failure before it counts as writable again. It is longer than the
	// backoff after which producers and followers retry.
	quietTime = 2 * time.Second
	// After maxFailedTicks ticks with failures and no quietTime between them, a disk is in trouble even if the probe
	// succeeds.
	maxFailedTicks = 3
)

// observation is what happened during one tick.
type observation struct {
	// stall describes an operation that is overdue, and writeErr one that has failed.
	stall, writeErr error
	// probed says that a probe has ended, with probeErr.
	probed   bool
	probeErr error
}

// diskHealth decides a disk's condition, one tick at a time. It does no I/O and reads no clock.
type diskHealth struct {
	condition Condition
	// quiet is the time since the last stall or failure. failedTicks counts the ticks with failures since quiet last
	// reached quietTime.
	quiet       time.Duration
	failedTicks int
	// needsProbe says that no probe has begun since the last failure.
	needsProbe bool
	probing    bool
	// sinceProbe is the time since the last probe ended.
	sinceProbe time.Duration
}

// settled reports whether further ticks in which nothing happens would change nothing.
func (h *diskHealth) settled() bool {
	return h.condition == Writable && h.failedTicks == 0 && !h.needsProbe && !h.probing
}

// update applies one tick's observation. It returns whether to begin a probe, and the cause of any new condition.
func (h *diskHealth) update(seen observation) (probe bool, cause error) {
	h.quiet += watchTick
	h.sinceProbe += watchTick
	if seen.probed {
		h.probing, h.sinceProbe = false, 0
	}
	if seen.stall != nil || seen.writeErr != nil {
		h.quiet = 0
	}
	if seen.writeErr != nil {
		h.failedTicks++
	} else if h.quiet >= quietTime {
		h.failedTicks = 0
	}

	switch {
	case seen.stall != nil:
		h.condition, cause = Stalled, seen.stall
	case seen.probeErr != nil:
		h.condition, cause = conditionOf(seen.probeErr), seen.probeErr
	case seen.writeErr != nil && h.failedTicks >= maxFailedTicks:
		h.condition, cause = conditionOf(seen.writeErr), seen.writeErr
	case seen.probed && h.quiet >= quietTime:
		h.condition = Writable
	}

	// The probe begins one tick after a failure, so that the failed writer has had time to remove its partial file.
	due := h.condition == Writable && h.needsProbe || h.condition != Writable && h.sinceProbe >= probeInterval
	probe = due && !h.probing && seen.stall == nil
	h.probing = h.probing || probe
	h.needsProbe = h.needsProbe && !probe || seen.writeErr != nil
	return probe, cause
}
