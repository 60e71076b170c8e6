package group_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

func TestAStreamsRebalanceGoesOnAcrossFailovers(t *testing.T) {
	runStreams(t, func(_ *testing.T, g *testGroup) {
		step := func(what, got, want string) {
			g.want(what, got, want)
			g.reloadStreams()
		}
		step("a joins", g.thread("a", 0), "2 [0 1]/[]")
		step("b stands by, and waits for the other task", g.thread("b", 0), "3 []/[0]")
		step("a is to demote a task", g.thread("a", 2), "2 [0]/[1]")
		step("a says nothing", g.thread("a", 2), "2 [0]/[1]")
		step("a still runs it", g.thread("a", 2, running([]int32{0, 1})), "2 [0]/[1]")
		step("b still waits", g.thread("b", 3, running(nil, 0)), "3")
		step("a has demoted it", g.thread("a", 2, running([]int32{0}, 1)), "3")
		step("b gets it", g.thread("b", 3), "3 [1]/[0]")
		g.want("the state", g.listed(), "streams Stable")
		g.want("a commits its task in an older epoch", g.commitAs(9, "a", 2, 0), "no error")
		g.want("a commits the other task", g.commitAs(9, "a", 2, 1), "STALE_MEMBER_EPOCH")
	}, oneStandby)
}

func TestTasksAreRepeatedUntilTheMemberHasThem(t *testing.T) {
	runStreams(t, func(_ *testing.T, g *testGroup) {
		g.thread("a", 0)
		g.want("b joins", g.thread("b", 0), "3 []/[]")
		g.want("b has nothing to be told", g.thread("b", 3), "3")
		g.thread("a", 2, running([]int32{0}))
		g.want("b gets a task", g.thread("b", 3), "3 [1]/[]")
		g.want("b has missed that answer", g.thread("b", 3), "3 [1]/[]")
		g.want("b has the task", g.thread("b", 3, running([]int32{1})), "3")
		g.want("b says nothing", g.thread("b", 3), "3")
	})
}

func TestStreamsMembersThatAreSilentOrDoNotRevokeAreRemoved(t *testing.T) {
	runStreams(t, func(_ *testing.T, g *testGroup) {
		g.thread("a", 0)
		g.thread("b", 0)
		g.want("a is to revoke", g.thread("a", 2), "2 [0]/[]")
		time.Sleep(20*time.Second - time.Millisecond)
		g.want("within a's rebalance timeout", g.thread("b", 3), "3")
		time.Sleep(2 * time.Millisecond)
		g.want("after it", g.thread("b", 3), "4 [0 1]/[]")
		time.Sleep(45*time.Second - time.Millisecond)
		g.want("within b's session", g.listed(), "streams Stable")
		time.Sleep(2 * time.Millisecond)
		g.want("after it", g.listed(), "streams Empty")
		time.Sleep(10 * time.Minute)
		g.want("without offsets, the group goes", g.listed(), "absent")
		g.reloadStreams()
		g.want("and nothing of it is stored", g.listed(), "absent")
	})
}

func TestStreamsAssignmentsWaitForTheDelayAndTheInterval(t *testing.T) {
	runStreams(t, func(_ *testing.T, g *testGroup) {
		g.want("a joins", g.thread("a", 0), "1 []/[] status 5")
		time.Sleep(3*time.Second - time.Millisecond)
		g.want("within the delay", g.thread("a", 1), "1 status 5")
		time.Sleep(2 * time.Millisecond)
		g.want("after it", g.thread("a", 1), "2 [0 1]/[]")
		g.want("b joins within the interval", g.thread("b", 0), "2 []/[] status 5")
		time.Sleep(time.Second)
		g.want("after it", g.thread("b", 2), "3")
	}, "group.streams.initial.rebalance.delay.ms=3000", "group.streams.assignment.interval.ms=1000")
}

func TestARefusedStreamsHeartbeatChangesNothing(t *testing.T) {
	runStreams(t, func(_ *testing.T, g *testGroup) {
		mend := g.broker.RefuseAppends(metadata.OffsetsTopic)
		g.want("while nothing can be appended", g.thread("a", 0), "COORDINATOR_NOT_AVAILABLE")
		mend()
		g.want("the group", g.listed(), "absent")
		g.want("a joins", g.thread("a", 0), "2 [0 1]/[]")
		g.want("another topology", g.thread("a", 0, func(b *streamsHeartbeat) { b.Topology.Epoch = 1 }), "INVALID_REQUEST")
		g.want("one member too many", g.thread("b", 0), "GROUP_MAX_SIZE_REACHED")
		g.want("a joins again", g.thread("a", 0), "2 [0 1]/[]")
	}, "group.streams.max.size=1")
}

func TestANewCoordinatorSendsTheEndpointsAgain(t *testing.T) {
	runStreams(t, func(t *testing.T, g *testGroup) {
		g.thread("a", 0)
		g.thread("b", 0, func(b *streamsHeartbeat) {
			b.UserEndpoint = &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: "h", Port: 80}
		})
		g.reloadStreams()
		answer, err := g.rawThread("a", 2) // a has the list of epoch 0, which lacks b.
		wantErr(t, "the heartbeat", err, nil)
		equal(t, "the number of endpoints", len(answer.Endpoints), 1)
	})
}

func TestReportedOffsetsSteerTasksAndAreBounded(t *testing.T) {
	reporting := func(subtopology string) func(*streamsHeartbeat) {
		return func(b *streamsHeartbeat) { b.TaskOffsets = []kmsg.TaskOffset{{SubtopologyID: subtopology, Offset: 7}} }
	}
	runStreams(t, func(t *testing.T, g *testGroup) {
		g.thread("a", 0)
		g.thread("b", 0, reporting("0"))
		time.Sleep(2 * time.Second)
		g.want("b has the state of task 0", g.thread("b", 1), "3 [0]/[]")

		large := reporting(strings.Repeat("x", 20<<20))
		kept := func() (counts []int) {
			for _, m := range g.describeStreams().Members {
				counts = append(counts, len(m.TaskOffsets))
			}
			return counts
		}
		g.thread("a", 1, large)
		g.want("a report without room", g.thread("b", 3, large, running([]int32{0})), "3")
		equal(t, "the offsets of each member", kept(), []int{1, 0})
		g.thread("a", -1)
		g.thread("b", 3, large)
		equal(t, "once the other member has left", kept(), []int{1})
	}, "group.streams.initial.rebalance.delay.ms=1000")
}

func TestADescriptionIsAskedForUntilTheCoordinatorHasIt(t *testing.T) {
	runStreams(t, func(t *testing.T, g *testGroup) {
		asked := func(epoch int32) bool {
			answer, err := g.rawThread("a", epoch)
			wantErr(t, "the heartbeat", err, nil)
			return answer.WantsDescription
		}
		send := func(g *testGroup, id string) error {
			return g.groups.UpdateTopologyDescription(t.Context(), &kmsg.StreamsGroupTopologyDescriptionUpdateRequest{
				Group: g.id, MemberID: "a",
				TopologyDescription: kmsg.TopologyDescription{Subtopologies: []kmsg.TopologyDescriptionSubtopology{{SubtopologyID: id}}},
			})
		}
		equal(t, "at the join, and straight after", []bool{asked(0), asked(2)}, []bool{true, false})
		time.Sleep(30 * time.Second)
		equal(t, "when none has come", asked(2), true)
		wantErr(t, "sending it", send(g, "0"), nil)
		time.Sleep(30 * time.Second)
		equal(t, "when it has come", asked(2), false)
		equal(t, "what is described", g.describeStreams().TopologyDescription().Subtopologies[0].SubtopologyID, "0")
		g.reloadStreams()
		equal(t, "by a new coordinator", asked(2), true)

		other, large := g.named("other"), strings.Repeat("x", 20<<20)
		other.thread("a", 0)
		wantErr(t, "a large description", send(other, large), nil)
		wantErr(t, "a second one", send(g, large), kerr.StreamsTopologyDescriptionUpdateFailed)
		other.thread("a", -1)
		wantErr(t, "deleting the other group", other.delete(), nil)
		wantErr(t, "the second one again", send(g, large), nil)
	}, "group.streams.topology.description.plugin.class="+config.InMemoryDescriptions)
}

// streamThread is a member that does as it is told, whenever an answer reaches it.
type streamThread struct {
	id              string
	epoch           int32
	active, standby []int32
}

func (m *streamThread) beat(g *testGroup, answerLost bool) {
	answer, err := g.rawThread(m.id, m.epoch, running(m.active, m.standby...))
	switch {
	case answerLost:
	case err != nil:
		*m = streamThread{id: m.id}
	default:
		m.epoch = answer.Epoch
		if answer.Tasks != nil {
			m.active, m.standby = partitionsOf(answer.Tasks.ActiveTasks), partitionsOf(answer.Tasks.StandbyTasks)
		}
	}
}

// countActive fails the test if a task runs twice, or if a process has two copies of one.
func countActive(t *testing.T, threads []*streamThread) int {
	t.Helper()
	var active, copies []string
	for _, m := range threads {
		for _, task := range slices.Concat(m.active, m.standby) {
			copies = append(copies, fmt.Sprint(m.id[:1], task))
		}
		for _, task := range m.active {
			active = append(active, fmt.Sprint(task))
		}
	}
	for _, list := range [][]string{active, copies} {
		if len(slices.Compact(slices.Sorted(slices.Values(list)))) < len(list) {
			t.Fatalf("one of these is held twice: %v", list)
		}
	}
	return len(active)
}

func TestNoTaskRunsTwiceWhateverIsLost(t *testing.T) {
	for seed := range uint64(10) {
		runStreams(t, func(t *testing.T, g *testGroup) {
			t.Logf("seed %d", seed)
			random := rand.New(rand.NewPCG(seed, 0))
			var threads []*streamThread
			for i := range 400 {
				switch n := random.IntN(40); {
				case len(threads) == 0 || n < 4 && len(threads) < 5:
					threads = append(threads, &streamThread{id: fmt.Sprintf("%c%d-%d", 'a'+random.IntN(3), random.IntN(10), i)})
				case n < 6 && len(threads) > 1:
					g.thread(threads[0].id, -1)
					threads = threads[1:]
				case n == 6 && i%4 == 0:
					g.reloadStreams()
				default:
					threads[random.IntN(len(threads))].beat(g, random.IntN(5) == 0)
				}
				countActive(t, threads)
			}
			for range 6 {
				for _, m := range threads {
					m.beat(g, false)
				}
			}
			equal(t, "the active tasks in the end", countActive(t, threads), 2)
			g.want("the state in the end", g.listed(), "streams Stable")
		}, oneStandby)
	}
}
