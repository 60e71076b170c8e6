package controller

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

func TestElectionPrefersWhoLeadsLeast(t *testing.T) {
	w := newPartition(t)
	w.addPartitions(w.id.Topic, assignment{{2, 3}})
	w.fence(1)
	w.want("3@1 [2 3] [] []")
}

func TestSessionRunsOut(t *testing.T) {
	w := newPartition(t)
	w.now = w.now.Add(w.cfg.SessionTimeout - time.Nanosecond)
	w.beat(2)
	w.beat(3)
	w.expireSessions()
	w.want("1@0 [1 2 3] [] []")
	w.now = w.now.Add(time.Nanosecond)
	w.expireSessions()
	w.want("2@1 [2 3] [] []")
	w.beat(1)
	if !w.active(1) {
		t.Error("a heartbeat did not lift the fence")
	}
}

func TestStoppedBrokerStaysStopped(t *testing.T) {
	w := newPartition(t)
	w.do(&Heartbeat{Sender: w.as(1), Applied: 1, Leaving: true})
	w.want("2@1 [2 3] [] []")
	w.beat(1)
	if w.active(1) {
		t.Error("a late heartbeat revived a broker that had left")
	}
}

func TestAlterPartitionRefusals(t *testing.T) {
	for name, tc := range map[string]struct {
		spoil func(w *world, c *ISRChange)
		want  error
	}{
		"nothing wrong":       {func(*world, *ISRChange) {}, nil},
		"old leader epoch":    {func(_ *world, c *ISRChange) { c.LeaderEpoch-- }, kerr.FencedLeaderEpoch},
		"old partition epoch": {func(_ *world, c *ISRChange) { c.PartitionEpoch-- }, kerr.InvalidUpdateVersion},
		"voided by a no-op":   {func(w *world, _ *ISRChange) { w.setISR(1, 2) }, kerr.InvalidUpdateVersion},
		"newcomer fenced":     {func(w *world, _ *ISRChange) { w.fence(3) }, kerr.IneligibleReplica},
		"newcomer restarted": {func(w *world, _ *ISRChange) {
			w.restart(3, crashed)
			w.beat(3)
		}, kerr.IneligibleReplica},
		"newcomer's log failed": {func(w *world, _ *ISRChange) {
			w.do(&Failures{Sender: w.as(3), Partitions: []metadata.PartitionID{w.id}})
		}, kerr.FencedLeaderEpoch},
		"without the leader": {func(_ *world, c *ISRChange) { c.ISR = c.ISR[1:] }, kerr.InvalidRequest},
		"not a replica":      {func(_ *world, c *ISRChange) { c.ISR[2].ID = 9 }, kerr.InvalidRequest},
		"topic deleted":      {func(w *world, _ *ISRChange) { w.emit(&metadata.TopicRemoved{ID: w.id.Topic}) }, kerr.UnknownTopicID},
	} {
		w := newPartition(t)
		w.setISR(1, 2)
		change := w.proposal(1, 2, 3)
		tc.spoil(w, &change)
		if err := w.alterPartition(1, change); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}
}

func TestEarlierRunIsRefused(t *testing.T) {
	w := newPartition(t)
	earlier := w.as(1)
	w.restart(1, cleanly)
	if _, err := (&ISRChanges{Sender: earlier}).decide(w.decision); !errors.Is(err, kerr.StaleBrokerEpoch) {
		t.Errorf("got %v", err)
	}
}

func TestCleanRestartKeepsEverythingButTheEpoch(t *testing.T) {
	w := newPartition(t)
	w.restart(2, cleanly)
	w.want("1@0 [1 2 3] [] []")
	w.restart(1, cleanly)
	w.want("1@1 [1 2 3] [] []")
}

func TestEligibleReplicaLeadsWhenTheISRIsGone(t *testing.T) {
	w := newPartition(t, "min.insync.replicas=2")
	w.setISR(1, 2)
	w.want("1@0 [1 2] [] []")
	w.setISR(1)
	w.want("1@0 [1] [2] []")
	w.restart(1, crashed)
	w.want("2@1 [2] [] [1]")
	w.setISR(2, 3)
	w.want("2@1 [2 3] [] []")
}

func TestTrustedReplicaIsAwaited(t *testing.T) {
	w := newPartition(t, "min.insync.replicas=2")
	w.fence(3, 2, 1)
	w.want("-1@1 [] [2 1] []")
	w.restart(1, crashed)
	w.holds(1, 0, 0)
	w.holds(3, 0)
	w.want("-1@1 [] [2] [1]")
	w.restart(2, cleanly)
	w.beat(2)
	w.want("2@2 [2] [] [1]")
}

func TestNewMinimumWithdrawsEligibility(t *testing.T) {
	w := newPartition(t, "min.insync.replicas=3")
	w.setISR(1)
	w.want("1@0 [1] [2 3] []")
	w.reconfigure(&metadata.TopicSet{ID: w.id.Topic, Name: "t", Overrides: overrides([]string{"min.insync.replicas=2"})}, w.Topics())
	w.want("1@0 [1] [] [2 3]")
}

func TestRecoveryElectsTheMostCompleteLog(t *testing.T) {
	w := newPartition(t, "min.insync.replicas=2")
	w.fence(3, 2, 1)
	w.now = w.now.Add(w.cfg.SessionTimeout) // broker 3 is gone for good
	w.restart(1, crashed)
	w.holds(1, 0)
	w.restart(2, crashed)
	w.want("-1@1 [] [] [1 2]")
	w.restart(1, crashed) // its answer lapses
	w.holds(2, 0, 0)
	w.want("-1@1 [] [] [1 2]")
	w.holds(1, 0, 0, 0)
	w.want("1@2 [1] [] [2]")
}

// After a whole cluster is killed, the broker that registers last is the only witness.
func TestRecoveryHearsEveryLiveReplica(t *testing.T) {
	w := newPartition(t)
	for _, id := range (nodeList{3, 2, 1}) {
		w.restart(id, crashed)
	}
	w.holds(1, 0)
	w.holds(2, 0, 0)
	w.want("-1@1 [] [] [1]")
	w.holds(3, 0, 0, 0)
	w.want("3@2 [3] [] []")
}

// Broker 3 led in epoch 1 and wrote a batch that nobody copied. Epoch 0's second record has been
// committed since, and must outrank it.
func TestRecoveryIgnoresADeposedLeadersNewerEpoch(t *testing.T) {
	w := newPartition(t, "min.insync.replicas=2")
	w.fence(3, 2, 1)
	for _, id := range (nodeList{1, 2, 3}) {
		w.restart(id, crashed)
	}
	w.holds(3, 0, 1)
	w.holds(2, 0, 0)
	w.holds(1, 0, 0)
	w.want("1@2 [1] [] [2]")
}

func TestRecoveryAwaitsAllWhenTheWitnessesAreWiped(t *testing.T) {
	w := newPartition(t)
	w.fence(3, 2, 1)
	w.restart(1, wiped)
	w.holds(1)
	w.holds(2, 0)
	w.want("-1@1 [] [] []")
	w.holds(3, 0, 0)
	w.want("3@2 [3] [] []")
}

// Neither the damaged replica nor those that are behind it hold what was committed.
func TestDamageToTheOnlyCopyElectsNobody(t *testing.T) {
	w := newPartition(t)
	w.setISR(1)
	w.do(&Failures{Sender: w.as(1), Partitions: []metadata.PartitionID{w.id}})
	w.want("-1@1 [] [] [1]")
	w.beat(1, LogReport{Partition: w.id, LeaderEpoch: 1, Condition: Damaged})
	w.holds(2, 0)
	w.holds(3)
	w.want("-1@1 [] [] [1]")
}

func TestMissingLogIsReplacedOnlyByOneThatHasCommittedAsFar(t *testing.T) {
	for name, tc := range map[string]struct{ second, third, want string }{
		"one has committed as far":       {"0|", "00|", "3@2 [3] [] []"},
		"the longer of two leads":        {"00|0", "00|", "2@2 [2] [] []"},
		"as long, but not known to be":   {"0|0", "0|", "-1@1 [] [] [1]"},
		"both lack a committed record":   {"0|", "0|", "-1@1 [] [] [1]"},
		"one that is down may have more": {"00|", "", "-1@1 [] [] [1]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newPartition(t)
			w.setISR(1)
			w.fence(3)
			w.now = w.now.Add(w.cfg.SessionTimeout)
			w.do(&Failures{Sender: w.as(1), Partitions: []metadata.PartitionID{w.id}})
			w.beat(1, LogReport{Partition: w.id, LeaderEpoch: 1, Condition: Missing, HighWatermark: 2})
			w.reports(2, tc.second)
			if tc.third != "" {
				w.reports(3, tc.third)
			}
			w.want(tc.want)
		})
	}
}

func TestUncleanElectionWaitsForNobodyAbsent(t *testing.T) {
	for setting, want := range map[string]string{"false": "-1@1 [] [1] []", "true": "3@2 [3] [] []"} {
		w := newPartition(t, "unclean.leader.election.enable="+setting)
		w.setISR(1)
		w.fence(1)
		w.holds(2, 0)
		w.holds(3, 0, 0)
		w.want(want)
	}
}

func TestRecoveryWaitsOutTheSessionsOfThoseThatDiedTogether(t *testing.T) {
	w := newPartition(t)
	w.fence(1, 2, 3)
	w.restart(3, crashed)
	w.holds(3)
	w.restart(1, crashed)
	w.holds(1, 0, 0)
	w.want("-1@3 [] [] [3]")
	w.now = w.now.Add(w.cfg.SessionTimeout)
	w.holds(3)
	w.want("1@4 [1] [] []")
}

func TestOnlyAWitnessIsAwaitedWhileItsLogIsUnavailable(t *testing.T) {
	for broken, want := range map[ids.Node]string{3: "1@2 [1] [] [2]", 2: "-1@1 [] [] [1 2]"} {
		w := newPartition(t, "min.insync.replicas=2")
		w.fence(3, 2, 1)
		for _, id := range (nodeList{1, 2, 3}) {
			w.restart(id, crashed)
		}
		for _, id := range without(nodeList{1, 2, 3}, broken) {
			w.holds(id, 0)
		}
		w.beat(broken, LogReport{Partition: w.id, LeaderEpoch: 1, Condition: Unavailable})
		w.want(want)
	}
}

func TestDiscardedReplicaIsNoWitness(t *testing.T) {
	w := newPartition(t, "min.insync.replicas=3")
	failed := []metadata.PartitionID{w.id}
	w.do(&Failures{Sender: w.as(3), Partitions: failed})
	w.want("1@1 [1 2] [] [3]")
	w.do(&Failures{Sender: w.as(3), Partitions: failed, Discarding: failed})
	w.want("1@2 [1 2] [] []")
}
