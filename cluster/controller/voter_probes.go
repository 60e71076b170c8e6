package controller

import (
	"context"
	"maps"
	"time"

	"github.com/kserve-broker/kserve/cluster/quorum"
)

// maxVoterProbes bounds the addresses of new voters that are being probed, or whose outcome is kept. A request for
// another one waits its turn.
const maxVoterProbes = 16

// probeOutcome says who has answered at an address.
type probeOutcome struct {
	peer quorum.Peer
	err  error
}

// voterProbe is a probe of a new voter's address. Its other fields are set before done is closed.
type voterProbe struct {
	done chan struct{}
	probeOutcome
	ended time.Time
}

// finishedVoterProbes returns the outcomes of the probes that have just ended, and forgets the older ones.
func (t *term) finishedVoterProbes(now time.Time) (outcomes map[string]probeOutcome) {
	if len(t.voterProbes) == 0 {
		return nil
	}
	outcomes = map[string]probeOutcome{}
	maps.DeleteFunc(t.voterProbes, func(addr string, p *voterProbe) bool {
		select {
		case <-p.done:
		default:
			return false
		}
		expired := now.Sub(p.ended) > longestRetryPause+t.Config.ElectionTimeout
		if !expired {
			outcomes[addr] = p.probeOutcome
		}
		return expired
	})
	return outcomes
}

// doVoterWork does the I/O that a decision has asked for.
func (t *term) doVoterWork(ctx context.Context, work voterWork) {
	for _, addr := range work.toProbe {
		if t.voterProbes[addr] != nil || len(t.voterProbes) >= maxVoterProbes {
			continue
		}
		p := &voterProbe{done: make(chan struct{})}
		t.voterProbes[addr] = p
		t.probers.Go(func() {
			defer close(p.done)
			p.peer, p.err = t.quorum.Probe(ctx, addr)
			p.ended = time.Now()
		})
	}
	if work.handOver {
		t.quorum.TransferLeadership(ctx)
	}
}
