package handlers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/share/inflight"
	"github.com/kserve-broker/kserve/coordinator/share/leader"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/quota"
)

// recordLimitMode is the ShareAcquireMode in which MaxRecords is never exceeded.
const recordLimitMode = 1

// shareFetch serves ShareFetch 1-2. It commits the request's acknowledgements first, and then acquires records.
//
//	2: the mode record_limit (KIP-1206), and renewing locks (KIP-1222)
func (b *Broker) shareFetch(ctx context.Context, c *protocol.Call, req *kmsg.ShareFetchRequest) protocol.Reply {
	consumer, deadline := leader.Consumer{Group: deref(req.GroupID), Member: deref(req.MemberID)}, time.Now().Add(millis(req.MaxWaitMillis))
	var acks []leader.PartitionAcknowledgements
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			acks = append(acks, acknowledgementsOf(t.TopicID, p.Partition, p.AcknowledgementBatches))
		}
	}
	acknowledges := slices.ContainsFunc(acks, func(a leader.PartitionAcknowledgements) bool { return len(a.Batches) > 0 })
	err := cmp.Or(b.checkShareConsumer(c, consumer), checkShareFetch(req, acknowledges))
	var session *leader.Session
	if err == nil {
		session, err = b.shareSession(c, consumer, req)
	}
	if errors.Is(err, kerr.ShareSessionLimitReached) && c.Park() {
		sleep(ctx, time.Until(deadline)) // As in Kafka, this keeps the consumer from asking again at once.
	}
	if err != nil {
		return protocol.Reply{Body: &kmsg.ShareFetchResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}}
	}

	var (
		outcomes        []acknowledged
		fetched         []leader.Fetched
		throttle, pause time.Duration
	)
	if acknowledges {
		outcomes = b.acknowledge(ctx, c, consumer, acks, req.IsRenewAck)
	}
	switch {
	case req.ShareSessionEpoch == leader.ClosingEpoch:
		b.SharePartitions.End(ctx, session)
	case !req.IsRenewAck:
		connection := fetchConnection{Call: c}
		fetched, throttle = b.acquireWithQuota(ctx, &connection, session, b.demandOf(ctx, c, req, deadline))
		if connection.unparked && !slices.ContainsFunc(fetched, func(f leader.Fetched) bool { return f.Records != nil }) {
			pause = min(millis(req.MaxWaitMillis), maxPollInterval)
		}
	}
	resp, records := b.shareFetchResponse(c, fetched, outcomes)
	resp.AcquisitionLockTimeoutMillis, resp.ThrottleMillis = b.lockMillis(consumer.Group), throttleMillis(throttle)
	return protocol.Reply{Body: resp, Records: records, Throttle: max(throttle, pause)}
}

// checkShareFetch refuses the combinations of fields that make no sense.
func checkShareFetch(req *kmsg.ShareFetchRequest, acknowledges bool) error {
	switch {
	case req.IsRenewAck && (req.MaxBytes != 0 || req.MinBytes != 0 || req.MaxRecords != 0 || req.MaxWaitMillis != 0):
		return errcode.New(kerr.InvalidRequest, "A request that renews locks cannot fetch. Set its limits and its wait to 0.")
	case req.ShareSessionEpoch == leader.OpeningEpoch && acknowledges:
		return errcode.New(kerr.InvalidRequest, "The request that opens a share session cannot acknowledge. Use the next one.")
	}
	return nil
}

// shareSession opens or continues the request's session.
func (b *Broker) shareSession(c *protocol.Call, consumer leader.Consumer, req *kmsg.ShareFetchRequest) (*leader.Session, error) {
	var named, forgotten []metadata.PartitionID
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			named = append(named, metadata.PartitionID{Topic: t.TopicID, Index: p.Partition})
		}
	}
	for _, t := range req.ForgottenTopicsData {
		for _, index := range t.Partitions {
			forgotten = append(forgotten, metadata.PartitionID{Topic: t.TopicID, Index: index})
		}
	}
	if req.ShareSessionEpoch != leader.OpeningEpoch {
		return b.SharePartitions.Continue(consumer, req.ShareSessionEpoch, named, forgotten)
	}
	if c.Session() == nil {
		c.Attach(b.SharePartitions.NewConnection())
	}
	connection, _ := c.Session().(*leader.Connection)
	return b.SharePartitions.Open(consumer, connection, named)
}

func (b *Broker) demandOf(ctx context.Context, c *protocol.Call, req *kmsg.ShareFetchRequest, deadline time.Time) leader.FetchRequest {
	refusal, maxBytes := protocol.RefusalIn(ctx), min(req.MaxBytes, b.Config.FetchMaxBytes)
	return leader.FetchRequest{
		Demand: inflight.Demand{
			Member: deref(req.MemberID), MaxRecords: int64(req.MaxRecords), BatchSize: int64(req.BatchSize),
			Strict: req.ShareAcquireMode == recordLimitMode,
		},
		MinBytes: int(min(req.MinBytes, maxBytes)), MaxBytes: int(maxBytes), Deadline: deadline,
		Check: func(id metadata.PartitionID) error { return b.checkSharePartition(c, id, refusal) },
	}
}

// acquireWithQuota fetches under consumer_byte_rate, and returns for how long the consumer has to pause. All limiting happens
// before the records are acquired. Kafka drops the response instead, and its records stay locked and lose a delivery.
func (b *Broker) acquireWithQuota(
	ctx context.Context, c *fetchConnection, session *leader.Session, req leader.FetchRequest,
) ([]leader.Fetched, time.Duration) {
	allowance, limited := b.quotaOf(c.Call, metadata.ConsumerByteRate)
	if !limited || req.MaxRecords <= 0 || req.MaxBytes <= 0 {
		return b.SharePartitions.Fetch(ctx, session, req, c), 0
	}
	wait, most := b.Quotas.ReserveRead(allowance, time.Now())
	defer b.Quotas.ReleaseRead(allowance, most)
	if wait > 0 && (wait > quota.MaxHold || !c.Park() || !sleep(ctx, wait)) {
		return nil, wait
	}
	req.MaxBytes = min(req.MaxBytes, max(int(most), 1))
	req.MinBytes = min(req.MinBytes, req.MaxBytes)
	fetched, bytes := b.SharePartitions.Fetch(ctx, session, req, c), 0
	for _, f := range fetched {
		if f.Records != nil {
			bytes += f.Records.Len()
		}
	}
	return fetched, b.Quotas.Read(allowance, bytes, time.Now())
}

// shareFetchResponse gives each partition one answer, for both its fetch and its acknowledgements.
func (b *Broker) shareFetchResponse(
	c *protocol.Call, fetched []leader.Fetched, outcomes []acknowledged,
) (*kmsg.ShareFetchResponse, []protocol.Region) {
	resp := new(kmsg.ShareFetchResponse)
	topics, partitions := map[metadata.UUID]int{}, map[metadata.PartitionID]int{}
	answerOf := func(id metadata.PartitionID) *kmsg.ShareFetchResponseTopicPartition {
		if _, listed := topics[id.Topic]; !listed {
			topics[id.Topic] = len(resp.Topics)
			resp.Topics = append(resp.Topics, kmsg.ShareFetchResponseTopic{TopicID: id.Topic})
		}
		t := &resp.Topics[topics[id.Topic]]
		if _, listed := partitions[id]; !listed {
			partitions[id] = len(t.Partitions)
			t.Partitions = append(t.Partitions, kmsg.ShareFetchResponseTopicPartition{Partition: id.Index})
		}
		return &t.Partitions[partitions[id]]
	}
	var leaders leaderHints
	regions := map[metadata.PartitionID]protocol.Region{}
	for _, f := range fetched {
		p := answerOf(f.Partition)
		p.ErrorCode, p.ErrorMessage, regions[f.Partition] = errcode.Of(f.Err), errcode.Message(f.Err), f.Records
		p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = b.hintAtLeader(c, &leaders, f.Partition, f.Err)
		for _, a := range f.Acquired {
			p.AcquiredRecords = append(p.AcquiredRecords, kmsg.ShareFetchResponseTopicPartitionAcquiredRecord{
				FirstOffset: int64(a.First), LastOffset: int64(a.Last), DeliveryCount: a.Deliveries,
			})
		}
	}
	for _, o := range outcomes {
		p := answerOf(o.partition)
		p.AcknowledgeErrorCode, p.AcknowledgeErrorMessage = errcode.Of(o.err), errcode.Message(o.err)
	}
	for _, a := range leaders {
		resp.NodeEndpoints = append(resp.NodeEndpoints, kmsg.ShareFetchResponseNodeEndpoint(a))
	}
	var records []protocol.Region
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			records = append(records, regions[metadata.PartitionID{Topic: t.TopicID, Index: p.Partition}])
		}
	}
	return resp, records
}
