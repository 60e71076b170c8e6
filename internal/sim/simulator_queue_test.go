package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	queueGroup     = "queue"
	queueConsumers = 3
	// queueDeliveryLimit is the highest that there is, so that hardly a record is given up.
	queueDeliveryLimit = 25
)

// queue is a share group whose consumers accept, reject, release and forget the records of a topic, and now and then crash.
type queue struct {
	*simulation
	input  *topic
	model  *queueModel
	cancel context.CancelFunc
	done   sync.WaitGroup
}

// queueSettings has locks and sessions expire, and the share coordinator's log pruned, many times in a run.
func queueSettings(r *rand.Rand, minISR int) []string {
	return []string{
		"share.coordinator.state.topic.num.partitions=2", fmt.Sprint("share.coordinator.state.topic.min.isr=", minISR),
		"share.coordinator.write.timeout.ms=2000",
		fmt.Sprint("share.coordinator.snapshot.update.records.per.snapshot=", pick(r, 0, 3, 500)),
		fmt.Sprint("share.coordinator.state.topic.prune.interval.ms=", pick(r, 300, 2000)),
		fmt.Sprint("share.coordinator.cold.partition.snapshot.interval.ms=", pick(r, 500, 3000)),
		"group.share.min.record.lock.duration.ms=1000", fmt.Sprint("group.share.record.lock.duration.ms=", pick(r, 1000, 4000)),
		"group.share.min.session.timeout.ms=3000", "group.share.session.timeout.ms=3000",
		"group.share.min.heartbeat.interval.ms=500", "group.share.heartbeat.interval.ms=500",
		fmt.Sprint("group.share.max.delivery.count.limit=", queueDeliveryLimit),
	}
}

// startQueue returns nil for a seed without a model.
func (s *simulation) startQueue(input *topic, model *queueModel, r *rand.Rand) *queue {
	if model == nil {
		return nil
	}
	s.createQueueGroup()
	ctx, cancel := context.WithCancel(s.ctx)
	q := &queue{simulation: s, input: input, model: model, cancel: cancel}
	for range queueConsumers {
		own := rand.New(rand.NewPCG(r.Uint64(), 0))
		q.done.Go(func() {
			for ctx.Err() == nil {
				q.consume(ctx, own)
			}
		})
	}
	q.done.Go(func() { q.watchStartOffsets(ctx) })
	return q
}

// createQueueGroup gives the group its settings, and has the share coordinator's topic created while all brokers run.
func (s *simulation) createQueueGroup() {
	m := s.anyBroker()
	altered := Ask[*kmsg.IncrementalAlterConfigsResponse](m, &kmsg.IncrementalAlterConfigsRequest{
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: queueGroup,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{
				{Name: "share.auto.offset.reset", Value: new("earliest")},
				{Name: "share.delivery.count.limit", Value: new(fmt.Sprint(queueDeliveryLimit))},
			},
		}},
	})
	s.must(kerr.ErrorForCode(altered.Resources[0].ErrorCode))
	found := Ask[*kmsg.FindCoordinatorResponse](m, &kmsg.FindCoordinatorRequest{
		Version: 6, CoordinatorType: 2, CoordinatorKeys: []string{fmt.Sprintf("%s:%s:0", queueGroup, s.topics[0].id)},
	})
	s.must(kerr.ErrorForCode(found.Coordinators[0].ErrorCode))
}

// consume is one life of a consumer. It ends as a crashed process would, without a word to the brokers.
func (q *queue) consume(ctx context.Context, r *rand.Rand) {
	ctx, kill := context.WithTimeout(ctx, 4*time.Second+between(r, 40*time.Second))
	opts := append(impatient(), kgo.WithContext(ctx), kgo.ShareGroup(queueGroup), kgo.ConsumeTopics(q.input.name),
		kgo.FetchMaxWait(500*time.Millisecond), kgo.ShareMaxRecords(pick[int32](r, 1, 3, 500)))
	if r.IntN(2) == 0 {
		opts = append(opts, kgo.ShareMaxRecordsStrict())
	}
	client := newClient(q, opts...)
	defer client.Close()
	defer kill()
	for ctx.Err() == nil {
		records := client.PollFetches(ctx).Records()
		// A consumer that dawdles loses its locks, and leaves gaps between the records that others acknowledge.
		time.Sleep(between(r, pick(r, 100*time.Millisecond, 100*time.Millisecond, 3*time.Second)))
		for _, rec := range records {
			if n := number(rec.Value); int64(n) != rec.Offset {
				q.model.fail("a consumer got record %d at offset %d", n, rec.Offset)
			}
			rec.Ack(pick(r, kgo.AckAccept, kgo.AckAccept, kgo.AckAccept, kgo.AckAccept, kgo.AckReject, kgo.AckRelease))
		}
	}
}

// watchStartOffsets tells the model of the group's start offsets, as an operator's tool would see them.
func (q *queue) watchStartOffsets(ctx context.Context) {
	client := newClient(q, impatient()...)
	defer client.Close()
	for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		req := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: queueGroup}}}
		attempt, cancel := context.WithTimeout(ctx, stepLimit)
		resp, err := req.RequestWith(attempt, client)
		cancel()
		if err != nil || len(resp.Groups) == 0 {
			continue
		}
		for _, t := range resp.Groups[0].Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode == 0 {
					deletable, _, _ := q.input.models[p.Partition].promises()
					q.model.sawStart(p.Partition, p.StartOffset, int64(deletable))
				}
			}
		}
	}
}

// check returns the first thing that went wrong. Like the methods below, it may be called on a nil queue.
func (q *queue) check() error {
	if q == nil {
		return nil
	}
	return q.model.check()
}

// drained returns nil once every record has been acknowledged, given up or deleted. The stored start offset may trail that.
func (q *queue) drained() error {
	if q == nil {
		return nil
	}
	for index, l := range q.input.models {
		deletable, committed, _ := l.promises()
		for offset := deletable; offset < committed; offset++ {
			if q.model.isOpen(queued{int32(index), int64(offset)}) {
				return fmt.Errorf("no consumer has acknowledged offset %d of %s", offset, l.name)
			}
		}
	}
	return nil
}

func (q *queue) stop() {
	if q != nil {
		q.cancel()
		q.done.Wait()
	}
}
