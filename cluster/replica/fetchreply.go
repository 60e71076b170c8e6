package replica

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// respond turns the examined entries into a response, and readies the session for the next fetch.
func (f *fetch) respond(resp *kmsg.FetchResponse) []protocol.Region {
	// The entries that have records left stay in the queue. Those that got nothing go before those that were served, so
	// that a busy partition cannot starve the others.
	slices.SortStableFunc(f.waiting, func(a, b *entry) int { return served(a) - served(b) })

	outflow := bytesOut
	if f.who.isFollower() {
		outflow = replicationBytesOut
	}
	regions := make([]protocol.Region, 0, len(f.examined))
	for _, e := range f.examined {
		res := e.result
		if f.mustInclude(e) {
			if n := len(resp.Topics); n == 0 || resp.Topics[n-1].Topic != e.key.name || resp.Topics[n-1].TopicID != e.key.id {
				resp.Topics = append(resp.Topics, kmsg.FetchResponseTopic{Topic: e.key.name, TopicID: e.key.id})
			}
			t := &resp.Topics[len(resp.Topics)-1]
			t.Partitions = append(t.Partitions, f.describe(e))
			region := res.records
			if region != nil {
				e.partition.count(outflow, region.Len())
				if res.throttling != unthrottled {
					f.m.leaderThrottle.spend(region.Len(), res.throttling == counted, time.Now())
				}
			}
			regions = append(regions, region)
		}
		e.lastSent = readResult{err: res.err, highWatermark: res.highWatermark, stable: res.stable, logStart: res.logStart}
		e.result, e.isNew, e.isExamined = readResult{}, false, false
		if res.err != nil && !f.useIDs {
			e.topic = metadata.UUID{}
		}
		if res.diverged != nil || res.preferredReplica != nil || res.err != nil && !f.who.isFollower() {
			f.enqueue(e) // No partition will wake the entry, and its answer is repeated until the client acts on it.
		}
	}
	clear(f.examined)
	f.examined = f.examined[:0]
	return regions
}

func served(e *entry) int {
	if e.result.records != nil {
		return 1
	}
	return 0
}

// mustInclude reports whether the response needs the entry. In a full fetch every entry is new.
func (f *fetch) mustInclude(e *entry) bool {
	res := &e.result
	if res.err != nil && f.who.isFollower() {
		return errcode.Of(res.err) != errcode.Of(e.lastSent.err)
	}
	return res.err != nil || res.diverged != nil || res.preferredReplica != nil || res.records != nil || e.changed()
}

func (f *fetch) describe(e *entry) kmsg.FetchResponseTopicPartition {
	res := &e.result
	out := kmsg.NewFetchResponseTopicPartition()
	out.Partition, out.ErrorCode = e.key.index, errcode.Of(res.err)
	out.HighWatermark, out.LastStableOffset, out.LogStartOffset = int64(res.highWatermark), int64(res.stable), int64(res.logStart)
	if res.preferredReplica != nil {
		out.PreferredReadReplica = int32(*res.preferredReplica)
	}
	if res.purge != nil {
		out.UnknownTags.Set(purgeTag, wire.Append(nil, res.purge))
	}
	switch {
	case res.diverged != nil:
		out.DivergingEpoch.Epoch, out.DivergingEpoch.EndOffset = int32(res.diverged.Epoch), int64(res.diverged.End)
		if res.gapEnd > res.diverged.End {
			out.UnknownTags.Set(gapTag, binary.BigEndian.AppendUint64(nil, uint64(res.gapEnd)))
		}
	case errors.Is(res.err, kerr.TopicAuthorizationFailed), res.err == nil && f.who.committedOnly && !res.firstTooLarge,
		errors.Is(res.err, kerr.UnknownTopicOrPartition), errors.Is(res.err, kerr.UnknownTopicID):
		// Kafka sends an empty list here, not null.
		out.AbortedTransactions = make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, len(res.aborted))
		for i, a := range res.aborted {
			out.AbortedTransactions[i].ProducerID, out.AbortedTransactions[i].FirstOffset = a.ProducerID, int64(a.First)
		}
	case errors.Is(res.err, kerr.NotLeaderForPartition) || errors.Is(res.err, kerr.FencedLeaderEpoch):
		if state := f.m.image.Load().Partition(metadata.PartitionID{Topic: e.topic, Index: e.key.index}); state != nil {
			out.CurrentLeader.LeaderID, out.CurrentLeader.LeaderEpoch = int32(state.Leader), int32(state.LeaderEpoch)
		}
	}
	return out
}
