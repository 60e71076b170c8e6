package inspect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/sim"
)

func firstPartition(s *sim.Server) inspect.Partition {
	s.T.Helper()
	return sim.Get[inspect.PartitionList](s.API, "topics/t/partitions").Partitions[0]
}

func injectInto[ID ~int | ~int32](s *sim.Server, kind string, broker ID) {
	s.T.Helper()
	s.Want(fmt.Sprintf(`POST faults {"kind":%q,"broker":%d}`, kind, broker), 201, "")
}

func TestATopicsSpanOfOffsetsIncludesMarkersAndAbortedRecords(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(t *testing.T, s *sim.Server) {
		client := s.Client(kgo.TransactionalID("till"))
		for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
			must.NoError(t, client.BeginTransaction())
			must.NoError(t, client.ProduceSync(t.Context(), kgo.StringRecord("a")).FirstErr())
			must.NoError(t, client.EndTransaction(t.Context(), end))
		}
		s.Await("topics/t", `"offset_span":4,"offset_span_partial":false`, `"size_partial":false`)
	})
}

func TestATopicsFiguresSayWhatSilentBrokersLeaveOut(t *testing.T) {
	for _, kind := range []string{"kill", "pause"} {
		t.Run(kind, func(t *testing.T) {
			sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:3:1"}}, func(t *testing.T, s *sim.Server) {
				for p := range 3 {
					s.Want(fmt.Sprintf(`POST topics/t/records {"partition":%d,"value":"a","count":10}`, p), 201, "")
				}
				whole := sim.Get[inspect.Topic](s.API, "topics/t")
				s.Want("GET topics?unhealthy=true", 200, `"total":0,"topics":[]`)

				injectInto(s, kind, 1)
				s.Want("GET topics/t", 200, `"offset_span":20,"offset_span_partial":true`)
				s.Want("GET topics/t", 200, fmt.Sprintf(`"size_bytes":%d,"size_partial":true`, *whole.Size/3*2))
				s.Want("GET topics?unhealthy=true", 200, `"total":1`)

				injectInto(s, kind, 2)
				injectInto(s, kind, 3)
				s.Want("GET topics", 200, `"offset_span":null,"offset_span_partial":true,"records":null,"size_bytes":null`)
				none := sim.Get[inspect.Topic](s.API, "topics/t")
				sim.Equal(t, "partitions that are offline or whose leader is silent", none.Offline+none.SilentLeaders, "3")
				s.Want("GET topics/t/partitions", 200, `"log_start":null,"high_watermark":null,"last_stable":null,"log_end":null`)
				s.Want("GET topics/t/partitions", 200, `"trouble":"no-answer","log_start":null,"log_end":null,"lag":null,"size_bytes":null`)
				s.Want("GET topics/t/configs", 503, "no broker answers")
			})
		})
	}
}

func TestALeaderThatIsCutOffIsNotCountedBesideItsSuccessor(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(_ *testing.T, s *sim.Server) {
		s.Want(`POST topics/t/records {"value":"a","count":10}`, 201, "")
		old := firstPartition(s).Leader
		injectInto(s, "cut", old)
		s.Await("topics/t/partitions", `"leader_epoch":1`)
		s.Await("topics/t", `"offset_span":10,"offset_span_partial":false`)
	})
}

func TestAPartitionSaysForWhomItsWatermarkWaits(t *testing.T) {
	troubles := map[string]inspect.Trouble{"hold": "held", "cut": "cut-off", "pause": "no-answer", "fill-disk": "disk-full"}
	for kind, trouble := range troubles {
		t.Run(kind, func(t *testing.T) {
			layout := sim.ServerLayout{
				Brokers: 3, Topics: []string{"t:1:3"},
				Settings: []string{"min.insync.replicas=3", "replica.lag.time.max.ms=600000"},
			}
			sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
				s.Want(`POST topics/t/records {"value":"a","count":3}`, 201, "")
				follower := firstPartition(s).Replicas[2].Broker
				injectInto(s, kind, follower)
				s.Want(`POST topics/t/records {"value":"a","count":4,"acks":1}`, 201, "")
				time.Sleep(2 * time.Second)

				p := firstPartition(s)
				if p.Wait == nil || p.Wait.Ms < 2000 {
					t.Fatalf("the wait is %+v, want one of 2 s or more", p.Wait)
				}
				sim.Equal(t, "who is awaited", p.Wait.Brokers, fmt.Sprintf("[%d]", follower))
				sim.Equal(t, "the cause", p.Replicas[2].Trouble, string(trouble))
				sim.Equal(t, "its lag", *p.Replicas[2].Lag, "4")
				s.Want("GET topics?unhealthy=true", 200, `"waiting":1`)

				s.Want("DELETE faults", 204, "")
				s.Await("topics/t/partitions", `"high_watermark":7,"last_stable":7,"log_end":7,"replicas"`)
				s.Want("GET topics/t", 200, `"waiting":0`)
			})
		})
	}
}

func TestAWatermarkWaitsForThoseOutOfSyncWhileTheISRIsBelowItsMinimum(t *testing.T) {
	layout := sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}, Settings: []string{"min.insync.replicas=3"}}
	sim.RunServer(t, layout, func(_ *testing.T, s *sim.Server) {
		follower := firstPartition(s).Replicas[2].Broker
		injectInto(s, "stop", follower)
		s.Await("topics/t", `"below_minimum":1`)
		s.Want(`POST topics/t/records {"value":"a","acks":1}`, 201, "")
		s.Await("topics/t/partitions", fmt.Sprintf(`"watermark_wait":{"brokers":[%d],"below_minimum":true`, follower))
	})
}

func TestFollowersWithoutKnownTroubleAreNamedOnlyOnceTheyAreOverdue(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(_ *testing.T, s *sim.Server) {
		// The fault is the leader's, so nothing is known against the follower.
		p := firstPartition(s)
		follower := p.Replicas[2].Broker
		cut := fmt.Sprintf(`POST faults {"kind":"cut","broker":%d,"from":[%d]}`, p.Leader, follower)
		s.Want(cut, 201, "")
		s.Want(`POST topics/t/records {"value":"a","acks":1}`, 201, "")

		time.Sleep(time.Second)
		s.Want("GET topics/t/partitions", 200, `"last_stable":0,"log_end":1,"replicas"`)
		s.Want("GET topics/t", 200, `"waiting":0`)

		time.Sleep(time.Second)
		s.Want("GET topics/t/partitions", 200, fmt.Sprintf(`"watermark_wait":{"brokers":[%d],"below_minimum":false`, follower))
		s.Want("GET topics/t", 200, `"waiting":1`)
	})
}

func TestPartitionsAreAdded(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:2:3"}}, func(_ *testing.T, s *sim.Server) {
		s.Want(`POST topics/t/partitions {"partitions":5}`, 200, `"partitions":5`)
		s.Want(`POST topics/t/records {"partition":4,"value":"a"}`, 201, `"partition":4`)

		s.Want(`POST topics/t/partitions {"partitions":5}`, 400, "t has 5 already: ask for more than 5")
		s.Want(`POST topics/t/partitions {}`, 400, "ask for more than 5")
		s.Want(`POST topics/t/partitions {"partitions":2000000000}`, 409, "ask for fewer")
		s.Want(`POST topics/nowhere/partitions {"partitions":2}`, 404, "no topic")
	})
}

func TestATopicSaysWhetherItCanBeDeleted(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(t *testing.T, s *sim.Server) {
		must.NoError(t, s.Client(kgo.TransactionalID("till")).BeginTransaction())
		s.Want("GET topics/t", 200, `"deletable":true`)
		s.Want("GET topics/__transaction_state", 200, `"deletable":false`)
		s.Want(`POST topics/__transaction_state/partitions {"partitions":9}`, 409, "coordinator's state")
	})
	layout := sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}, Settings: []string{"delete.topic.enable=false"}}
	sim.RunServer(t, layout, func(_ *testing.T, s *sim.Server) {
		s.Want("GET topics/t", 200, `"deletable":false`)
		s.Want("DELETE topics/t", 409, "delete.topic.enable")
	})
}
