package txn

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAbortOfNothingBumpsTheEpochInTheNewerFlow(t *testing.T) {
	withCoordinator(t, func(t *testing.T, f *fixture) {
		wantErr(t, "in the older flow", f.start(olderFlow, "older").end(abort), kerr.InvalidTxnState)
		p := f.start(newerFlow, "p")
		late := *p
		p.finish(abort)
		p.finish(abort)
		equal(t, "the epoch", p.Epoch, 2)
		wantErr(t, "a batch that was in flight", late.produce("x", "t"), kerr.ProducerFenced)
	})
}

func TestDelayedEndCannotEndTheNextTransactionInTheNewerFlow(t *testing.T) {
	withCoordinator(t, func(t *testing.T, f *fixture) {
		p := f.start(newerFlow, "p")
		p.write("a", "t")
		delayed := *p
		p.finish(commit)
		p.write("b", "t")
		wantErr(t, "the delayed request", delayed.end(commit), kerr.ProducerFenced)
		f.wantLog("t", "a commit b")
	})
}

func TestRetryOfACommitAfterAFailover(t *testing.T) {
	inBothFlows(t, func(t *testing.T, f *fixture, p *client) {
		p.write("a", "t")
		retry := *p
		p.finish(commit)
		f.Failover(stateTopic)
		wantErr(t, "the opposite", retry.end(abort), kerr.InvalidTxnState)
		wantErr(t, "the retry", retry.end(commit), nil)
		equal(t, "the producer that the retry learns", retry.Producer, p.Producer)
		f.wantLog("t", "a commit")
	})
}

func TestRequestsWhileMarkersAreBeingWritten(t *testing.T) {
	inBothFlows(t, func(t *testing.T, f *fixture, p *client) {
		p.write("a", "t")
		accept := f.RefuseAppends("t")
		retry := *p
		p.finish(commit)
		p.wantState(prepareCommit)
		wantErr(t, "a retry", retry.end(commit), kerr.ConcurrentTransactions)
		wantErr(t, "the opposite", retry.end(abort), kerr.InvalidTxnState)
		if p.flow == newerFlow {
			wantErr(t, "aborting the next transaction", p.end(abort), kerr.ConcurrentTransactions)
		}
		wantErr(t, "recovering", p.init(), kerr.ConcurrentTransactions)

		sleep(2 * txnTimeout) // A decided transaction does not time out.
		accept()
		sleep(lastRetry)
		p.wantState(completeCommit)
		f.wantLog("t", "a commit")
	})
}

func TestNewProducerIDWhenTheEpochsRunOut(t *testing.T) {
	for name, moveOn := range map[string]func(*client) error{
		"by EndTxn": func(p *client) error { return p.end(abort) },
		"by InitProducerId": func(p *client) error {
			if err := p.init(); !errors.Is(err, kerr.ConcurrentTransactions) {
				return err
			}
			synctest.Wait()
			return p.init()
		},
		"by a timeout": func(p *client) error {
			sleep(txnTimeout)
			return p.init()
		},
	} {
		t.Run(name, func(t *testing.T) {
			withCoordinator(t, func(t *testing.T, f *fixture) {
				p := f.startInLastEpoch(newerFlow, "p")
				p.write("a", "t")
				old, retry := *p, *p
				wantErr(t, "moving on", moveOn(p), nil)
				equal(t, "the new producer", p.Producer, Producer{old.ID + 1, 0})
				f.wantLog("t", "a abort")
				wantErr(t, "a retry", moveOn(&retry), nil)
				equal(t, "the producer that the retry learns", retry.Producer, p.Producer)
				wantErr(t, "a late batch", old.produce("x", "t"), kerr.InvalidProducerEpoch)
				p.write("b", "t")
				p.finish(commit)
				f.wantLog("t", "a abort b commit")
			})
		})
	}
}
