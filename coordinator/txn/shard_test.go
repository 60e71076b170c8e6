package txn

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestTransactionTimesOut(t *testing.T) {
	inBothFlows(t, func(t *testing.T, f *fixture, p *client) {
		p.write("a", "t")
		p.finish(commit)
		sleep(time.Second) // The first transaction's timer must not end the second.

		deadline := time.Now().Add(txnTimeout)
		p.write("b", "t")
		sleep(txnTimeout / 2)
		p.write("c", "u") // A further partition does not move the deadline.
		sleep(time.Until(deadline) - time.Millisecond)
		p.wantState(ongoing)
		sleep(time.Millisecond)
		f.wantLog("t", "a commit b abort")
		f.wantLog("u", "c abort")

		wantErr(t, "writing", p.produce("x", "t"), kerr.InvalidProducerEpoch)
		wantErr(t, "committing", p.end(commit), map[flow]error{olderFlow: kerr.ProducerFenced, newerFlow: kerr.InvalidTxnState}[p.flow])
		wantErr(t, "recovering", p.init(), nil)
		p.write("d", "t")
		p.finish(commit)
		f.wantLog("t", "a commit b abort d commit")
	})
}

func TestFailoverKeepsAnOpenTransactionAndItsDeadline(t *testing.T) {
	inBothFlows(t, func(t *testing.T, f *fixture, p *client) {
		p.write("a", "t", "u")
		before := p.status()
		sleep(txnTimeout / 2)
		f.Failover(stateTopic)
		sleep(txnTimeout/2 - time.Millisecond)
		equal(t, "the status just before the deadline", p.status(), before)
		sleep(time.Millisecond)
		f.wantLog("t", "a abort")
	})
}

func TestTimeoutInTheLastEpochWaitsForAProducerID(t *testing.T) {
	withCoordinator(t, func(_ *testing.T, f *fixture) {
		p := f.startInLastEpoch(newerFlow, "p")
		p.write("a", "t")
		f.controllerDown.Store(true)
		sleep(2 * txnTimeout)
		p.wantState(ongoing)
		f.controllerDown.Store(false)
		sleep(abortRetry)
		p.wantState(completeAbort)
	})
}

func TestRefusedRecordsAreWrittenLater(t *testing.T) {
	withCoordinator(t, func(t *testing.T, f *fixture) {
		decided, abandoned := f.start(newerFlow, "decided"), f.start(newerFlow, "abandoned")
		decided.write("a", "t")
		abandoned.write("x", "t")
		releaseMarker := f.HoldCommits("t")
		decided.finish(commit)
		accept := f.RefuseAppends(stateTopic)
		releaseMarker()

		wantErr(t, "ending with too few replicas", abandoned.end(commit), kerr.CoordinatorNotAvailable)
		sleep(2 * txnTimeout)
		decided.wantState(prepareCommit)
		abandoned.wantState(ongoing)

		accept()
		sleep(max(lastRetry, abortRetry))
		decided.wantState(completeCommit)
		abandoned.wantState(completeAbort)
		f.wantLog("t", "a x commit abort")
	})
}

func TestTransactionalIDsExpire(t *testing.T) {
	withCoordinator(t, func(t *testing.T, f *fixture) {
		idle, open, ending := f.start(newerFlow, "idle"), f.start(newerFlow, "open"), f.start(newerFlow, "ending")
		open.write("a", "t")
		ending.write("a", "u")
		f.RefuseAppends("u")
		ending.finish(commit)

		sleep(10*time.Second - time.Millisecond)
		idle.wantState(empty)
		sleep(time.Millisecond)
		f.Failover(stateTopic) // The next coordinator must not bring the id back.
		_, err := f.txns.Describe(t.Context(), idle.name)
		wantErr(t, "describing the idle id", err, kerr.TransactionalIDNotFound)
		wantErr(t, "its producer's batch", idle.produce("x", "t"), kerr.InvalidProducerIDMapping)
		wantErr(t, "its recovery", idle.init(), nil)

		ending.wantState(prepareCommit)
		open.finish(commit)
	}, "transactional.id.expiration.ms=10000", "transaction.remove.expired.transaction.cleanup.interval.ms=1000")
}

func TestShardHoldsABoundedNumberOfIDs(t *testing.T) {
	withCoordinator(t, func(t *testing.T, f *fixture) {
		// Each id counts as 32 KiB.
		start := func(i int) error {
			return f.newClient(newerFlow, fmt.Sprint(1000+i)+strings.Repeat("x", 32<<10-idOverhead-4)).init()
		}
		for i := range 1024 {
			wantErr(t, "an id within 32 MiB", start(i), nil)
		}
		wantErr(t, "one more", start(1024), kerr.PolicyViolation)
		wantErr(t, "a known one", start(0), nil)
	})
}
