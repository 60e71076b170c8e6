package handlers

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol"
)

// fetch serves Fetch 4-18.
//
//	5: the log start offset
//	6: KAFKA_STORAGE_ERROR
//	7: sessions (KIP-227)
//	9: the leader epoch that the client expects
//	11: a follower may answer a consumer
//	12: the last fetched epoch, and where it diverges
//	13: topic ids
//	15: a follower's broker epoch (KIP-903)
//	16: the current leader's address (KIP-951)
func (b *Broker) fetch(ctx context.Context, c *protocol.Call, req *kmsg.FetchRequest) protocol.Reply {
	from := replica.Caller{Principal: c.Principal}
	switch rights := b.rightsOf(c); {
	case !isIsolationLevel(req.IsolationLevel):
		resp := refuseFetch(req, kerr.InvalidRequest)
		resp.ErrorCode = kerr.InvalidRequest.Code
		return protocol.Reply{Body: resp}
	case replica.IsFollowers(req):
		if !rights.MayReplicate() {
			return protocol.Reply{Body: refuseFetch(req, kerr.TopicAuthorizationFailed)}
		}
	case !rights.Unbound():
		from.MayRead = func(image *metadata.Image, topic string) bool {
			return b.ACLs.For(image, c).May(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, topic)
		}
	}
	connection := fetchConnection{Call: c}
	resp, records := b.Replicas.Fetch(ctx, req, from, &connection)
	var leaders leaderHints
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			switch p := &t.Partitions[i]; {
			case p.ErrorCode == 0:
			case p.ErrorCode == kerr.KafkaStorageError.Code && req.Version < 6:
				p.ErrorCode = kerr.NotLeaderForPartition.Code
			case req.Version >= 16:
				leaders.add(b.Replicas.Image(), p.CurrentLeader.LeaderID, b.Addresses.For(c))
			default:
				p.CurrentLeader.Default()
			}
		}
	}
	for _, a := range leaders {
		resp.Brokers = append(resp.Brokers, kmsg.FetchResponseBroker(a))
	}
	reply := protocol.Reply{Body: resp, Records: records}
	if connection.unparked && !slices.ContainsFunc(records, func(r protocol.Region) bool { return r != nil }) {
		reply.Throttle = min(time.Duration(req.MaxWaitMillis)*time.Millisecond, maxPollInterval)
	}
	return reply
}

// maxPollInterval is how long a consumer's next fetch stays unread after a fetch that found no records and could not park
// for lack of memory. Without that delay, the consumer would poll in a tight loop.
const maxPollInterval = 500 * time.Millisecond

// fetchConnection records whether a fetch could not park for lack of memory.
type fetchConnection struct {
	*protocol.Call
	unparked bool
}

func (c *fetchConnection) Park() bool {
	c.unparked = !c.Call.Park()
	return !c.unparked
}

// isIsolationLevel reports whether a level is read_uncommitted or read_committed.
func isIsolationLevel(level int8) bool { return level == 0 || level == 1 }

// refuseFetch fails every partition, and leaves alone the session that the request names.
func refuseFetch(req *kmsg.FetchRequest, why *kerr.Error) *kmsg.FetchResponse {
	resp := kmsg.NewPtrFetchResponse()
	for _, t := range req.Topics {
		answers := kmsg.FetchResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			out := kmsg.NewFetchResponseTopicPartition()
			out.Partition, out.ErrorCode, out.HighWatermark = p.Partition, why.Code, -1
			out.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{} // not null, as in Kafka
			answers.Partitions = append(answers.Partitions, out)
		}
		resp.Topics = append(resp.Topics, answers)
	}
	return resp
}
