package controller

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/config"
)

func setting(name, value string) []config.Alteration {
	return []config.Alteration{{Name: name, Value: &value}}
}

func TestPreferredLeaderMustBeActiveAndInSync(t *testing.T) {
	w := newPartition(t)
	w.fence(1)
	w.beat(1)
	w.wantErr(w.electPreferred(w.Partition(w.id)), kerr.PreferredLeaderNotAvailable)
	w.setISR(1, 2, 3)
	w.restart(1, cleanly)
	w.wantErr(w.electPreferred(w.Partition(w.id)), kerr.PreferredLeaderNotAvailable)
	w.beat(1)
	w.wantErr(w.electPreferred(w.Partition(w.id)), nil)
	w.want("1@2 [1 2 3] [] []")
}

func TestRebalanceWorksInBoundedSteps(t *testing.T) {
	w := newPartition(t)
	w.addPartitions(w.id.Topic, slices.Repeat(assignment{{1, 2}}, maxRebalanced))
	for p := range w.Partitions() {
		c := w.edit(p)
		c.Leader = 2
		w.commit(c)
	}
	if done := w.rebalance(); done || w.Load(1).Leads != maxRebalanced {
		t.Fatalf("after one step broker 1 leads %d partitions, and done is %v", w.Load(1).Leads, done)
	}
	if done := w.rebalance(); !done || w.Load(2).Leads != 0 {
		t.Fatalf("after two steps broker 2 leads %d partitions, and done is %v", w.Load(2).Leads, done)
	}
}

func TestOperatorsElectionWaitsForNobody(t *testing.T) {
	w := newPartition(t)
	w.setISR(1)
	w.fence(1)
	w.wantErr(w.forceElection(w.Partition(w.id)), kerr.EligibleLeadersNotAvailable)
	w.holds(3, 0)
	w.want("-1@1 [] [1] []")
	w.wantErr(w.forceElection(w.Partition(w.id)), nil) // broker 2 is live and has not reported
	w.want("3@2 [3] [] []")
}

func TestOnlyAnAlteredMinimumWithdrawsEligibility(t *testing.T) {
	w := newPartition(t)
	w.wantErr(w.alterBrokers(-1, setting("min.insync.replicas", "3")), nil)
	w.fence(2, 3)
	w.wantErr(w.alterTopic("t", setting("retention.ms", "5")), nil)
	w.want("1@0 [1] [2 3] []")
	w.wantErr(w.alterBrokers(-1, setting("min.insync.replicas", "2")), nil)
	w.want("1@0 [1] [] [2 3]")
	w.wantErr(w.alterTopic("t", setting("min.insync.replicas", "1")), nil)
	w.want("1@0 [1] [] []")
}

func TestAllowingUncleanElectionsHoldsOne(t *testing.T) {
	w := newPartition(t)
	w.setISR(1)
	w.fence(1)
	w.holds(2, 0)
	w.holds(3, 0, 0)
	w.wantErr(w.alterTopic("t", setting("unclean.leader.election.enable", "true")), nil)
	w.want("3@2 [3] [] []")
}

func TestUnregisteredBrokerIsNotWaitedFor(t *testing.T) {
	w := newPartition(t)
	w.wantErr(w.alterBrokers(1, setting("log.retention.ms", "5")), nil)
	w.setISR(1)
	gone, last := *w.Broker(1), w.as(1)
	w.wantErr(w.unregister(1), nil)
	w.want("-1@1 [] [] []")
	if w.Overrides(1) != nil || w.sessions[1] != nil {
		t.Errorf("broker 1 still has the settings %v and the session %v", w.Overrides(1), w.sessions[1])
	}
	_, err := (&Heartbeat{Sender: last}).decide(w.decision)
	w.wantErr(err, kerr.BrokerIDNotRegistered)
	w.wantErr(w.unregister(1), kerr.BrokerIDNotRegistered)

	w.holds(2, 0)
	w.holds(3, 0, 0)
	w.want("3@2 [3] [] []")
	w.do(&Registration{Broker: gone, CleanEpoch: gone.Epoch})
	w.beat(1)
	w.want("3@2 [3] [] []")
	w.wantReplicas("[1 2 3] +[] -[]")
}
