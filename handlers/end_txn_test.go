package handlers_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestEndTxnAtEveryVersion(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		eachVersion(c.Node(1), kmsg.EndTxn, func(v int16) {
			name := fmt.Sprint("t", v)
			newTopic(t, c.Node(1), name, 1)
			p := newTxnClient(c, since(v, 5, newerFlow, olderFlow), name)
			wantCode(t, at(v, "committing nothing"), p.end(v, true), kerr.InvalidTxnState)
			for i, commit := range []bool{true, false} {
				p.write("a", name)
				other := *p
				other.epoch++
				wantCode(t, at(v, "another epoch"), other.end(v, commit), since(v, 2, kerr.ProducerFenced, kerr.InvalidProducerEpoch))
				other.id++
				wantCode(t, at(v, "another producer id"), other.end(v, commit), kerr.InvalidProducerIDMapping)

				again := *p
				wantCode(t, at(v, "ending"), p.end(v, commit), nil)
				equal(t, at(v, "the epoch"), p.status().ProducerEpoch, since(v, 5, int16(i+1), 0))
				wantCode(t, at(v, "the opposite"), again.end(v, !commit), kerr.InvalidTxnState)
				wantCode(t, at(v, "a repeat"), again.end(v, commit), nil)
				equal(t, at(v, "the epoch that a repeat learns"), again.epoch, p.epoch)
			}
			equal(t, at(v, "the log"), txnLog(t, c.Node(1), name), "a commit a abort")
		})
	})
}
