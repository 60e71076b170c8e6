package sim

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

// createPipelineTopics makes the output topic and those of the coordinators.
func (s *simulation) createPipelineTopics() {
	m := s.anyBroker()
	created := Ask[*kmsg.CreateTopicsResponse](m, s.creation(&topic{name: outputTopic, partitions: outputPartitions}))
	s.must(kerr.ErrorForCode(created.Topics[0].ErrorCode))
	for kind := range int8(2) {
		found := Ask[*kmsg.FindCoordinatorResponse](m, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "any", CoordinatorType: kind})
		s.must(kerr.ErrorForCode(found.ErrorCode))
	}
}

// keepBookmarks commits an offset for one group without members after another, and reads each back. No
// group has two offsets, since a commit that timed out may yet arrive after a later one.
//
// Every broker is asked for it, because one that has been deposed may not know it. Nothing waits for
// the answers, so a paused one finds the questions when it wakes.
func (p *pipeline) keepBookmarks(ctx context.Context) {
	for n := int64(0); ctx.Err() == nil; n++ {
		p.done.Go(func() { p.keepBookmark(n) })
		time.Sleep(500 * time.Millisecond)
	}
}

// newestCoordinator returns a group's coordinator by the broker that knows the latest leader epoch, or nil.
// A commit that was sent to a deposed one would stay in its log uncommitted, and hold back its reads.
func (p *pipeline) newestCoordinator(group string) (coordinator *Machine) {
	var hash int32
	for _, c := range group {
		hash = 31*hash + c
	}
	newest := int32(-1)
	for _, broker := range p.Brokers() {
		req := &kmsg.MetadataRequest{Version: 13, Topics: []kmsg.MetadataRequestTopic{{Topic: new(metadata.OffsetsTopic)}}}
		resp, err := Try[*kmsg.MetadataResponse](broker, req, 100*time.Millisecond)
		if err != nil || len(resp.Topics[0].Partitions) == 0 {
			continue
		}
		partitions := resp.Topics[0].Partitions
		state := partitions[int(max(hash, -hash))%len(partitions)]
		if state.Leader > 0 && state.LeaderEpoch > newest {
			coordinator, newest = p.Node(ids.Node(state.Leader)), state.LeaderEpoch
		}
	}
	return coordinator
}

func (p *pipeline) keepBookmark(n int64) {
	commit := kmsg.NewPtrOffsetCommitRequest()
	commit.Version, commit.Group = 9, fmt.Sprint("bookmark-", n)
	commit.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: p.input.name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: n}}}}
	coordinator := p.newestCoordinator(commit.Group)
	if coordinator == nil {
		return
	}
	resp, err := Try[*kmsg.OffsetCommitResponse](coordinator, commit, stepLimit)
	if err != nil || resp.Topics[0].Partitions[0].ErrorCode != 0 {
		return
	}
	for _, pause := range []time.Duration{0, 3 * time.Second} {
		time.Sleep(pause)
		for _, broker := range p.Brokers() {
			p.done.Go(func() { p.readBookmark(broker, n) })
		}
	}
}

// readBookmark fails the run if a broker answers with another offset than the one committed.
func (p *pipeline) readBookmark(broker *Machine, committed int64) {
	group := kmsg.NewOffsetFetchRequestGroup()
	group.Group = fmt.Sprint("bookmark-", committed)
	group.Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: p.input.name, Partitions: []int32{0}}}
	req := &kmsg.OffsetFetchRequest{Version: 9, Groups: []kmsg.OffsetFetchRequestGroup{group}}
	resp, err := Try[*kmsg.OffsetFetchResponse](broker, req, stepLimit)
	if err == nil && resp.Groups[0].ErrorCode == 0 && resp.Groups[0].Topics[0].Partitions[0].ErrorCode == 0 {
		p.model.readBack(group.Group, broker.ID, committed, resp.Groups[0].Topics[0].Partitions[0].Offset)
	}
}

// checkMarkers checks that no transaction's marker is anywhere before its decision is committed.
// Each decision raises the producer's epoch, so every replica of the transaction log that could be
// elected must know of the epoch that the marker has.
func (s *simulation) checkMarkers(image *metadata.Image) error {
	output, states := image.TopicNamed(outputTopic), image.TopicNamed(metadata.TransactionsTopic)
	if s.pipeline == nil {
		return nil
	}
	marked := map[int64]int16{}
	for p := range output.Partitions() {
		if p.Leader == ids.NoNode || !s.intact(s.Node(p.Leader)) {
			continue
		}
		batches, err := s.batches(s.Node(p.Leader), outputTopic, p.ID)
		if err != nil {
			return err
		}
		for _, b := range batches {
			if b.Control() {
				marked[b.ProducerID()] = max(marked[b.ProducerID()], b.ProducerEpoch())
			}
		}
	}
	state := states.Partition(0)
	for _, id := range state.Replicas {
		if !state.Trusted(id) || !s.intact(s.Node(id)) {
			continue
		}
		decided, err := s.decidedEpochs(s.Node(id), state.ID)
		for producer, epoch := range marked {
			if err == nil && decided[producer] < epoch {
				err = fmt.Errorf("producer %d has a marker of epoch %d, but broker %d, which could become its coordinator, knows only of epoch %d",
					producer, epoch, id, decided[producer])
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *simulation) decidedEpochs(m *Machine, id metadata.PartitionID) (map[int64]int16, error) {
	batches, err := s.batches(m, metadata.TransactionsTopic, id)
	decided := map[int64]int16{}
	for _, b := range batches {
		err = cmp.Or(err, s.checked.codecs.Each(b, func(r record.Record) bool {
			var value kmsg.TxnMetadataValue
			if r.Value != nil && value.UnsafeReadFrom(r.Value) == nil {
				decided[value.ProducerID] = max(decided[value.ProducerID], value.ProducerEpoch)
			}
			return true
		}))
	}
	return decided, err
}

// transactionsEnded returns nil if no open transaction holds back a last stable offset.
func (s *simulation) transactionsEnded() error {
	image := s.Metadata()
	for _, name := range []string{outputTopic, metadata.OffsetsTopic} {
		for p := range image.TopicNamed(name).Partitions() {
			req := FetchRequest(name, 0, 0)
			req.Topics[0].Partitions[0].Partition, req.Topics[0].Partitions[0].PartitionMaxBytes = p.ID.Index, 1
			for _, id := range p.Replicas {
				resp, err := Try[*kmsg.FetchResponse](s.Node(id), req, time.Second)
				if err != nil {
					return err
				}
				if got := resp.Topics[0].Partitions[0]; got.ErrorCode != 0 || got.LastStableOffset != got.HighWatermark {
					return fmt.Errorf("%s-%d on broker %d is stable up to %d of %d (error %d)", name, p.ID.Index, id, got.LastStableOffset, got.HighWatermark, got.ErrorCode)
				}
			}
		}
	}
	return nil
}
