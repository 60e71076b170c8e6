package controller

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// MutationMeter measures clients against controller_mutation_rate.
type MutationMeter interface {
	// Charge counts some partitions that a client creates or deletes, which may be none, and returns for how long the
	// client is then over its quota.
	Charge(quotas metadata.Quotas, principal, clientID string, partitions int, now time.Time) time.Duration
}

// Requester is the client on whose behalf a broker forwards a request. The zero value is a node, which has no quota.
type Requester struct {
	Principal, ClientID string
}

// ClientRequest is a request that knows its [Requester]. Any other request that is forwarded counts as the broker's own.
type ClientRequest interface {
	kmsg.Request
	Requester() Requester
}

// From these versions on, clients know THROTTLING_QUOTA_EXCEEDED (KIP-599).
const strictCreateTopics, strictDeleteTopics, strictCreatePartitions = 6, 5, 3

var errMutationQuota = errcode.New(kerr.ThrottlingQuotaExceeded,
	"The client is over its controller_mutation_rate: try again after the throttle time, or raise that quota.")

// mutationQuota applies controller_mutation_rate to the topics of one request.
type mutationQuota struct {
	// charge is nil if no quota can apply.
	charge func(partitions int) time.Duration
	// strict refuses a topic while the client is over its quota. An older client is served, and only throttled.
	strict bool
	// throttle is for the response.
	throttle time.Duration
}

func (d *decision) mutationQuota(strict bool) *mutationQuota {
	q := &mutationQuota{strict: strict}
	if who := d.requester; d.mutations != nil && who != (Requester{}) && !d.Quotas.Empty() {
		q.charge = func(partitions int) time.Duration {
			return d.mutations.Charge(d.Quotas, who.Principal, who.ClientID, partitions, d.now)
		}
	}
	return q
}

// take counts the partitions of one topic. A client that is within its quota may overdraw it by any number, so that no
// topic is too large to be created.
func (q *mutationQuota) take(partitions int) error {
	switch {
	case q.charge == nil:
	case !q.strict:
		q.throttle = q.charge(partitions)
	default:
		q.throttle = q.charge(0)
		if q.throttle > 0 {
			return errMutationQuota
		}
		q.charge(partitions)
	}
	return nil
}

// throttleMillis rounds up, so that a client which pauses for that long has paused for long enough.
func (q *mutationQuota) throttleMillis() int32 {
	return int32((q.throttle + time.Millisecond - 1).Milliseconds())
}
