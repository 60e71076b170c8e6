package txn

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestNoMarkerBeforeTheDecisionIsCommitted(t *testing.T) {
	inBothFlows(t, func(t *testing.T, f *fixture, p *client) {
		p.write("a", "t")
		release := f.HoldCommits(stateTopic)
		reply := inBackground(func() error { return p.end(commit) })
		sleep(time.Second)
		equal(t, "the replies before the decision is committed", len(reply), 0)
		f.wantLog("t", "a")

		release()
		wantErr(t, "the reply", <-reply, nil)
		f.wantLog("t", "a commit")
		p.wantState(completeCommit)
	})
}

func TestNextCoordinatorAlsoWaitsUntilTheDecisionIsCommitted(t *testing.T) {
	inBothFlows(t, func(t *testing.T, f *fixture, p *client) {
		p.write("a", "t")
		release := f.HoldCommits(stateTopic)
		reply := inBackground(func() error { return p.end(commit) })
		f.Failover(stateTopic)
		wantErr(t, "the old coordinator's reply", <-reply, kerr.NotCoordinator)
		f.wantLog("t", "a")

		release()
		f.wantLog("t", "a commit")
		wantErr(t, "a retry", p.end(commit), nil)
	})
}

func TestNextCoordinatorSendsTheMarkersAgain(t *testing.T) {
	inBothFlows(t, func(_ *testing.T, f *fixture, p *client) {
		p.write("a", "t", "u")
		accept := f.RefuseAppends("u")
		p.finish(commit)
		f.wantLog("t", "a commit")
		f.wantLog("u", "a")
		p.wantState(prepareCommit)

		f.Failover(stateTopic)
		accept()
		sleep(lastRetry)
		f.wantLog("t", "a commit commit") // The log does not say which partitions have their marker.
		f.wantLog("u", "a commit")
		p.wantState(completeCommit)
	})
}

func TestFencedCoordinatorCompletesNothing(t *testing.T) {
	withCoordinator(t, func(_ *testing.T, f *fixture) {
		p := f.start(olderFlow, "p")
		p.write("a", "t")
		ofALaterCoordinator := record.Marker{ProducerID: p.ID, ProducerEpoch: p.Epoch, CoordinatorEpoch: 9}
		_, err := f.partition("t").AppendMarker(record.NoEpoch, replica.Marker{Marker: ofALaterCoordinator})
		f.must(err)
		p.finish(abort)
		sleep(time.Minute)
		p.wantState(prepareAbort)
	})
}

func TestOlderFlowDecisionsInOneMillisecondGetDifferentTimes(t *testing.T) {
	withCoordinator(t, func(t *testing.T, f *fixture) {
		p, now := f.start(olderFlow, "p"), time.Now().UnixMilli()
		for i := range int64(3) {
			p.write("a", "t")
			release := f.HoldCommits("t")
			p.finish(commit)
			equal(t, "the time of the decision", p.status().updated, now+i)
			release()
		}
	})
}
