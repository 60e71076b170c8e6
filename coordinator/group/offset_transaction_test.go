package group_test

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/record"
)

// trustingVerifier stands in for a transaction coordinator that knows every transaction.
type trustingVerifier struct{}

func (trustingVerifier) Doubt(*replica.Partition) {}

func (trustingVerifier) Verify(_ context.Context, _ replica.Transaction, partitions []replica.TopicPartition) []error {
	return make([]error, len(partitions))
}

// offsetTxn is a transactional producer that commits offsets for a member.
type offsetTxn struct {
	*testMember
	producerID int64
}

func (m *testMember) transaction(producerID int64) *offsetTxn {
	m.broker.Replicas.Verifier = trustingVerifier{}
	return &offsetTxn{m, producerID}
}

// offer commits an offset of the topic "t" as TxnOffsetCommit 5 does.
func (x *offsetTxn) offer(partition int32, offset int64) error {
	req := x.commitRequest("t", partition, offset)
	req.Transactional, req.Version, req.Transaction = true, 5, replica.Transaction{ProducerID: x.producerID}
	return x.send(req)
}

// pend leaves an offset undecided.
func (x *offsetTxn) pend(offset int64) *offsetTxn {
	x.t.Helper()
	wantErr(x.t, "committing in a transaction", x.offer(0, offset), nil)
	return x
}

func (x *offsetTxn) end(commit bool) {
	x.t.Helper()
	marker := replica.Marker{Marker: record.Marker{ProducerID: x.producerID, Commit: commit}}
	wantErr(x.t, "ending the transaction", appendMarker(x.t.Context(), x.groups.Runtime, marker), nil)
}

func appendMarker[M coordinator.Machine](ctx context.Context, r *coordinator.Runtime[M], marker replica.Marker) error {
	_, err := coordinator.Run(ctx, r, 0, func(_ M, e *coordinator.Event) (any, error) { return nil, e.AppendMarker(marker) })
	return err
}

func TestTxnOffsetCommitChecksTheMember(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		m := g.static("a")
		g.form(m)
		x := m.transaction(1).pend(1) // which a plain commit could not, before the assignment
		for name, tc := range map[string]struct {
			by   *testMember
			want *kerr.Error
		}{
			"for nobody":        {g.outsider(), nil},
			"an old generation": {m.with(func(m *testMember) { m.generation-- }), kerr.IllegalGeneration},
			"a fenced member":   {m.with(func(m *testMember) { m.memberID = "x" }), kerr.FencedInstanceID},
			"an unknown member": {m.with(func(m *testMember) { m.memberID, m.instanceID = "x", "" }), kerr.UnknownMemberID},
			"no group":          {g.named("").outsider(), kerr.InvalidGroupID},
		} {
			x.testMember = tc.by
			wantErr(t, name, x.offer(0, 2), tc.want)
		}
	})
}

func TestLaterOffsetWinsWhicheverIsDecidedFirst(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		m := g.outsider()
		x, y := m.transaction(1), m.transaction(2)
		x.pend(1)
		m.mustCommit("t", 2)
		x.end(true)
		g.wantOffsets("a plain commit after the transaction's", "t/0=2")

		x.pend(3).end(false)
		equal(t, "an aborted one", g.offsets(true), []string{"t/0=2"})

		x.pend(4)
		y.pend(5).end(true)
		g.reload()
		equal(t, "one of two decided, after a restart", g.offsets(true), []string{"t/0=-1 UNSTABLE_OFFSET_COMMIT"})
		x.end(true)
		equal(t, "both decided", g.offsets(true), []string{"t/0=5"})
	})
}

func TestPendingOffsetsHoldOffExpiryButNotDeletion(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		m := g.outsider()
		m.mustCommit("t", 1)
		x := m.transaction(1).pend(2)
		time.Sleep(2 * time.Minute)
		g.wantOffsets("past the retention", "t/0=1")

		for name, remove := range map[string]func(){
			"the offset": func() { g.deleteOffsets("t") },
			"the group":  func() { wantErr(t, "deleting the group", g.delete(), nil) },
			"the topic": func() {
				g.deleteTopic("t")
				g.broker.CreateTopic("t", 1)
			},
		} {
			x.pend(3)
			remove()
			x.end(true)
			g.wantNothingStored("committed after deleting " + name)
		}
	}, "offsets.retention.minutes=1", "offsets.retention.check.interval.ms=1000")
}
