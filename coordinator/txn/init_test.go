package txn

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestNewProducerAbortsAndFencesTheOldOne(t *testing.T) {
	inBothFlows(t, func(t *testing.T, f *fixture, old *client) {
		old.write("a", "t")
		p := f.newClient(old.flow, old.name)
		wantErr(t, "starting with a transaction open", p.init(), kerr.ConcurrentTransactions)
		f.wantLog("t", "a abort")
		wantErr(t, "the old producer's batch", old.produce("x", "t"), kerr.InvalidProducerEpoch)
		wantErr(t, "its addition", old.add("u"), kerr.ProducerFenced)
		wantErr(t, "its abort", old.end(abort), kerr.ProducerFenced)
		wantErr(t, "its recovery", old.init(), kerr.ProducerFenced)

		wantErr(t, "the second try", p.init(), nil)
		equal(t, "the new producer", p.Producer, Producer{old.ID, 2})
		p.write("b", "t")
		p.finish(commit)
		f.wantLog("t", "a abort b commit")
	})
}

func TestProducerRecoversItsEpoch(t *testing.T) {
	inBothFlows(t, func(t *testing.T, f *fixture, p *client) {
		retry, oldest := *p, *p
		wantErr(t, "recovering", p.init(), nil)
		f.Failover(stateTopic)
		wantErr(t, "a retry, after a failover", retry.init(), nil)
		equal(t, "the epochs", []int16{p.Epoch, retry.Epoch}, []int16{1, 1})

		p.write("a", "t")
		wantErr(t, "with a transaction open", p.init(), kerr.ConcurrentTransactions)
		f.wantLog("t", "a abort")
		wantErr(t, "the second try", p.init(), nil)
		equal(t, "the epoch", p.Epoch, 2)
		wantErr(t, "two epochs back", oldest.init(), kerr.ProducerFenced)
		f.start(p.flow, p.name)
		wantErr(t, "after another producer has started", p.init(), kerr.ProducerFenced)
	})
}

func TestNewProducerAfterTheLastEpoch(t *testing.T) {
	withCoordinator(t, func(t *testing.T, f *fixture) {
		old := f.startInLastEpoch(olderFlow, "p")
		equal(t, "the new producer", f.start(olderFlow, "p").Producer, Producer{old.ID + 1, 0})
		wantErr(t, "the old producer's recovery", old.init(), kerr.ProducerFenced)
	})
}

func TestOnlyANewTransactionalIDNeedsTheController(t *testing.T) {
	withCoordinator(t, func(t *testing.T, f *fixture) {
		f.start(newerFlow, "known")
		f.controllerDown.Store(true)
		wantErr(t, "a known id", f.newClient(newerFlow, "known").init(), nil)
		wantErr(t, "a new id", f.newClient(newerFlow, "new").init(), kerr.CoordinatorLoadInProgress)
	})
}
