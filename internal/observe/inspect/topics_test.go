package inspect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/sim"
)

func firstPartition(r *rig) inspect.Partition {
	r.t.Helper()
	return sim.Get[inspect.PartitionList](r.API, "topics/t/partitions").Partitions[0]
}

func injectInto[ID ~int | ~int32](r *rig, kind string, broker ID) {
	r.t.Helper()
	r.Want(fmt.Sprintf(`POST faults {"kind":%q,"broker":%d}`, kind, broker), 201, "")
}

func TestATopicsSpanOfOffsetsIncludesMarkersAndAbortedRecords(t *testing.T) {
	run(t, func(r *rig) {
		client := r.client(kgo.TransactionalID("till"))
		for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
			must.NoError(r.t, client.BeginTransaction())
			must.NoError(r.t, client.ProduceSync(r.t.Context(), kgo.StringRecord("a")).FirstErr())
			must.NoError(r.t, client.EndTransaction(r.t.Context(), end))
		}
		r.Await("topics/t", `"offset_span":4,"offset_span_partial":false`, `"size_partial":false`)
	}, kserve.Topic("t", 1, 3))
}

func TestATopicsFiguresSayWhatSilentBrokersLeaveOut(t *testing.T) {
	for _, kind := range []string{"kill", "pause"} {
		t.Run(kind, func(t *testing.T) {
			run(t, func(r *rig) {
				for p := range 3 {
					r.Want(fmt.Sprintf(`POST topics/t/records {"partition":%d,"value":"a","count":10}`, p), 201, "")
				}
				whole := sim.Get[inspect.Topic](r.API, "topics/t")
				r.Want("GET topics?unhealthy=true", 200, `"total":0,"topics":[]`)

				injectInto(r, kind, 1)
				r.Want("GET topics/t", 200, `"offset_span":20,"offset_span_partial":true`)
				r.Want("GET topics/t", 200, fmt.Sprintf(`"size_bytes":%d,"size_partial":true`, *whole.Size/3*2))
				r.Want("GET topics?unhealthy=true", 200, `"total":1`)

				injectInto(r, kind, 2)
				injectInto(r, kind, 3)
				r.Want("GET topics", 200, `"offset_span":null,"offset_span_partial":true,"records":null,"size_bytes":null`)
				none := sim.Get[inspect.Topic](r.API, "topics/t")
				equal(r, "partitions that are offline or whose leader is silent", none.Offline+none.SilentLeaders, "3")
				r.Want("GET topics/t/partitions", 200, `"log_start":null,"high_watermark":null,"last_stable":null,"log_end":null`)
				r.Want("GET topics/t/partitions", 200, `"trouble":"no-answer","log_start":null,"log_end":null,"lag":null,"size_bytes":null`)
				r.Want("GET topics/t/configs", 503, "no broker answers")
			}, kserve.Topic("t", 3, 1))
		})
	}
}

func TestALeaderThatIsCutOffIsNotCountedBesideItsSuccessor(t *testing.T) {
	run(t, func(r *rig) {
		r.Want(`POST topics/t/records {"value":"a","count":10}`, 201, "")
		old := firstPartition(r).Leader
		injectInto(r, "cut", old)
		r.Await("topics/t/partitions", `"leader_epoch":1`)
		r.Await("topics/t", `"offset_span":10,"offset_span_partial":false`)
	}, kserve.Topic("t", 1, 3))
}

func TestAPartitionSaysForWhomItsWatermarkWaits(t *testing.T) {
	troubles := map[string]inspect.Trouble{"hold": "held", "cut": "cut-off", "pause": "no-answer", "fill-disk": "disk-full"}
	for kind, trouble := range troubles {
		t.Run(kind, func(t *testing.T) {
			run(t, func(r *rig) {
				r.Want(`POST topics/t/records {"value":"a","count":3}`, 201, "")
				follower := firstPartition(r).Replicas[2].Broker
				injectInto(r, kind, follower)
				r.Want(`POST topics/t/records {"value":"a","count":4,"acks":1}`, 201, "")
				time.Sleep(2 * time.Second)

				p := firstPartition(r)
				if p.Wait == nil || p.Wait.Ms < 2000 {
					r.t.Fatalf("the wait is %+v, want one of 2 s or more", p.Wait)
				}
				equal(r, "who is awaited", p.Wait.Brokers, fmt.Sprintf("[%d]", follower))
				equal(r, "the cause", p.Replicas[2].Trouble, string(trouble))
				equal(r, "its lag", *p.Replicas[2].Lag, "4")
				r.Want("GET topics?unhealthy=true", 200, `"waiting":1`)

				r.Want("DELETE faults", 204, "")
				r.Await("topics/t/partitions", `"high_watermark":7,"last_stable":7,"log_end":7,"replicas"`)
				r.Want("GET topics/t", 200, `"waiting":0`)
			}, kserve.Topic("t", 1, 3), kserve.Set("min.insync.replicas", "3"), kserve.Set("replica.lag.time.max.ms", "600000"))
		})
	}
}

func TestAWatermarkWaitsForThoseOutOfSyncWhileTheISRIsBelowItsMinimum(t *testing.T) {
	run(t, func(r *rig) {
		follower := firstPartition(r).Replicas[2].Broker
		injectInto(r, "stop", follower)
		r.Await("topics/t", `"below_minimum":1`)
		r.Want(`POST topics/t/records {"value":"a","acks":1}`, 201, "")
		r.Await("topics/t/partitions", fmt.Sprintf(`"watermark_wait":{"brokers":[%d],"below_minimum":true`, follower))
	}, kserve.Topic("t", 1, 3), kserve.Set("min.insync.replicas", "3"))
}

func TestFollowersWithoutKnownTroubleAreNamedOnlyOnceTheyAreOverdue(t *testing.T) {
	run(t, func(r *rig) {
		// The fault is the leader's, so nothing is known against the follower.
		p := firstPartition(r)
		follower := p.Replicas[2].Broker
		cut := fmt.Sprintf(`POST faults {"kind":"cut","broker":%d,"from":[%d]}`, p.Leader, follower)
		r.Want(cut, 201, "")
		r.Want(`POST topics/t/records {"value":"a","acks":1}`, 201, "")

		time.Sleep(time.Second)
		r.Want("GET topics/t/partitions", 200, `"last_stable":0,"log_end":1,"replicas"`)
		r.Want("GET topics/t", 200, `"waiting":0`)

		time.Sleep(time.Second)
		r.Want("GET topics/t/partitions", 200, fmt.Sprintf(`"watermark_wait":{"brokers":[%d],"below_minimum":false`, follower))
		r.Want("GET topics/t", 200, `"waiting":1`)
	}, kserve.Topic("t", 1, 3))
}

func TestPartitionsAreAdded(t *testing.T) {
	run(t, func(r *rig) {
		r.Want(`POST topics/t/partitions {"partitions":5}`, 200, `"partitions":5`)
		r.Want(`POST topics/t/records {"partition":4,"value":"a"}`, 201, `"partition":4`)

		r.Want(`POST topics/t/partitions {"partitions":5}`, 400, "t has 5 already: ask for more than 5")
		r.Want(`POST topics/t/partitions {}`, 400, "ask for more than 5")
		r.Want(`POST topics/t/partitions {"partitions":2000000000}`, 409, "ask for fewer")
		r.Want(`POST topics/nowhere/partitions {"partitions":2}`, 404, "no topic")
	}, kserve.Topic("t", 2, 3))
}

func TestATopicSaysWhetherItCanBeDeleted(t *testing.T) {
	run(t, func(r *rig) {
		must.NoError(r.t, r.client(kgo.TransactionalID("till")).BeginTransaction())
		r.Want("GET topics/t", 200, `"deletable":true`)
		r.Want("GET topics/__transaction_state", 200, `"deletable":false`)
		r.Want(`POST topics/__transaction_state/partitions {"partitions":9}`, 409, "coordinator's state")
	}, kserve.Topic("t", 1, 3))
	run(t, func(r *rig) {
		r.Want("GET topics/t", 200, `"deletable":false`)
		r.Want("DELETE topics/t", 409, "delete.topic.enable")
	}, kserve.Topic("t", 1, 3), kserve.Set("delete.topic.enable", "false"))
}
