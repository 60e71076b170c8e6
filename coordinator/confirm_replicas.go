package coordinator

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol"
)

// anyReplicaID lets a follower answer ListOffsets. Every release compares the leader epoch in that
// request with its own.
const anyReplicaID = -2

// epochAnswer is what another replica has shown of a leader epoch.
type epochAnswer int

const (
	// silent replicas have said nothing of use.
	silent epochAnswer = iota
	// absent replicas have no process: their port refuses connections.
	absent
	// agreeing replicas know of no later epoch, and so have not led in one.
	agreeing
	// objecting replicas know of a later epoch.
	objecting
)

// excludesTakeover reports whether a replica's answer shows that it has not taken the partition over. For a replica that
// only an unclean election could choose, it is enough to be absent. Otherwise a broker that died before the quorum did would
// stop all reads, although writes go on.
func (a epochAnswer) excludesTakeover(rival replica.Rival) bool {
	return a == agreeing || a == absent && !rival.Electable
}

// peer is one incarnation of another broker. It is asked about many claims in one request.
type peer struct {
	incarnation metadata.UUID
	client      *protocol.Client
	rounds[epochAnswers]
}

// epochAnswers are the answers of one broker in one round.
type epochAnswers struct {
	absent  bool
	byClaim map[replica.Claim]epochAnswer
}

func (as epochAnswers) on(claim replica.Claim) epochAnswer {
	if as.absent {
		return absent
	}
	return as.byClaim[claim]
}

// askReplicas returns nil if no other replica has taken the partition over. It may return errUnconfirmed.
func (r *Runtime[M]) askReplicas(ctx context.Context, claim replica.Claim) error {
	rivals, err := claim.Partition.Rivals(claim.Epoch)
	if err != nil {
		return kerr.NotCoordinator
	}
	image := r.Replicas.Image()
	asked := map[replica.Rival]*round[epochAnswers]{}
	for _, rival := range rivals {
		broker := image.Broker(rival.ID)
		// Below format 2 the quorum cannot be asked, so a silent broker outside the ISR would stop all reads.
		if broker != nil && (rival.Electable || image.Format() >= metadata.Format2) {
			asked[rival] = r.peer(broker).join(claim)
		}
	}
	var outcome error
	for rival, round := range asked {
		answer := silent
		if round.await(ctx) {
			answer = round.outcome.on(claim)
		}
		if answer == objecting {
			return kerr.NotCoordinator
		}
		if !answer.excludesTakeover(rival) {
			outcome = errUnconfirmed
		}
	}
	return outcome
}

// peer returns the peer for a broker's present incarnation, and creates it on first use.
func (r *Runtime[M]) peer(broker *metadata.Broker) *peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.peers[broker.ID]
	if p != nil && p.incarnation == broker.Incarnation {
		return p
	}
	if p != nil {
		p.client.Close()
	}
	p = &peer{incarnation: broker.Incarnation}
	p.client = protocol.NewClient(r.Dialer, broker.PeerAddr(), r.Replicas.Image().PeerClientID(r.Config.ID, broker))
	p.spawn = r.spawn
	p.exchange = func(claims []replica.Claim) epochAnswers {
		answers := r.askEpochs(p.client, claims)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.peers[broker.ID] != p {
			p.client.Close() // The peer was replaced before this round, which opened its connection again.
		}
		return answers
	}
	r.peers[broker.ID] = p
	return p
}

// askEpochs asks a broker about the leader epoch of each claim. If two claims are for one partition, it asks only about the
// later one.
func (r *Runtime[M]) askEpochs(client *protocol.Client, claims []replica.Claim) epochAnswers {
	asked := map[replica.TopicPartition]replica.Claim{}
	for _, claim := range claims {
		asked[claim.Name()] = claim
	}
	partitions := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for name, claim := range asked {
		partitions[name.Topic] = append(partitions[name.Topic], kmsg.ListOffsetsRequestTopicPartition{
			Partition: name.Index, CurrentLeaderEpoch: int32(claim.Epoch), Timestamp: replica.LatestOffset,
		})
	}
	req := &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: anyReplicaID}
	for topic, list := range partitions {
		req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: list})
	}

	ctx, cancel := context.WithTimeout(r.life, r.WriteTimeout)
	defer cancel()
	resp, err := client.Do(ctx, req)
	if err != nil {
		return epochAnswers{absent: protocol.Refused(err)}
	}
	answers, format := epochAnswers{byClaim: map[replica.Claim]epochAnswer{}}, r.Replicas.Image().Format()
	for _, t := range resp.(*kmsg.ListOffsetsResponse).Topics {
		for _, p := range t.Partitions {
			answers.byClaim[asked[replica.TopicPartition{Topic: t.Topic, Index: p.Partition}]] = epochAnswerOf(p.ErrorCode, format)
		}
	}
	return answers
}

func epochAnswerOf(code int16, format metadata.Format) epochAnswer {
	switch code {
	case 0, kerr.UnknownLeaderEpoch.Code: // With the second code, the replica has yet to learn of the epoch.
		return agreeing
	case kerr.FencedLeaderEpoch.Code:
		return objecting
	case kerr.TopicAuthorizationFailed.Code:
		// A release of format 1 asks for Describe on the topic, which a broker need not have. To wait for
		// its agreement would stop all reads until it is upgraded.
		if format < metadata.Format2 {
			return agreeing
		}
	}
	return silent
}
