package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/advertise"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
	"github.com/kserve-broker/kserve/security/acl"
)

// zstdProduce is the Produce version from which a batch may be in zstd.
const zstdProduce = 7

// leastProofWait is how long a refused write may wait for this broker to confirm that it still leads, even if the
// request's timeout is shorter.
const leastProofWait = time.Second

// produce serves Produce 3-13. It appends at once and leaves any waiting to the reply, so that the
// connection's next produce is not held up. A partition that is named twice takes both batches, where
// Kafka silently drops the first.
//
//	0-2: message sets, only as a release before 4.0
//	4: KAFKA_STORAGE_ERROR
//	5: the log start offset
//	7: zstd
//	8: errors of single records
//	10: the current leader, with NOT_LEADER_OR_FOLLOWER (KIP-951)
//	11: TRANSACTION_ABORTABLE
//	12: a write adds its partition to the transaction (KIP-890)
//	13: topic ids
func (b *Broker) produce(ctx context.Context, c *protocol.Call, req *kmsg.ProduceRequest) protocol.Reply {
	req.Topics = joinTopics(req.Topics, func(t *kmsg.ProduceRequestTopic) (topicRef, *[]kmsg.ProduceRequestTopicPartition) {
		return topicRef{t.Topic, t.TopicID}, &t.Partitions
	})
	image := b.Member.Image()
	rights := b.ACLs.For(image, c)
	requestErr := checkTransactional(rights, req)
	var guards verificationGuards
	if req.TransactionID != nil && requestErr == nil {
		guards, requestErr = b.verifyTransaction(ctx, c, rights, image, req)
	}
	if errors.Is(requestErr, replica.ErrMaybeGivenUp) {
		return protocol.Reply{Close: true} // Closing also drops the retries that wait behind this request.
	}
	r := &produceReply{b: b, client: b.Addresses.For(c), silent: req.Acks == 0}
	r.Version, r.Topics = req.Version, make([]kmsg.ProduceResponseTopic, len(req.Topics))
	for i := range req.Topics {
		in, out := &req.Topics[i], &r.Topics[i]
		t, topicErr := produceTopic(rights, image, req, in)
		if requestErr != nil {
			topicErr = requestErr
		}
		out.Topic, out.TopicID = in.Topic, in.TopicID
		out.Partitions = make([]kmsg.ProduceResponseTopicPartition, len(in.Partitions))
		for j, data := range in.Partitions {
			w := pendingWrite{topic: t, out: &out.Partitions[j]}
			w.out.Default()
			w.out.Partition = data.Partition
			err := topicErr
			if err == nil {
				err = b.append(&w, data, req, guards)
			}
			w.unconfirmed, _ = errors.AsType[*replica.UnconfirmedError](err)
			if w.unconfirmed != nil || err == nil && !w.Settled() {
				r.pending = append(r.pending, w)
			} else {
				r.setResult(&w, err)
			}
			if code := w.out.ErrorCode; code == kerr.MessageTooLarge.Code || code == kerr.RecordListTooLarge.Code {
				c.Warn("refusing a batch that is too large for topic "+t.Name, slog.String("cause", deref(w.out.ErrorMessage)))
			}
			if r.silent && w.out.ErrorCode != 0 {
				c.Explain(silentFailure(t, in, w.out))
			}
		}
	}

	r.Topics = slices.DeleteFunc(r.Topics, func(t kmsg.ProduceResponseTopic) bool { return len(t.Partitions) == 0 })

	var reply protocol.Reply
	if !r.silent {
		reply.Body = &r.ProduceResponse
	}
	if len(r.pending) > 0 {
		r.deadline, reply.Await = time.Now().Add(millis(req.TimeoutMillis)), r.await
	} else {
		reply.Close = !r.keepOpen()
	}
	return reply
}

// silentFailure says why the connection of a produce with acks=0 is closed. The topic is nil if it is unknown or denied.
func silentFailure(t *metadata.Topic, in *kmsg.ProduceRequestTopic, out *kmsg.ProduceResponseTopicPartition) protocol.Cause {
	cause := protocol.Cause{Code: kerr.NetworkException.Code, Topic: in.Topic}
	if t != nil {
		cause.Topic = t.Name
	}
	cause.Text = fmt.Sprintf("with acks=0 the connection is closed in place of %s for partition %d",
		protocol.ErrorName(out.ErrorCode), out.Partition)
	if out.ErrorMessage != nil {
		cause.Text += ": " + *out.ErrorMessage
	}
	return cause
}

// produceTopic finds the topic that a request writes to, if it may.
func produceTopic(
	rights acl.Rights, image *metadata.Image, req *kmsg.ProduceRequest, in *kmsg.ProduceRequestTopic,
) (t *metadata.Topic, _ error) {
	name := in.Topic
	if req.Version < 13 {
		t = image.TopicNamed(name)
	} else {
		t = image.Topic(in.TopicID)
		if t == nil {
			return nil, kerr.UnknownTopicID
		}
		name = t.Name
	}
	switch {
	case !rights.May(kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, name):
		return nil, kerr.TopicAuthorizationFailed
	case t == nil:
		return nil, kerr.UnknownTopicOrPartition
	}
	return t, nil
}

// append writes one partition's batch, and stores the result in w.
func (b *Broker) append(
	w *pendingWrite, data kmsg.ProduceRequestTopicPartition, req *kmsg.ProduceRequest, guards verificationGuards,
) error {
	if req.Version < batchProduce && w.topic.Partition(data.Partition) != nil {
		converted, err := b.Replicas.Codecs().FromMessageSet(data.Records)
		if err != nil {
			return err
		}
		data.Records = converted
	}
	if err := checkBatch(w.topic, data, req.Version); err != nil {
		return err
	}
	p, err := b.replica(w.topic, data.Partition)
	if err = cmp.Or(checkWrite(w.topic, req), err); err != nil {
		return forProducer(cmp.Or(guards[p].Err(), err), data.Records, req.Version)
	}
	if _, known := guards[p]; guards != nil && !known {
		return kerr.NotLeaderForPartition // The replica came to this broker during the wait for the coordinator.
	}
	w.AppendResult, err = p.Append(replica.Write{
		Records: data.Records, AllReplicas: req.Acks == -1, AllowZstd: req.Version >= zstdProduce, Guard: guards[p],
	})
	if err = forProducer(err, data.Records, req.Version); err != nil && tellsLogStart(err) {
		w.out.LogStartOffset = logStart(p)
	}
	return err
}

// checkBatch finds what is wrong with a batch before its transaction is looked at.
func checkBatch(t *metadata.Topic, data kmsg.ProduceRequestTopicPartition, version int16) error {
	if t.Partition(data.Partition) == nil {
		return kerr.UnknownTopicOrPartition
	}
	_, malformed := record.Sole(data.Records, version >= zstdProduce)
	return malformed
}

// checkWrite finds the other faults that do not depend on which broker gets the write, in the order in which Kafka checks them.
func checkWrite(t *metadata.Topic, req *kmsg.ProduceRequest) error {
	switch {
	case req.Acks < -1 || req.Acks > 1:
		return kerr.InvalidRequiredAcks
	case metadata.IsInternal(t.Name):
		return errcode.New(kerr.InvalidTopicException, "Only the brokers write to %s.", t.Name)
	}
	return nil
}

// tellsLogStart reports whether Kafka gives the log start with a replica's refusal. From it a
// producer can tell that retention has removed its earlier writes.
func tellsLogStart(refusal error) bool {
	switch errcode.Of(refusal) {
	case kerr.NotLeaderForPartition.Code, kerr.KafkaStorageError.Code, kerr.CorruptMessage.Code,
		kerr.MessageTooLarge.Code, kerr.RecordListTooLarge.Code:
		return false
	}
	_, early := errors.AsType[verificationError](refusal)
	return !early
}

// logStart returns the first offset of a partition that this broker leads, or else -1.
func logStart(p *replica.Partition) int64 {
	found, err := p.FindOffset(context.Background(), replica.OffsetQuery{Timestamp: replica.EarliestOffset, LeaderEpoch: record.NoEpoch})
	if err != nil {
		return -1
	}
	return int64(found.Offset)
}

// produceReply is a response that may still have writes to wait for.
type produceReply struct {
	kmsg.ProduceResponse
	b      *Broker
	client advertise.Client
	// silent is acks=0, where closing the connection is the only way to report a failure.
	silent, failed bool
	pending        []pendingWrite
	deadline       time.Time
	leaders        leaderHints
}

type pendingWrite struct {
	replica.AppendResult
	topic *metadata.Topic
	out   *kmsg.ProduceResponseTopicPartition
	// unconfirmed is set in place of the AppendResult if the write was refused, and that refusal is valid only
	// once this broker has confirmed that it still leads.
	unconfirmed *replica.UnconfirmedError
}

func (r *produceReply) keepOpen() bool { return !r.silent || !r.failed }

func (r *produceReply) await(ctx context.Context) bool {
	var proofDeadline time.Time
	for i := range r.pending {
		w := &r.pending[i]
		if w.unconfirmed != nil {
			if proofDeadline.IsZero() {
				proofDeadline = time.Now().Add(max(time.Until(r.deadline), leastProofWait))
			}
			r.setResult(w, r.confirmRefusal(ctx, w, proofDeadline))
		} else {
			r.setResult(w, w.Wait(ctx, r.deadline))
		}
	}
	return r.keepOpen()
}

// confirmRefusal returns the write's error if this broker confirms that it leads. Otherwise it returns
// NOT_LEADER_OR_FOLLOWER, which makes the producer look for the leader.
func (r *produceReply) confirmRefusal(ctx context.Context, w *pendingWrite, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if r.b.Txns.Confirm(ctx, w.unconfirmed.Claim) != nil {
		w.out.LogStartOffset = -1
		return kerr.NotLeaderForPartition
	}
	return w.unconfirmed.Err
}

// setResult fills in one partition's answer.
func (r *produceReply) setResult(w *pendingWrite, err error) {
	out := w.out
	if err == nil {
		out.BaseOffset, out.LogAppendTime, out.LogStartOffset = int64(w.Offset), w.AppendTime, int64(w.LogStart)
		return
	}
	r.failed = true
	out.BaseOffset, out.ErrorCode, out.ErrorMessage = -1, errcode.Of(err), errcode.Message(err)
	if bad, ok := errors.AsType[*record.RecordErrors](err); ok {
		for _, e := range bad.Records {
			out.ErrorRecords = append(out.ErrorRecords, kmsg.ProduceResponseTopicPartitionErrorRecord{
				RelativeOffset: e.Index, ErrorMessage: &e.Message,
			})
		}
	}
	if out.ErrorCode == kerr.KafkaStorageError.Code && r.Version < 4 {
		out.ErrorCode = kerr.NotLeaderForPartition.Code
	}
	if out.ErrorCode == kerr.NotLeaderForPartition.Code && r.Version >= 10 {
		r.pointToLeader(w)
	}
}

func (r *produceReply) pointToLeader(w *pendingWrite) {
	image := r.b.Replicas.Image()
	p := image.Partition(metadata.PartitionID{Topic: w.topic.ID, Index: w.out.Partition})
	if p == nil {
		return
	}
	w.out.CurrentLeader.LeaderID, w.out.CurrentLeader.LeaderEpoch = int32(p.Leader), int32(p.LeaderEpoch)
	known := len(r.leaders)
	r.leaders.add(image, int32(p.Leader), r.client)
	for _, a := range r.leaders[known:] {
		r.Brokers = append(r.Brokers, kmsg.ProduceResponseBroker(a))
	}
}
