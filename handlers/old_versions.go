package handlers

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/config/release"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// This file serves what is special about the versions that Kafka 4.0 has dropped. They arrive only at a broker that acts as an
// older release.

// The first versions of Produce and Fetch that have batches, and the first of Fetch that has message format 1.
const batchProduce, batchFetch, timestampFetch = 3, 4, 2

// maxConvertedBytes bounds the message sets of one Fetch response, which are held in memory. One message may go beyond it.
const maxConvertedBytes = 4 << 20

// fetchInAnyFormat is fetch with the records in the format that the request's version has.
func (b *Broker) fetchInAnyFormat(ctx context.Context, c *protocol.Call, req *kmsg.FetchRequest) protocol.Reply {
	reply := b.fetchWithQuota(ctx, c, req)
	if req.Version >= batchFetch || reply.Body == nil {
		return reply
	}
	regions := reply.Records
	defer protocol.ReleaseRegions(regions)
	reply.Records = nil
	withRecords := 0
	for _, r := range regions {
		if r != nil {
			withRecords++
		}
	}
	if withRecords > 0 && !c.ReserveResponse(maxConvertedBytes) {
		return protocol.Reply{Close: true}
	}
	sets, image, left := wantedMessageSets(req, maxConvertedBytes/max(withRecords, 1)), b.Member.Image(), maxConvertedBytes
	for _, t := range reply.Body.(*kmsg.FetchResponse).Topics {
		for i := range t.Partitions {
			p, set := &t.Partitions[i], sets[namedPartition{t.Topic, t.Partitions[i].Partition}]
			var region protocol.Region
			if len(regions) > 0 {
				region, regions = regions[0], regions[1:]
			}
			err := b.checkDownConversion(image, t.Topic)
			if err == nil && region != nil && left > 0 {
				err = b.convert(region, &set)
			}
			if err != nil && p.ErrorCode == 0 && len(set.Bytes) == 0 {
				p.ErrorCode, p.HighWatermark = errcode.Of(err), -1
			}
			p.RecordBatches, left = set.Bytes, left-len(set.Bytes)
		}
	}
	return reply
}

// wantedMessageSets returns an empty message set for each partition of a fetch, with room for at most share bytes.
func wantedMessageSets(req *kmsg.FetchRequest, share int) map[namedPartition]record.MessageSet {
	sets := map[namedPartition]record.MessageSet{}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			set := record.MessageSet{From: record.Offset(p.FetchOffset), Limit: min(int(p.PartitionMaxBytes), share)}
			if req.Version >= timestampFetch {
				set.Format = 1
			}
			sets[namedPartition{t.Topic, p.Partition}] = set
		}
	}
	return sets
}

func (b *Broker) checkDownConversion(image *metadata.Image, topic string) error {
	if t := image.TopicNamed(topic); t != nil && !b.Config.DownConverts(image.Dynamic(b.Config.ID), t.Overrides) {
		return kerr.UnsupportedVersion
	}
	return nil
}

// convert fills a message set from a region, and holds one batch at a time.
func (b *Broker) convert(region protocol.Region, set *record.MessageSet) error {
	read := func(at, size int) (record.Batch, error) {
		batch := make(record.Batch, size)
		if _, err := region.ReadAt(batch, int64(at)); err != nil && !errors.Is(err, io.EOF) {
			return nil, kerr.NotLeaderForPartition // The log was truncated or its disk has failed. These versions know no better code.
		}
		return batch, nil
	}
	for at := 0; at+record.HeaderSize <= region.Len(); {
		batch, err := read(at, record.HeaderSize)
		if err == nil {
			batch, err = read(at, batch.Size())
		}
		if err != nil {
			return err
		}
		if fitted, err := b.Replicas.Codecs().AppendTo(set, batch); err != nil || !fitted {
			return err
		}
		at += len(batch)
	}
	return nil
}

// oldStyleOffsets answers ListOffsets 0, which asks for a list of offsets, the highest first. Kafka lists where segments start, and
// knows only when each was last written. The list here has the offset that a later version would find, and then the log's start.
func (b *Broker) oldStyleOffsets(
	ctx context.Context, t *metadata.Topic, asked kmsg.ListOffsetsRequestTopicPartition, req *kmsg.ListOffsetsRequest,
) (offsets []int64, _ error) {
	most := max(int(asked.MaxNumOffsets), 0)
	for _, timestamp := range []int64{asked.Timestamp, replica.LatestOffset, replica.EarliestOffset} {
		if timestamp == replica.LatestOffset && len(offsets) > 0 {
			continue // The end stands in only for a time that no record has reached.
		}
		asked.Timestamp = timestamp
		found, err := b.findOffset(ctx, t, asked, req)
		if err != nil {
			return nil, err
		}
		if found.Offset >= 0 {
			offsets = append(offsets, int64(found.Offset))
		}
	}
	offsets = slices.Compact(offsets)
	return offsets[:min(most, len(offsets))], nil
}

// checkZooKeeperOffsets refuses version 0 of OffsetCommit and OffsetFetch, which kept offsets in ZooKeeper, unless the release
// stands for a cluster that has one. They are then kept with all others.
func (b *Broker) checkZooKeeperOffsets(version int16) error {
	if version == 0 && !b.Config.Release.Before(release.V3_3) {
		return kerr.UnsupportedVersion
	}
	return nil
}
