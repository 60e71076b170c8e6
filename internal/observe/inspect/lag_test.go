package inspect_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/sim"
)

// fillPartitions writes 100 records to each of the first partitions of topic t.
func (r *rig) fillPartitions(partitions int) {
	r.t.Helper()
	for p := range partitions {
		r.Want(fmt.Sprintf(`POST topics/t/records {"value":"a","count":100,"partition":%d}`, p), http.StatusCreated, "")
	}
}

// commitOffset commits for group g in topic t, as a consumer does that assigns itself its partitions.
func (r *rig) commitOffset(partition int32, offset int64) {
	r.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset("t", partition, offset, -1)
	must.NoError(r.t, kadm.NewClient(r.client()).CommitAllOffsets(r.t.Context(), "g", offsets))
}

// awaitBacklog waits until the list of groups and group g itself both show some figures.
func (r *rig) awaitBacklog(figures string) {
	r.t.Helper()
	r.Await("groups", figures)
	r.Await("group?name=g", figures)
}

func TestLagCountsPartitionsWithoutACommitAndAResetMovesThem(t *testing.T) {
	for name, options := range map[string][]kgo.Opt{
		"classic":             {kgo.ConsumeTopics("t")},
		"consumer":            {kgo.ServerSideBalancer(), kgo.ConsumeTopics("t")},
		"consumer by pattern": {kgo.ServerSideBalancer(), kgo.ConsumeRegex(), kgo.ConsumeTopics("^t$")},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.fillPartitions(3)
				member := r.client(append(options, kgo.ConsumerGroup("g"), kgo.DisableAutoCommit())...)
				first := member.PollRecords(r.t.Context(), 5).Records()
				r.awaitBacklog(`"topic_count":1,"lag":300,"lag_partial":false,"uncommitted_count":3,"out_of_range_count":0`)

				must.NoError(r.t, member.CommitRecords(r.t.Context(), first...))
				const afterOneCommit = `"topic_count":1,"lag":295,"lag_partial":false,"uncommitted_count":2,`
				r.awaitBacklog(afterOneCommit)
				member.Close()
				r.awaitBacklog(`"member_count":0,` + afterOneCommit)
				r.Await("group?name=g", `"total":3`, `"committed":null,"log_start":0,"high_watermark":100,"lag":100,"member":""`)

				r.Want(`POST group/reset {"name":"g","to":"earliest"}`, http.StatusOK, `{"partitions":3,"lag":300}`)
				r.awaitBacklog(`"lag":300,"lag_partial":false,"uncommitted_count":0,`)
				r.Want(`POST group/reset {"name":"g","to":"latest","topic":"t","partitions":[2,0,2]}`, http.StatusOK, `"partitions":2,`)
				r.awaitBacklog(`"lag":100,`)
			}, kserve.Topic("t", 3, 3), kserve.Topic("unread", 1, 3))
		})
	}
}

func TestASubscriptionCountsBeforeAnythingIsAssigned(t *testing.T) {
	run(t, func(r *rig) {
		r.fillPartitions(1)
		subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"t", "missing"}}
		join := kmsg.NewPtrJoinGroupRequest()
		join.Group = "g"
		join.InstanceID = new("never syncs")
		join.SessionTimeoutMillis = 120_000
		join.RebalanceTimeoutMillis = 120_000
		join.ProtocolType = "consumer"
		join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}}
		_, err := join.RequestWith(r.t.Context(), r.client())
		must.NoError(r.t, err)
		r.awaitBacklog(`"member_count":1,"topic_count":1,"lag":100,`)
	}, kserve.Topic("t", 1, 3))
}

// readAndLeave has a member of group g read from some topics, and leave without a commit.
func (r *rig) readAndLeave(options ...kgo.Opt) {
	r.t.Helper()
	member := r.client(append(options, kgo.ConsumerGroup("g"), kgo.DisableAutoCommit())...)
	must.NoError(r.t, member.PollFetches(r.t.Context()).Err())
	member.Close()
}

func TestAGroupThatLeftWithoutACommitKeepsItsTopics(t *testing.T) {
	for name, options := range map[string][]kgo.Opt{
		"classic":             {kgo.ConsumeTopics("t")},
		"consumer":            {kgo.ServerSideBalancer(), kgo.ConsumeTopics("t")},
		"consumer by pattern": {kgo.ServerSideBalancer(), kgo.ConsumeRegex(), kgo.ConsumeTopics("^t$")},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.fillPartitions(3)
				r.readAndLeave(options...)
				r.awaitBacklog(`"member_count":0,"topic_count":1,"lag":300,"lag_partial":false,"uncommitted_count":3,`)
				r.Want(`POST group/reset {"name":"g","to":"earliest"}`, http.StatusOK, `{"partitions":3,"lag":300}`)
			}, kserve.Topic("t", 3, 3), kserve.Topic("unread", 1, 3))
		})
	}
}

func TestAnEmptyGroupWithoutTopicsHasNoKnownLag(t *testing.T) {
	for name, forget := range map[string]func(*rig){
		"its offsets are deleted": func(r *rig) {
			_, err := kadm.NewClient(r.client()).DeleteOffsets(r.t.Context(), "g", kadm.TopicsSet{"t": {0: {}}})
			must.NoError(r.t, err)
		},
		"its topic is made again": func(r *rig) {
			r.Want("DELETE topics/t", http.StatusNoContent, "")
			r.Want(`POST topics {"name":"t","partitions":1}`, http.StatusCreated, "")
		},
		"its coordinator is restarted": func(r *rig) { must.NoError(r.t, r.leaderOfPartition("__consumer_offsets", 0).Restart()) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.fillPartitions(1)
				r.readAndLeave(kgo.ConsumeTopics("t"))
				r.awaitBacklog(`"member_count":0,"topic_count":1,"lag":100,`)
				forget(r)
				r.awaitBacklog(`"member_count":0,"topic_count":0,"lag":null,`)
				r.Want(`POST group/reset {"name":"g","to":"earliest"}`, http.StatusConflict, "name a topic")
				r.Want(`POST group/reset {"name":"g","to":"latest","topic":"t"}`, http.StatusOK, `{"partitions":1,"lag":0}`)
			}, kserve.Topic("t", 1, 3))
		})
	}
}

func TestFormerTopicsDoNotCountOnceAMemberReadsOthers(t *testing.T) {
	run(t, func(r *rig) {
		r.fillPartitions(1)
		r.readAndLeave(kgo.ConsumeTopics("t"))
		r.Want(`POST topics/other/records {"value":"a"}`, http.StatusCreated, "")
		member := r.client(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("other"), kgo.DisableAutoCommit())
		r.awaitBacklog(`"member_count":1,"topic_count":1,"lag":1,`)
		must.NoError(r.t, member.PollFetches(r.t.Context()).Err())
		member.Close()
		r.awaitBacklog(`"member_count":0,"topic_count":1,"lag":1,`)
	}, kserve.Topic("t", 1, 3), kserve.Topic("other", 1, 3))
}

func TestAnOffsetOutOfRangeIsMarkedAndCountsWhatTheLogHolds(t *testing.T) {
	run(t, func(r *rig) {
		r.fillPartitions(1)
		r.commitOffset(0, 10)
		var start kadm.Offsets
		start.AddOffset("t", 0, 90, -1)
		deleted, err := kadm.NewClient(r.client()).DeleteRecords(r.t.Context(), start)
		must.NoError(r.t, err)
		must.NoError(r.t, deleted.Error())
		const lost = `"lag":10,"lag_partial":false,"uncommitted_count":0,"out_of_range_count":1`
		r.awaitBacklog(lost)
		r.Await("group?name=g", `"out_of_range":true,"committed":10,"log_start":90,"high_watermark":100,"lag":10,`)

		r.commitOffset(0, 100)
		r.awaitBacklog(`"lag":0,"lag_partial":false,"uncommitted_count":0,"out_of_range_count":0`)
		r.commitOffset(0, 101)
		r.awaitBacklog(lost)
	}, kserve.Topic("t", 1, 3))
}

// leaderOfPartition returns the broker that leads a partition.
func (r *rig) leaderOfPartition(topic string, partition int32) *kserve.Broker {
	r.t.Helper()
	leader, err := r.Leader(topic, partition)
	must.NoError(r.t, err)
	return leader
}

func TestLagWhileBrokersDoNotAnswer(t *testing.T) {
	for name, silence := range map[string]func(*kserve.Broker) error{"killed": (*kserve.Broker).Kill, "paused": (*kserve.Broker).Pause} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.fillPartitions(3)
				r.commitOffset(0, 0)
				coordinator := r.leaderOfPartition("__consumer_offsets", 0)
				var others []*kserve.Broker
				for p := range int32(3) {
					if leader := r.leaderOfPartition("t", p); leader.ID() != coordinator.ID() {
						others = append(others, leader)
					}
				}
				must.NoError(r.t, silence(others[0]))
				r.awaitBacklog(`"topic_count":1,"lag":200,"lag_partial":true,"uncommitted_count":2,`)
				r.Await("group?name=g", `"out_of_range":null,`, `"log_start":null,"high_watermark":null,"lag":null,`)

				must.NoError(r.t, silence(others[1]))
				must.NoError(r.t, silence(coordinator))
				r.Want("GET groups", http.StatusOK, `"incomplete":true,"groups":[]`)
				r.Want("GET group?name=g", http.StatusServiceUnavailable, "coordinator")
			}, kserve.Topic("t", 3, 1))
		})
	}
}

func TestLagIsUnknownWhileNoLeaderAnswers(t *testing.T) {
	run(t, func(r *rig) {
		r.fillPartitions(1)
		r.commitOffset(0, 1)
		must.NoError(r.t, r.leaderOfPartition("t", 0).Stop())
		r.awaitBacklog(`"topic_count":1,"lag":null,"lag_partial":true,"uncommitted_count":0,"out_of_range_count":null`)
		r.Want(`POST group/reset {"name":"g","to":"earliest"}`, http.StatusServiceUnavailable, "no offset was moved")
	}, kserve.Topic("t", 1, 1))
}

func TestNoGroupsIsNotClaimedWithoutAController(t *testing.T) {
	run(t, func(r *rig) {
		r.Await("groups", `"incomplete":false`)
		r.Want("GET group?name=g", http.StatusNotFound, "there is no group")
		for _, node := range slices.Concat(r.Brokers(), r.Controllers()) {
			must.NoError(r.t, node.Kill())
		}
		if list := sim.Get[inspect.GroupList](r.API, "groups"); !list.Incomplete {
			r.t.Errorf("with every node down, the list is %+v", list)
		}
		r.Want("GET group?name=g", http.StatusServiceUnavailable, "no telling")
	})
}
