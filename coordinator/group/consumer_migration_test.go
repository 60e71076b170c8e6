package group_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator/group"
)

func TestAGroupUpgradesAndDowngradesWithAClassicMemberInIt(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		old := g.classicOwner()
		wantErr(t, "describing a classic group", g.describeConsumers().Err, kerr.GroupIDNotFound)
		g.want("a heartbeat to a classic group", g.beat("a", 1), "GROUP_ID_NOT_FOUND")
		g.want("a joins", g.beat("a", 0), "2 {}")
		g.reload()
		g.want("the classic member is called", old.heartbeat(), "REBALANCE_IN_PROGRESS")
		g.want("it commits", g.commitAs(8, old.memberID, 1, 0), "no error")
		g.want("it joins with both", old.join(0, 1), "1")
		g.want("it is to keep one", old.sync(nil), "[{t [0]}]")
		g.want("a waits", g.beat("a", 2), "2")
		g.want("it joins with one", old.join(0), "2")
		g.want("it keeps that", old.sync(nil), "[{t [0]}]")
		g.want("it is at rest", old.heartbeat(), "no error")
		g.want("a takes over", g.beat("a", 2), "2 {t[1]}")
		g.want("upgraded", g.listed(), "consumer Stable")

		other := &classicConsumer{testGroup: g}
		g.want("another assignor", other.joinWith("consumer", "range", make([]byte, 10)), "INCONSISTENT_GROUP_PROTOCOL")
		g.want("a malformed subscription", other.joinWith("consumer", "cooperative-sticky", []byte{0}), "INCONSISTENT_GROUP_PROTOCOL")
		g.want("a's id in the classic protocol", (&classicConsumer{testGroup: g, memberID: "a", generation: 2}).heartbeat(), "UNKNOWN_MEMBER_ID")

		g.beat("a", -1)
		g.reload()
		g.want("downgraded", g.listed(), "classic PreparingRebalance")
		g.want("the classic member is called again", old.heartbeat(), "REBALANCE_IN_PROGRESS")
		g.want("it joins a classic generation", old.join(0), "3")
		g.want("it assigns", old.sync(nil, 0, 1), "[{t [0 1]}]")
		g.want("the offset", g.fetchAs(nil, -1), "7")
	})
}

func TestAnUpgradeBetweenCooperativeRoundsWaitsForTheRevocation(t *testing.T) {
	runGroup(t, func(_ *testing.T, g *testGroup) {
		old := g.classicOwner()
		old.join(0, 1)
		old.sync(nil, 0)
		g.want("a joins while partition 1 is being revoked", g.beat("a", 0), "3 {}")
		g.want("the classic member is called", old.heartbeat(), "REBALANCE_IN_PROGRESS")
		time.Sleep(11 * time.Second)
		g.want("it has not come in time", old.heartbeat(), "UNKNOWN_MEMBER_ID")
		g.want("a gets all", g.beat("a", 3), "4 {t[0 1]}")
	})
}

func TestAStaticMemberChangesProtocolInItsPlace(t *testing.T) {
	runGroup(t, func(_ *testing.T, g *testGroup) {
		old := &classicConsumer{testGroup: g, instanceID: "i"}
		old.join()
		old.sync(nil, 0, 1)
		g.want("it returns with the new protocol", g.beat("a", 0, asInstance("i")), "1 {t[0 1]}")
		g.want("its former self", old.heartbeat(), "FENCED_INSTANCE_ID")
		old.memberID = ""
		g.want("it returns with the classic protocol", old.join(), "1")
		g.want("its partitions", old.sync(nil), "[{t [0 1]}]")
		g.want("the group", g.listed(), "classic PreparingRebalance")
	})
}

func TestAnUpgradeAssignsWhatTheClassicLeaderLeftOut(t *testing.T) {
	runGroup(t, func(_ *testing.T, g *testGroup) {
		old := &classicConsumer{testGroup: g, instanceID: "i"}
		old.join()
		old.sync(nil, 0)
		g.want("it returns with the new protocol", g.beat("a", 0, asInstance("i")), "2 {t[0 1]}")
	})
}

func TestMigrationPolicies(t *testing.T) {
	for policy, want := range map[string][2]string{
		"upgrade":   {"2 {}", "consumer Assigning"},
		"downgrade": {"GROUP_ID_NOT_FOUND", "classic Stable"},
		"DISABLED":  {"GROUP_ID_NOT_FOUND", "classic Stable"},
	} {
		runGroup(t, func(t *testing.T, g *testGroup) {
			g.classicOwner()
			g.want(policy+": joining", g.beat("a", 0), want[0])
			g.beat("a", -1)
			g.want(policy+": after leaving", g.listed(), want[1])

			time.Sleep(time.Minute)
			g.commitAs(9, "", -1, 0)
			_, err := g.rawBeat(group.Client{}, "b", 0)
			wantErr(t, policy+": joining the empty group", err, nil)
			g.beat("b", -1)
			g.classicOwner()
			g.reload()
			g.want(policy+": converted twice", g.listed()+" "+g.fetchAs(nil, -1), "classic Stable 7")
		}, "group.consumer.migration.policy="+policy)
	}
}

func TestOnlyPlainConsumersAreUpgraded(t *testing.T) {
	for protocolType, userData := range map[string][]byte{"connect": nil, "consumer": []byte("tasks")} {
		runGroup(t, func(_ *testing.T, g *testGroup) {
			old := &classicConsumer{testGroup: g}
			old.joinWith(protocolType, "own", make([]byte, 10))
			old.sync(userData)
			g.want(protocolType, g.beat("a", 0), "GROUP_ID_NOT_FOUND")
			g.want(protocolType+" goes on", old.heartbeat(), "no error")
		})
	}
}
