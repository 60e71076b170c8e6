package log

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// forgetful is a compacted topic whose tombstones and markers stay for a second.
func forgetful(c *config.Topic) {
	compacted(c)
	c.DeleteRetentionMs = 1000
}

type stubReplicas struct {
	limit   record.Offset
	format1 bool
}

func (s stubReplicas) PurgeLimit(ID) record.Offset { return s.limit }
func (s stubReplicas) RecordPurges() bool          { return !s.format1 }

// copyBatch takes one batch from the leader, as a follower does.
func (r *rig) copyBatch(leader *rig) error {
	data, err := drain(leader.Read(r.Bounds().End, leader.Bounds().End, 1, true))
	must.NoError(r.t, err)
	purge := leader.Purge()
	if r.Bounds().End >= purge.Below {
		purge = Purge{}
	}
	if err := r.AcceptPurge(purge); err != nil {
		return err
	}
	must.NoError(r.t, r.AppendAsFollower(data, leader.LastEpoch()))
	r.SetHighWatermark(leader.Bounds().HighWatermark)
	return nil
}

func (r *rig) copyAll(leader *rig) {
	for r.Bounds().End < leader.Bounds().End {
		must.NoError(r.t, r.copyBatch(leader))
	}
}

func TestWhoMayFollowALogThatWasPurged(t *testing.T) {
	leader := Purge{Below: 10, ID: 1}
	for name, tc := range map[string]struct {
		own, want    Purge
		end          record.Offset
		blank, stale bool
	}{
		"short of the last tombstone":    {end: 9, stale: true},
		"past it":                        {end: 10},
		"blank":                          {own: Purge{50, 2}, blank: true, want: leader},
		"copying under the same ID":      {own: Purge{5, 1}, end: 3, want: leader},
		"copying under an earlier ID":    {own: Purge{10, 2}, end: 3, stale: true},
		"past it, having purged as well": {own: Purge{12, 2}, end: 12, want: Purge{12, 2}},
	} {
		got, stale := tc.own.following(leader, tc.end, tc.blank)
		if stale != tc.stale || !stale && got != tc.want {
			t.Errorf("%s: got %v, stale %t; want %v, stale %t", name, got, stale, tc.want, tc.stale)
		}
	}
	first := Purge{Below: 50, ID: 2}
	mixed, _ := first.following(leader, 20, false)
	_, stale := mixed.following(first, 30, false)
	equal(t, "a copy that went on from another log is stale for the first", stale, true)
}

func TestARemovedTombstoneIsRememberedAndPassedOn(t *testing.T) {
	leader, away, fresh := newRig(t, forgetful), newRig(t, forgetful), newRig(t, forgetful)
	leader.put("a=1")
	away.copyAll(leader)
	leader.seal("a", "b=1")
	leader.compactTo(nowMs(), "1:a 2:b=1")
	leader.restart()
	equal(t, "while the tombstone is there", leader.Purge().Below, 0)
	leader.compactTo(nowMs()+2000, "2:b=1")
	leader.powerLoss(nil)
	must.NoError(t, leader.boot())
	wantIs(t, away.copyBatch(leader), ErrStale)

	fresh.copyAll(leader)
	fresh.restart()
	wantIs(t, away.copyBatch(fresh), ErrStale)
	must.NoError(t, away.Discard(0))
	away.copyAll(fresh)
	equal(t, "records", away.pairs(), "2:b=1")
}

func TestAnEmptyLogIsStaleIfItHasATransactionOpen(t *testing.T) {
	r := newRig(t, forgetful)
	r.send(1, "a=1")
	r.commitAll()
	must.NoError(t, r.AdvanceStart(1))
	wantIs(t, r.AcceptPurge(Purge{Below: 2, ID: 1}), ErrStale)
	must.NoError(t, r.Discard(1))
	must.NoError(t, r.AcceptPurge(Purge{Below: 2, ID: 1}))
	equal(t, "producers", len(r.Producers()), 0)
}

func TestACompactedLogWithoutItsPurgeMayLackAnyTombstone(t *testing.T) {
	for name, spoil := range map[string]func(*rig){
		"missing, as in format 1": func(r *rig) { must.NoError(t, r.disk.Remove(logPath(purgeName))) },
		"damaged":                 func(r *rig) { r.edit(logPath(purgeName), flip(-1)) },
	} {
		r := newRig(t, forgetful)
		r.seal("a=1", "a=2")
		r.put("b=1")
		must.NoError(t, r.compact(nowMs()))
		must.NoError(t, r.store.Close())
		spoil(r)
		must.NoError(t, r.boot())
		equal(t, name, r.Purge().Below, 3)
	}
}

func TestTombstonesStayWhileTheReplicasAsk(t *testing.T) {
	const both, second = "0:a 1:b 2:c=1", "1:b 2:c=1"
	r := newRig(t, forgetful)
	r.cfg.SegmentBytes = 100
	r.store.replicas = stubReplicas{limit: NoPurgeLimit, format1: true}
	r.seal("a", "b", "c=1")
	r.compactTo(nowMs(), both)
	later := nowMs() + 2000
	r.compactTo(later, both)
	_, written := r.tree(dataDir)[logPath(purgeName)]
	equal(t, "format 1 has the file", written, false)

	r.store.replicas = stubReplicas{limit: 0}
	r.compactTo(later, both)
	equal(t, "operations while all that has expired must stay", len(r.count(func() { must.NoError(t, r.compact(later)) })), 0)
	r.store.replicas = stubReplicas{limit: 1}
	r.compactTo(later, second)
	r.store.replicas = stubReplicas{limit: 2}
	r.compactTo(later, "2:c=1")
}

func TestNothingIsPurgedWhileACopyIsShortOfTheLastPurge(t *testing.T) {
	r := newRig(t, forgetful)
	r.cfg.SegmentBytes = 100
	must.NoError(t, r.AcceptPurge(Purge{Below: 3, ID: 1}))
	r.seal("a", "b=1")
	r.compactTo(nowMs(), "0:a 1:b=1")
	r.compactTo(nowMs()+2000, "0:a 1:b=1")
	r.put("c=1")
	r.store.replicas = stubReplicas{limit: 2}
	r.compactTo(nowMs()+2000, "0:a 1:b=1 2:c=1")
	r.store.replicas = stubReplicas{limit: 3}
	r.compactTo(nowMs()+2000, "1:b=1 2:c=1")
}

// Whoever has read the value from the follower needs the time to reach the tombstone.
func TestACopiedHorizonStartsAgain(t *testing.T) {
	leader, follower := newRig(t, forgetful), newRig(t, forgetful)
	leader.put("a=1")
	follower.copyAll(leader)
	leader.seal("a", "b=1")
	must.NoError(t, leader.compact(nowMs()))
	follower.copyAll(leader)
	follower.seal()
	late := nowMs() + 5000
	follower.compactTo(late, "1:a 2:b=1")
	follower.compactTo(late+999, "1:a 2:b=1")
	follower.compactTo(late+1000, "2:b=1")
}

func TestAPurgeThatCouldNotBeSavedIsSavedBeforeAnythingIsCopied(t *testing.T) {
	r := newRig(t, forgetful)
	leader := Purge{Below: 5, ID: 1}
	r.failNext(vfs.OpCreate, ".tmp")
	wantIs(t, r.AcceptPurge(leader), errInjected)
	must.NoError(t, r.AcceptPurge(leader))
	r.restart()
	equal(t, "the purge", r.Purge(), leader)
}

// Three replicas compact, crash and copy at their own pace, and any that has caught up may lead.
func TestReplicasThatCompactApartAgree(t *testing.T) {
	var stale int
	for seed := range sample(150) {
		synctest.Test(t, func(t *testing.T) { stale += walkReplicas(t, uint64(seed)) })
	}
	equal(t, "any replica became stale", stale > 0, true)
}

func walkReplicas(t *testing.T, seed uint64) (stale int) {
	rng := rand.New(rand.NewPCG(seed, 0))
	configure := func(c *config.Topic) {
		forgetful(c)
		c.SegmentBytes = 400
	}
	all := []*rig{newRig(t, configure), newRig(t, configure), newRig(t, configure)}
	leader, want := all[0], map[string]string{}
	var open map[string]string // what the producer's transaction has written
	for step := range 400 {
		r, value := all[rng.IntN(len(all))], fmt.Sprint(step)
		switch key := fmt.Sprint("k", rng.IntN(12)); rng.IntN(12) {
		case 0:
			leader.put(key + "=" + value)
			want[key] = value
			delete(open, key)
		case 1:
			leader.put(key)
			delete(want, key)
			delete(open, key)
		case 2:
			if open == nil {
				open = map[string]string{}
			}
			leader.send(1, key+"="+value)
			open[key] = value
		case 3:
			if rng.IntN(2) == 0 {
				leader.commit(1)
				maps.Copy(want, open)
			} else {
				leader.abort(1)
			}
			open = nil
		case 4, 5, 6:
			time.Sleep(600 * time.Millisecond)
			must.NoError(t, r.compact(nowMs()))
		case 7:
			if r == leader {
				r.restart()
			} else {
				r.powerLoss(rng)
				must.NoError(t, r.boot())
			}
		default:
			for n := rng.IntN(6); n > 0 && r.Bounds().End < leader.Bounds().End; n-- {
				if err := r.copyBatch(leader); errors.Is(err, ErrStale) {
					stale++
					must.NoError(t, r.Discard(0))
				}
			}
		}
		leader.commitAll()
		if r.Bounds().End == leader.Bounds().End && open == nil {
			leader = r
			leader.commitAll()
			equal(t, fmt.Sprintf("seed %d, step %d: the last stable offset", seed, step), r.Bounds().Stable, r.Bounds().End)
			equal(t, fmt.Sprintf("seed %d, step %d: the live values", seed, step), fmt.Sprint(r.liveValues()), fmt.Sprint(want))
		}
	}
	for _, r := range all {
		must.NoError(t, r.store.Close())
	}
	return stale
}

func (r *rig) liveValues() map[string]string {
	live := map[string]string{}
	for _, e := range r.consume(r.Bounds().Start, unlimited) {
		live[e.key] = e.value
		if e.value == "" {
			delete(live, e.key)
		}
	}
	return live
}
