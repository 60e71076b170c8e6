package log

import (
	"testing"

	"github.com/kserve-broker/kserve/base/must"
)

func TestAStoreOverItsBudgetSyncsInTheBackground(t *testing.T) {
	r := newRig(t, nil)
	r.store.maxUnsynced = 1000
	r.fill(5)
	r.background()
	equal(t, "unsynced within the budget", r.store.unsynced.Load(), 850)
	r.fill(1)
	r.store.runDueWork(r.store.scheduler.nextDue()) // the sync, and no periodic checkpoint
	equal(t, "unsynced past it", r.store.unsynced.Load(), 0)
	r.fill(2)
	r.powerLoss(nil)
	equal(t, "unsynced once closed", r.store.unsynced.Load(), 0)
	must.NoError(t, r.boot())
	equal(t, "the recovery point that recovery starts from", r.recoveryPoint.offset, 6)
}

func TestASyncForTheBudgetIsCheckpointedEvenIfTheStoreIsBackWithinIt(t *testing.T) {
	r := newRig(t, nil)
	r.store.maxUnsynced = 1000
	r.fill(6)
	r.store.unsynced.Add(-500) // as if another log had been synced first
	r.store.runDueWork(r.store.scheduler.nextDue())
	r.powerLoss(nil)
	must.NoError(t, r.boot())
	equal(t, "the recovery point that recovery starts from", r.recoveryPoint.offset, 6)
}
