package inspect_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/sim"
)

// fillPartitions writes 100 records to each of the first partitions of topic t.
func fillPartitions(s *sim.Server, partitions int) {
	s.T.Helper()
	for p := range partitions {
		s.Want(fmt.Sprintf(`POST topics/t/records {"value":"a","count":100,"partition":%d}`, p), http.StatusCreated, "")
	}
}

// commitOffset commits for group g in topic t, as a consumer does that assigns itself its partitions.
func commitOffset(s *sim.Server, partition int32, offset int64) {
	s.T.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset("t", partition, offset, -1)
	must.NoError(s.T, s.Admin.CommitAllOffsets(s.T.Context(), "g", offsets))
}

// awaitBacklog waits until the list of groups and group g itself both show some figures.
func awaitBacklog(s *sim.Server, figures string) {
	s.T.Helper()
	s.Await("groups", figures)
	s.Await("group?name=g", figures)
}

func TestLagCountsPartitionsWithoutACommitAndAResetMovesThem(t *testing.T) {
	for name, options := range map[string][]kgo.Opt{
		"classic":             {kgo.ConsumeTopics("t")},
		"consumer":            {kgo.ServerSideBalancer(), kgo.ConsumeTopics("t")},
		"consumer by pattern": {kgo.ServerSideBalancer(), kgo.ConsumeRegex(), kgo.ConsumeTopics("^t$")},
	} {
		t.Run(name, func(t *testing.T) {
			layout := sim.ServerLayout{Brokers: 3, Topics: []string{"t:3:3", "unread:1:3"}}
			sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
				fillPartitions(s, 3)
				member := s.Client(append(options, kgo.ConsumerGroup("g"), kgo.DisableAutoCommit())...)
				first := member.PollRecords(t.Context(), 5).Records()
				awaitBacklog(s, `"topic_count":1,"lag":300,"lag_partial":false,"uncommitted_count":3,"out_of_range_count":0`)

				must.NoError(t, member.CommitRecords(t.Context(), first...))
				const afterOneCommit = `"topic_count":1,"lag":295,"lag_partial":false,"uncommitted_count":2,`
				awaitBacklog(s, afterOneCommit)
				member.Close()
				awaitBacklog(s, `"member_count":0,`+afterOneCommit)
				s.Await("group?name=g", `"total":3`, `"committed":null,"log_start":0,"high_watermark":100,"lag":100,"member":""`)

				s.Want(`POST group/reset {"name":"g","to":"earliest"}`, http.StatusOK, `{"partitions":3,"lag":300}`)
				awaitBacklog(s, `"lag":300,"lag_partial":false,"uncommitted_count":0,`)
				s.Want(`POST group/reset {"name":"g","to":"latest","topic":"t","partitions":[2,0,2]}`, http.StatusOK, `"partitions":2,`)
				awaitBacklog(s, `"lag":100,`)
			})
		})
	}
}

func TestASubscriptionCountsBeforeAnythingIsAssigned(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(t *testing.T, s *sim.Server) {
		fillPartitions(s, 1)
		subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"t", "missing"}}
		join := kmsg.NewPtrJoinGroupRequest()
		join.Group = "g"
		join.InstanceID = new("never syncs")
		join.SessionTimeoutMillis = 120_000
		join.RebalanceTimeoutMillis = 120_000
		join.ProtocolType = "consumer"
		join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}}
		_, err := join.RequestWith(t.Context(), s.Client())
		must.NoError(t, err)
		awaitBacklog(s, `"member_count":1,"topic_count":1,"lag":100,`)
	})
}

// readAndLeave has a member of group g read from some topics, and leave without a commit.
func readAndLeave(s *sim.Server, options ...kgo.Opt) {
	s.T.Helper()
	member := s.Client(append(options, kgo.ConsumerGroup("g"), kgo.DisableAutoCommit())...)
	must.NoError(s.T, member.PollFetches(s.T.Context()).Err())
	member.Close()
}

func TestAGroupThatLeftWithoutACommitKeepsItsTopics(t *testing.T) {
	for name, options := range map[string][]kgo.Opt{
		"classic":             {kgo.ConsumeTopics("t")},
		"consumer":            {kgo.ServerSideBalancer(), kgo.ConsumeTopics("t")},
		"consumer by pattern": {kgo.ServerSideBalancer(), kgo.ConsumeRegex(), kgo.ConsumeTopics("^t$")},
	} {
		t.Run(name, func(t *testing.T) {
			layout := sim.ServerLayout{Brokers: 3, Topics: []string{"t:3:3", "unread:1:3"}}
			sim.RunServer(t, layout, func(_ *testing.T, s *sim.Server) {
				fillPartitions(s, 3)
				readAndLeave(s, options...)
				awaitBacklog(s, `"member_count":0,"topic_count":1,"lag":300,"lag_partial":false,"uncommitted_count":3,`)
				s.Want(`POST group/reset {"name":"g","to":"earliest"}`, http.StatusOK, `{"partitions":3,"lag":300}`)
			})
		})
	}
}

func TestAnEmptyGroupWithoutTopicsHasNoKnownLag(t *testing.T) {
	for name, forget := range map[string]func(*sim.Server){
		"its offsets are deleted": func(s *sim.Server) {
			_, err := s.Admin.DeleteOffsets(s.T.Context(), "g", kadm.TopicsSet{"t": {0: {}}})
			must.NoError(s.T, err)
		},
		"its topic is made again": func(s *sim.Server) {
			s.Want("DELETE topics/t", http.StatusNoContent, "")
			s.Want(`POST topics {"name":"t","partitions":1}`, http.StatusCreated, "")
		},
		"its coordinator is restarted": func(s *sim.Server) {
			must.NoError(s.T, s.Fleet.Restart(s.T.Context(), s.Partition("__consumer_offsets", 0).Leader))
		},
	} {
		t.Run(name, func(t *testing.T) {
			sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(_ *testing.T, s *sim.Server) {
				fillPartitions(s, 1)
				readAndLeave(s, kgo.ConsumeTopics("t"))
				awaitBacklog(s, `"member_count":0,"topic_count":1,"lag":100,`)
				forget(s)
				awaitBacklog(s, `"member_count":0,"topic_count":0,"lag":null,`)
				s.Want(`POST group/reset {"name":"g","to":"earliest"}`, http.StatusConflict, "name a topic")
				s.Want(`POST group/reset {"name":"g","to":"latest","topic":"t"}`, http.StatusOK, `{"partitions":1,"lag":0}`)
			})
		})
	}
}

func TestFormerTopicsDoNotCountOnceAMemberReadsOthers(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3", "other:1:3"}}, func(t *testing.T, s *sim.Server) {
		fillPartitions(s, 1)
		readAndLeave(s, kgo.ConsumeTopics("t"))
		s.Want(`POST topics/other/records {"value":"a"}`, http.StatusCreated, "")
		member := s.Client(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("other"), kgo.DisableAutoCommit())
		awaitBacklog(s, `"member_count":1,"topic_count":1,"lag":1,`)
		must.NoError(t, member.PollFetches(t.Context()).Err())
		member.Close()
		awaitBacklog(s, `"member_count":0,"topic_count":1,"lag":1,`)
	})
}

func TestAnOffsetOutOfRangeIsMarkedAndCountsWhatTheLogHolds(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(t *testing.T, s *sim.Server) {
		fillPartitions(s, 1)
		commitOffset(s, 0, 10)
		var start kadm.Offsets
		start.AddOffset("t", 0, 90, -1)
		deleted, err := s.Admin.DeleteRecords(t.Context(), start)
		must.NoError(t, err)
		must.NoError(t, deleted.Error())
		const lost = `"lag":10,"lag_partial":false,"uncommitted_count":0,"out_of_range_count":1`
		awaitBacklog(s, lost)
		s.Await("group?name=g", `"out_of_range":true,"committed":10,"log_start":90,"high_watermark":100,"lag":10,`)

		commitOffset(s, 0, 100)
		awaitBacklog(s, `"lag":0,"lag_partial":false,"uncommitted_count":0,"out_of_range_count":0`)
		commitOffset(s, 0, 101)
		awaitBacklog(s, lost)
	})
}

func TestLagWhileBrokersDoNotAnswer(t *testing.T) {
	for name, silence := range map[string]fault.Kind{"killed": fault.Kill, "paused": fault.Pause} {
		t.Run(name, func(t *testing.T) {
			sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:3:1"}}, func(_ *testing.T, s *sim.Server) {
				fillPartitions(s, 3)
				commitOffset(s, 0, 0)
				coordinator := s.Partition("__consumer_offsets", 0).Leader
				var others []ids.Node
				for p := range int32(3) {
					if leader := s.Partition("t", p).Leader; leader != coordinator {
						others = append(others, leader)
					}
				}
				s.InjectInto(others[0], silence)
				awaitBacklog(s, `"topic_count":1,"lag":200,"lag_partial":true,"uncommitted_count":2,`)
				s.Await("group?name=g", `"out_of_range":null,`, `"log_start":null,"high_watermark":null,"lag":null,`)

				s.InjectInto(others[1], silence)
				s.InjectInto(coordinator, silence)
				s.Want("GET groups", http.StatusOK, `"incomplete":true,"groups":[]`)
				s.Want("GET group?name=g", http.StatusServiceUnavailable, "coordinator")
			})
		})
	}
}

func TestLagIsUnknownWhileNoLeaderAnswers(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:1"}}, func(_ *testing.T, s *sim.Server) {
		fillPartitions(s, 1)
		commitOffset(s, 0, 1)
		s.InjectInto(s.Partition("t", 0).Leader, fault.Stop)
		awaitBacklog(s, `"topic_count":1,"lag":null,"lag_partial":true,"uncommitted_count":0,"out_of_range_count":null`)
		s.Want(`POST group/reset {"name":"g","to":"earliest"}`, http.StatusServiceUnavailable, "no offset was moved")
	})
}

func TestNoGroupsIsNotClaimedWithoutAController(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3}, func(t *testing.T, s *sim.Server) {
		s.Await("groups", `"incomplete":false`)
		s.Want("GET group?name=g", http.StatusNotFound, "there is no group")
		for _, node := range s.Fleet.Local() {
			s.InjectInto(node, fault.Kill)
		}
		if list := sim.Get[inspect.GroupList](s.API, "groups"); !list.Incomplete {
			t.Errorf("with every node down, the list is %+v", list)
		}
		s.Want("GET group?name=g", http.StatusServiceUnavailable, "no telling")
	})
}
