package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	pipelineGroup    = "pipeline"
	outputTopic      = "derived"
	outputPartitions = 2
	workers          = 2
	// stepLimit is how long a worker waits for anything before it gives up and starts again.
	stepLimit = 6 * time.Second
)

// pipeline is a consume-transform-produce loop. The members of one group copy each record of the
// input to every partition of the output, in transactions that also commit the group's offsets. A
// read_committed consumer reads the output.
type pipeline struct {
	*simulation
	input  *topic
	model  *pipelineModel
	cancel context.CancelFunc
	done   sync.WaitGroup
}

// copied is the value of an output record.
type copied struct {
	attempt   int
	partition int32
	n         int64
}

const copiedFormat = "attempt %d copies %d/%d"

func (s *simulation) startPipeline(input *topic) *pipeline {
	ctx, cancel := context.WithCancel(s.ctx)
	p := &pipeline{simulation: s, input: input, model: newPipelineModel(input.partitions), cancel: cancel}
	for id := range workers {
		r := rand.New(rand.NewPCG(s.rand.Uint64(), 0))
		p.done.Go(func() {
			for ctx.Err() == nil {
				err := p.work(ctx, id, r)
				if ctx.Err() == nil {
					s.History.add(fmt.Sprint("w", id), "starts again: "+err.Error())
					time.Sleep(100 * time.Millisecond)
				}
			}
		})
	}
	p.done.Go(func() { p.read(ctx) })
	p.done.Go(func() { p.keepBookmarks(ctx) })
	if s.Tiered {
		p.done.Go(func() { p.keepRereading(ctx) })
	}
	return p
}

func (p *pipeline) stop() {
	p.cancel()
	p.done.Wait()
}

// worker is one run of a member. After any doubt it ends, and its successor fences it.
type worker struct {
	*pipeline
	name   string
	client *kgo.Client
}

func (p *pipeline) work(ctx context.Context, id int, r *rand.Rand) error {
	w := &worker{pipeline: p, name: fmt.Sprint("w", id)}
	ctx, kill := context.WithCancel(ctx)
	opts := append(impatient(), kgo.WithContext(ctx),
		kgo.ConsumerGroup(pipelineGroup), kgo.ConsumeTopics(p.input.name), kgo.FetchMaxWait(time.Second),
		kgo.SessionTimeout(3*time.Second), kgo.HeartbeatInterval(500*time.Millisecond), kgo.RebalanceTimeout(4*time.Second),
		kgo.BlockRebalanceOnPoll(), kgo.DisableAutoCommit(),
		kgo.ConsumeStartOffset(kgo.NewOffset().At(0)), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.OnPartitionsAssigned(func(_ context.Context, client *kgo.Client, assigned map[string][]int32) {
			member, generation := client.GroupMetadata()
			p.History.add(w.name, fmt.Sprintf("is given %v as %s in generation %d", assigned[p.input.name], member, generation))
			if p.protocol != mixed { // as in Kafka, an empty group that changes its protocol counts from the start again
				p.model.assigned(member, generation, assigned[p.input.name])
			}
		}),
		kgo.TransactionalID(w.name), kgo.TransactionTimeout(5*time.Second), kgo.ProduceRequestTimeout(1500*time.Millisecond),
		kgo.DefaultProduceTopic(outputTopic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
	)
	w.client = newClient(p, append(opts, p.protocol.options(r)...)...)
	defer func() {
		kill() // it leaves as a crashed process would, without a word to the group
		w.client.CloseAllowingRebalance()
	}()

	step, cancel := context.WithTimeout(ctx, stepLimit)
	_, _, err := w.client.ProducerID(step)
	cancel()
	for err == nil && ctx.Err() == nil {
		fetches := w.client.PollRecords(ctx, 20)
		if misled(fetches) {
			return errors.New("a deposed leader lacks its position")
		}
		if records := fetches.Records(); len(records) > 0 {
			member, generation := w.client.GroupMetadata()
			offsets := offsetsAfter(records, member, generation)
			if r.IntN(6) == 0 {
				err = w.transact(ctx, records, offsets, kgo.TryAbort)
			}
			if err == nil {
				err = w.transact(ctx, records, offsets, kgo.TryCommit)
			}
		}
		if err == nil {
			w.client.AllowRebalance()
			time.Sleep(between(r, time.Second))
		}
	}
	return errors.Join(err, ctx.Err())
}

// groupProtocol is how a scenario's members share their topic.
type groupProtocol string

const (
	eager       groupProtocol = "eager"
	cooperative groupProtocol = "cooperative"
	serverSide  groupProtocol = "consumer"
	// mixed draws for each run of a member, so that the group moves between the two protocols.
	mixed groupProtocol = "mixed"
)

func (g groupProtocol) options(r *rand.Rand) []kgo.Opt {
	switch {
	case g == eager:
		return []kgo.Opt{kgo.Balancers(kgo.RangeBalancer())}
	case g == serverSide, g == mixed && r.IntN(2) == 0:
		return []kgo.Opt{kgo.ServerSideBalancer()}
	}
	return nil
}

func offsetsAfter(records []*kgo.Record, member string, generation int32) *kmsg.TxnOffsetCommitRequest {
	req := kmsg.NewPtrTxnOffsetCommitRequest()
	req.Group, req.MemberID, req.Generation = pipelineGroup, member, generation
	t := kmsg.TxnOffsetCommitRequestTopic{Topic: records[0].Topic}
	for _, rec := range slices.Backward(records) {
		if !slices.ContainsFunc(t.Partitions, func(p kmsg.TxnOffsetCommitRequestTopicPartition) bool { return p.Partition == rec.Partition }) {
			t.Partitions = append(t.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{Partition: rec.Partition, Offset: rec.Offset + 1, LeaderEpoch: -1})
		}
	}
	req.Topics = append(req.Topics, t)
	return req
}

// transact runs one transaction. It does by hand what a GroupTransactSession does, because that
// holds a mutex across requests, which stops simulated time.
func (w *worker) transact(ctx context.Context, records []*kgo.Record, offsets *kmsg.TxnOffsetCommitRequest, end kgo.TransactionEndTry) (err error) {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	if err := w.client.BeginTransaction(); err != nil {
		return err
	}
	attempt := w.model.begin(len(records) * outputPartitions)
	failures := make(chan error, len(records)*outputPartitions)
	for _, in := range records {
		for out := range int32(outputPartitions) {
			value := fmt.Appendf(nil, copiedFormat, attempt, in.Partition, in.Offset)
			w.client.Produce(ctx, &kgo.Record{Partition: out, Value: value}, func(_ *kgo.Record, err error) { failures <- err })
		}
	}
	for range cap(failures) {
		select {
		case err = <-failures:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return fmt.Errorf("attempt %d, producing: %w", attempt, err)
		}
	}
	if err := w.commitOffsets(ctx, offsets); err != nil {
		return fmt.Errorf("attempt %d, committing offsets: %w", attempt, err)
	}
	if end == kgo.TryCommit {
		w.model.decide(attempt, asked)
	}
	if err := w.client.EndTransaction(ctx, end); err != nil {
		return fmt.Errorf("attempt %d, ending: %w", attempt, err)
	}
	if end == kgo.TryCommit {
		w.model.decide(attempt, confirmed)
	}
	return nil
}

func (w *worker) commitOffsets(ctx context.Context, req *kmsg.TxnOffsetCommitRequest) (err error) {
	req.TransactionalID, req.Topics[0].TopicID = w.name, w.input.id
	req.ProducerID, req.ProducerEpoch, err = w.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	resp, err := req.RequestWith(ctx, w.client)
	if err != nil {
		return err
	}
	for _, p := range resp.Topics[0].Partitions {
		err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
	}
	return err
}

func (p *pipeline) read(ctx context.Context) {
	p.follow(ctx, outputTopic, outputPartitions, func(rec *kgo.Record) { p.model.read(rec.Partition, parseCopied(rec)) },
		kgo.FetchIsolationLevel(kgo.ReadCommitted()))
}

func parseCopied(rec *kgo.Record) (c copied) {
	if _, err := fmt.Sscanf(string(rec.Value), copiedFormat, &c.attempt, &c.partition, &c.n); err != nil {
		panic(err) // nothing else writes to the topic
	}
	return c
}
