package inflight

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// The types of acknowledgement, by their numbers on the wire.
const (
	// Gap says that the offset has no record.
	Gap int8 = iota
	// Accept says that the record has been processed.
	Accept
	// Release gives the record back for another delivery.
	Release
	// Reject gives the record up.
	Reject
	// Renew starts the record's lock again (KIP-1222).
	Renew
)

// Acknowledgement is what a consumer says of some offsets. It has one type for all of them, or one for each.
type Acknowledgement struct {
	Span
	Types []int8
}

// Check returns INVALID_REQUEST unless a partition's acknowledgements are well formed and in order.
func Check(acks []Acknowledgement, mayRenew bool) error {
	previous := record.Offset(-1)
	for _, ack := range acks {
		var fault string
		switch {
		case ack.First > ack.Last || ack.First < previous:
			fault = "is out of order. Send the offsets in rising order"
		case len(ack.Types) != 1 && int64(len(ack.Types)-1) != int64(ack.Last-ack.First):
			fault = "needs one type, or one for each offset"
		case slices.Min(ack.Types) < Gap || slices.Max(ack.Types) > Renew:
			fault = "has an unknown type"
		case !mayRenew && slices.Contains(ack.Types, Renew):
			fault = "renews a lock. Send it in version 2 or later, with IsRenewAck set"
		}
		if fault != "" {
			return errcode.New(kerr.InvalidRequest, "The acknowledgement of offsets %d to %d %s.", ack.First, ack.Last, fault)
		}
		previous = ack.Last
	}
	return nil
}

// Acknowledge takes all of a member's acknowledgements, which have passed [Check], or none of them. Offsets before the
// start are ignored. It reports whether any outcome has to wait for the next write.
func (w *Window) Acknowledge(member string, acks []Acknowledgement, rules Rules, now time.Time) (awaitsWrite bool, _ error) {
	changed := Window{start: w.start, runs: slices.Clone(w.runs), skipped: w.skipped}
	for _, ack := range acks {
		switch {
		case ack.Last < w.start:
			continue
		case len(w.runs) == 0:
			return false, notHeld(ack.Span)
		case ack.Last >= w.end():
			return false, errcode.New(kerr.InvalidRequest,
				"Offset %d has not been delivered. Acknowledge only acquired offsets.", ack.Last)
		}
		for offsets, kind := range ack.byType {
			runs := changed.isolate(offsets)
			for i := range runs {
				if err := runs[i].acknowledge(member, kind, rules, now); err != nil {
					return false, err
				}
				awaitsWrite = awaitsWrite || kind != Renew
			}
		}
	}
	*w = changed
	w.tidy()
	return awaitsWrite, nil
}

// byType yields the stretches of offsets that have the same type.
func (ack Acknowledgement) byType(yield func(Span, int8) bool) {
	first := ack.First
	for i, kind := range ack.Types {
		last := ack.First + record.Offset(i)
		if i == len(ack.Types)-1 {
			last = ack.Last
		} else if ack.Types[i+1] == kind {
			continue
		}
		if !yield(Span{first, last}, kind) {
			return
		}
		first = last + 1
	}
}

func notHeld(offsets Span) error {
	return errcode.New(kerr.InvalidRecordState,
		"This member does not hold offsets %d to %d. Their locks may have expired: acknowledge sooner, or renew the locks.",
		offsets.First, offsets.Last)
}

func (r *run) acknowledge(member string, kind int8, rules Rules, now time.Time) error {
	if !r.isLocked() || r.member != member {
		return notHeld(r.Span)
	}
	switch kind {
	case Gap:
		r.change(share.Archived)
	case Accept:
		r.change(share.Acknowledged)
	case Release:
		r.release(rules)
	case Reject:
		r.giveUp(rules, true)
	case Renew:
		if !rules.RenewEnabled {
			return errcode.New(kerr.InvalidRecordState, "The group does not allow renewing locks. Set its share.renew.acknowledge.enable.")
		}
		r.lockEnd = now.Add(rules.LockDuration)
	}
	return nil
}

func (s *status) release(rules Rules) {
	if int(s.deliveries) >= rules.DeliveryLimit {
		s.giveUp(rules, false)
	} else {
		s.change(share.Available)
	}
}

func (s *status) giveUp(rules Rules, rejected bool) {
	s.rejected = rejected
	if rules.DeadLetters {
		s.change(share.Archiving)
	} else {
		s.change(share.Archived)
	}
}

// EndLocks makes the locks of the members that have left expire now. That includes the offsets whose acknowledgements
// are being written, in case the write fails. It reports whether there were any others.
func (w *Window) EndLocks(hasLeft func(member string) bool, now time.Time) (ended bool) {
	for i := range w.runs {
		if r := &w.runs[i]; r.state == share.Acquired && hasLeft(r.member) {
			r.lockEnd = now
			ended = ended || r.isLocked()
		}
	}
	return ended
}

// Expire releases the records whose locks have ended. It returns when the next lock ends, or zero if there is none.
func (w *Window) Expire(rules Rules, now time.Time) (next time.Time) {
	for i := range w.runs {
		switch r := &w.runs[i]; {
		case !r.isLocked():
		case !now.Before(r.lockEnd):
			r.release(rules)
		case next.IsZero() || r.lockEnd.Before(next):
			next = r.lockEnd
		}
	}
	return next
}
