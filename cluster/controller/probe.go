package controller

import (
	"context"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/protocol"
)

const (
	// startGrace is how long after its own start a node ignores a refused dial to a broker that it has never been
	// linked with. When a whole cluster starts, the other brokers are about to open their ports.
	startGrace = time.Second
	// probeTimeout bounds one dial. A dial that hangs proves nothing; the session decides then.
	probeTimeout = time.Second
)

// probeUnlinked keeps one probe running for each live broker that has no link to this node.
//
// A dropped link and a refused dial together mean that the process is gone, and there is no need to
// wait out its session. A refusal alone does not: the broker may advertise an address that means
// something else from here.
func (t *term) probeUnlinked(ctx context.Context) {
	suspects := map[Sender]string{}
	for _, b := range t.Store.Image().Brokers() {
		if b.Live() && !t.quorum.Linked(b.ID) {
			suspects[Sender{b.ID, b.Epoch}] = b.PeerAddr()
		}
	}
	for broker, cancel := range t.probes {
		if _, still := suspects[broker]; !still {
			cancel()
			delete(t.probes, broker)
		}
	}
	for broker, addr := range suspects {
		if t.probes[broker] == nil {
			ctx, cancel := context.WithCancel(ctx)
			t.probes[broker] = cancel
			t.probers.Go(func() { t.probe(ctx, broker, addr) })
		}
	}
}

// probe dials a broker until ctx is cancelled, and reports it as gone whenever the dial is refused. It goes on after
// a successful dial, because a killed process may lose its link just before its listener.
func (t *term) probe(ctx context.Context, broker Sender, addr string) {
	retry := backoff.New(5*time.Millisecond, 250*time.Millisecond)
	for {
		dialCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		conn, err := t.Dialer.Dial(dialCtx, addr)
		cancel()
		if err == nil {
			conn.Close()
		} else if protocol.Refused(err) && !t.quorum.Linked(broker.ID) &&
			(t.quorum.EverLinked(broker.ID) || time.Since(t.started) >= startGrace) {
			select {
			case t.gone <- broker:
			case <-ctx.Done():
			}
		}
		if !retry.Sleep(ctx) {
			return
		}
	}
}
