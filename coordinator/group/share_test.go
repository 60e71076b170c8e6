package group_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol/record"
)

func sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestASharePartitionIsAssignedOnlyOnceItsStateIsInitialized(t *testing.T) {
	runShareGroup(t, func(t *testing.T, g shareTest) {
		release := g.link.hold()
		g.want("a joins", g.beat("a", 0, "t"), "2 {}")
		g.want("during the call", g.beat("a", 2), "2")
		g.want("b joins", g.beat("b", 0, "t"), "3 {}")
		equal(t, "the calls under way", len(g.link.sent), 1)
		release()
		g.want("the state", g.stored(1), "-1")
		g.want("a", g.beat("a", 2), "4 {t[0]}")
		g.want("b", g.beat("b", 3), "4 {t[1]}")

		g.consumeTo(7)
		g.broker.CreateTopic("t", 3)
		g.want("the topic has grown", g.beat("b", 4), "5")
		g.want("its new partition is initialized", g.beat("a", 4), "6 {t[0 2]}")
		g.want("an old one is left alone", g.stored(0), "7")
		g.want("the new one is read from its first record", g.stored(2), "0")
	})
}

func TestARetryDoesNotTakeTheRestOfATopicForAddedPartitions(t *testing.T) {
	runShareGroup(t, func(t *testing.T, g shareTest) {
		fencing := share.Initialization{Partition: g.key(1).Partition, StateEpoch: 5, StartOffset: 9}
		wantErr(t, "making one partition fail", g.link.to.Initialize(t.Context(), g.id, fencing), nil)
		g.beat("a", 0, "t")
		sleep(time.Second)
		g.want("the start offsets", g.stored(0)+" "+g.stored(1), "-1 -1")
	})
}

func TestARepeatedInitializationDoesNotRewindAnAddedPartition(t *testing.T) {
	runShareGroup(t, func(t *testing.T, g shareTest) {
		_, err := g.groups.AlterShareOffsets(t.Context(), g.id, map[metadata.PartitionID]record.Offset{g.key(1).Partition: 3})
		wantErr(t, "giving the other partition an offset", err, nil)
		g.beat("a", 0, "t")
		g.consumeTo(7)
		g.link.sent[1]()
		g.want("the start offset", g.stored(0), "7")
	})
}

func TestAShareConsumerThatMissedAnAnswerIsToldAgain(t *testing.T) {
	runShareGroup(t, func(_ *testing.T, g shareTest) {
		g.beat("a", 0, "t")
		g.want("the lost answer", g.beat("a", 2), "3 {t[0 1]}")
		g.want("its repetition", g.beat("a", 2), "3 {t[0 1]}")
		g.want("the next", g.beat("a", 3), "3")
	})
}

func TestASilentShareConsumerIsRemovedButItsGroupNeverExpires(t *testing.T) {
	runShareGroup(t, func(_ *testing.T, g shareTest) {
		g.beat("a", 0, "t")
		g.want("the group is full", g.beat("b", 0, "t"), "GROUP_MAX_SIZE_REACHED")
		g.broker.Failover(metadata.OffsetsTopic)
		sleep(44 * time.Second)
		g.want("within the session", g.listed(), "share Stable")
		sleep(time.Second)
		g.want("after it", g.listed(), "share Empty")
		sleep(time.Hour)
		g.want("after the retention", g.listed()+" "+g.initialized(), "share Empty t[0 1]")
	}, "group.share.max.size=1", "offsets.retention.minutes=1")
}

func TestNoCallIsMadeBeforeItsRecordIsCommitted(t *testing.T) {
	runShareGroup(t, func(_ *testing.T, g shareTest) {
		g.want("the first offset", g.alter(3), "no error")
		release := g.broker.HoldCommits(metadata.OffsetsTopic)
		altered := inBackground(func() string { return g.alter(5) })
		g.want("while this broker may have been deposed", g.stored(0), "3")
		release()
		g.want("afterwards", altered()+" "+g.stored(0), "no error 5")
	})
}

func TestALateInitializationChangesNothing(t *testing.T) {
	for name, between := range map[string]func(shareTest){
		"a retry":    func(shareTest) { sleep(time.Second) },
		"a failover": func(g shareTest) { g.broker.Failover(metadata.OffsetsTopic) },
	} {
		t.Run(name, func(t *testing.T) {
			runShareGroup(t, func(_ *testing.T, g shareTest) {
				g.link.setCut(true)
				g.want("altering", g.alter(3), "COORDINATOR_NOT_AVAILABLE")
				g.link.setCut(false)
				between(g)
				g.want("what has been finished", g.initialized(), "t[0]")
				g.consumeTo(7)
				g.link.sent[0]()
				g.want("the start offset", g.stored(0), "7")
			})
		})
	}
}

func TestAFailoverWhileOffsetsAreAlteredKeepsTheOldOnes(t *testing.T) {
	runShareGroup(t, func(_ *testing.T, g shareTest) {
		g.alter(3)
		release := g.link.hold()
		altered := inBackground(func() string { return g.alter(5) })
		g.broker.Failover(metadata.OffsetsTopic)
		release()
		g.want("the request and the start offset", altered()+" "+g.stored(0), "NOT_COORDINATOR 3")
	})
}

func TestAnOffsetCanBeUnset(t *testing.T) {
	runShareGroup(t, func(_ *testing.T, g shareTest) {
		g.alter(3)
		g.want("the request and the start offset", g.alter(share.NoOffset)+" "+g.stored(0), "no error -1")
	})
}

func TestNobodyJoinsWhileOffsetsAreAltered(t *testing.T) {
	runShareGroup(t, func(_ *testing.T, g shareTest) {
		release := g.link.hold()
		first := inBackground(func() string { return g.alter(3) })
		second := inBackground(func() string { return g.alter(5) })
		g.want("meanwhile", g.beat("a", 0, "t"), "COORDINATOR_LOAD_IN_PROGRESS")
		release()
		g.want("the second request waits for the first", first()+" "+second()+" "+g.stored(0), "no error no error 5")
		g.want("afterwards", g.beat("a", 0, "t"), "2 {t[0]}")
		g.want("with a member", g.alter(0)+" "+g.deleteOffsets("t"), "NON_EMPTY_GROUP NON_EMPTY_GROUP")
	})
}

func TestAnUnfinishedDeletionEndsBeforeTheTopicIsUsedAgain(t *testing.T) {
	runShareGroup(t, func(_ *testing.T, g shareTest) {
		g.alter(3)
		g.link.setCut(true)
		g.want("deleting", g.deleteOffsets("t"), "COORDINATOR_NOT_AVAILABLE")
		g.want("altering", g.alter(4), "COORDINATOR_LOAD_IN_PROGRESS")
		g.want("a joins", g.beat("a", 0, "t"), "2 {}")
		g.link.setCut(false)
		g.broker.Failover(metadata.OffsetsTopic)
		g.want("the state", g.stored(0), "-1")
		g.want("a", g.beat("a", 2), "3 {t[0 1]}")
	})
}

func TestAShareGroupIsDeletedOnlyAfterItsState(t *testing.T) {
	runShareGroup(t, func(t *testing.T, g shareTest) {
		g.alter(3)
		g.link.setCut(true)
		wantErr(t, "without the share coordinator", g.delete(), kerr.CoordinatorNotAvailable)
		g.want("what is left", g.listed()+" "+g.stored(0), "share Empty 3")
		g.link.setCut(false)
		wantErr(t, "with it", g.delete(), nil)
		g.want("what is left", g.listed()+" "+g.stored(0), "absent none")
		calls := len(g.link.sent)
		sleep(time.Minute)
		equal(t, "the calls of a deleted group", len(g.link.sent), calls)
	})
}

func TestStateThatAnEarlierGroupLeftIsReplaced(t *testing.T) {
	runShareGroup(t, func(t *testing.T, g shareTest) {
		left := share.Initialization{Partition: g.key(0).Partition, StateEpoch: 500, StartOffset: 9}
		wantErr(t, "leaving the state", g.link.to.Initialize(t.Context(), g.id, left), nil)
		g.beat("a", 0, "t")
		sleep(time.Second)
		g.want("a", g.beat("a", 2), "501 {t[0 1]}")
		g.want("the start offset", g.stored(0), "-1")
	})
}

func TestAShareGroupForgetsADeletedTopic(t *testing.T) {
	runShareGroup(t, func(_ *testing.T, g shareTest) {
		g.beat("a", 0, "t")
		g.broker.Apply(&metadata.TopicRemoved{ID: g.topicID("t")})
		g.want("its partitions", g.initialized(), "")
		g.broker.CreateTopic("t", 1)
		g.want("a new topic of the name", g.beat("a", 2), "3")
		g.want("once it is initialized", g.beat("a", 3), "4 {t[0]}")
	})
}

// As with testdata/records.txt, the fixture changes only with a new format.
func TestStoredBytesOfShareGroupsDoNotChange(t *testing.T) {
	runShareGroup(t, func(t *testing.T, g shareTest) {
		g.beat("a", 0, "t")
		g.beat("a", 2)
		g.beat("a", -1)
		wantErr(t, "deleting the group", g.delete(), nil)
		var got strings.Builder
		for _, r := range g.log() {
			fmt.Fprintf(&got, "%x:%x\n", r.Key, r.Value)
		}
		want, err := os.ReadFile("testdata/share_records.txt")
		wantErr(t, "reading the fixture", err, nil)
		equal(t, "the keys and values", strings.Fields(got.String()), strings.Fields(string(want)))
	})
}
