package handlers

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// txnOffsetCommit serves TxnOffsetCommit 0-6. The offsets count once the transaction commits.
//
//	2: leader epochs
//	3: the member that the offsets are committed for (KIP-447)
//	4: TRANSACTION_ABORTABLE
//	5: the request itself adds the group to the transaction (KIP-890)
//	6: topic ids instead of names, GROUP_ID_NOT_FOUND and STALE_MEMBER_EPOCH (KIP-1319)
func (b *Broker) txnOffsetCommit(ctx context.Context, c *protocol.Call, req *kmsg.TxnOffsetCommitRequest) protocol.Reply {
	c.Release()
	commit := group.CommitRequest{
		Committer: group.Committer{
			Identity: group.Identity{
				Group: req.Group, MemberID: req.MemberID, InstanceID: deref(req.InstanceID), Generation: req.Generation,
			},
			Transactional: true, Version: req.Version,
		},
		Transaction: replica.Transaction{
			ID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch, Implicit: req.Version >= 5,
			Silence: silenceOf(c),
		},
		RetentionMillis: -1, ByID: req.Version >= 6,
	}
	image := b.Member.Image()
	rights := b.ACLs.For(image, c)
	denied := authorizeTxnOffsets(rights, req.TransactionalID, req.Group)
	if denied == nil &&
		b.Txns.RejectAbandonedOffsets(ctx, c, commit.Transaction, b.Groups.LastAbsence(b.Groups.ShardOf(req.Group))) != nil {
		return protocol.Reply{Close: true}
	}
	for _, t := range req.Topics {
		err := denied
		if err == nil {
			err = authorizeOffsetsTopic(rights, kmsg.ACLOperationRead, image, commit.ByID, t.Topic, t.TopicID)
		}
		for _, p := range t.Partitions {
			commit.Offsets = append(commit.Offsets, group.Offset{
				Target:   offsetTarget(t.Topic, t.TopicID, p.Partition),
				Position: group.Position{Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: deref(p.Metadata)},
				Err:      err,
			})
		}
	}
	b.Groups.Commit(ctx, commit)

	resp, outcomes := kmsg.NewPtrTxnOffsetCommitResponse(), commit.Offsets
	for _, t := range req.Topics {
		answers := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			answers[i] = kmsg.TxnOffsetCommitResponseTopicPartition{
				Partition: p.Partition, ErrorCode: txnCommitCode(outcomes[i].Err, req.Version),
			}
		}
		outcomes = outcomes[len(answers):]
		resp.Topics = append(resp.Topics, kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: answers})
	}
	return protocol.Reply{Body: resp}
}

// txnCommitCode turns an error into a code that a producer of the given version knows.
func txnCommitCode(err error, version int16) int16 {
	code := errcode.Of(err)
	switch code {
	case kerr.ProducerFenced.Code:
		return kerr.InvalidProducerEpoch.Code
	case kerr.TransactionAbortable.Code:
		if version < 4 {
			return kerr.InvalidTxnState.Code
		}
	case kerr.GroupIDNotFound.Code, kerr.StaleMemberEpoch.Code:
		if version < 6 && !errors.Is(err, group.ErrShareGroup) {
			return kerr.IllegalGeneration.Code
		}
	case kerr.ConcurrentTransactions.Code, kerr.CoordinatorLoadInProgress.Code:
		// Not every client retries CONCURRENT_TRANSACTIONS here, and the oldest fail on
		// COORDINATOR_LOAD_IN_PROGRESS (KAFKA-7296).
		if version < 2 {
			return kerr.CoordinatorNotAvailable.Code
		}
		return kerr.CoordinatorLoadInProgress.Code
	}
	return code
}
