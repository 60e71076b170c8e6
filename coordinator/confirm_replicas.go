package coordinator

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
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

// excludesTakeover reports whether a replica's answer shows that it has not taken the partition over.
// One that only an unclean election could choose may also be absent. Otherwise a broker that died before
// the quorum did would stop all reads, although writes go on.
func (a epochAnswer) excludesTakeover(rival replica.Rival) bool {
	return a == agreeing || a == absent && !rival.Electable
}

// peer is one run of another broker, which is asked about all of this runtime's shards at once.
type peer struct {
	incarnation metadata.UUID
	client      *protocol.Client
	rounds[epochAnswers]
}

// epochAnswers are those of one broker in one round.
type epochAnswers struct {
	absent  bool
	byEpoch map[shardEpoch]epochAnswer
}

type shardEpoch struct {
	index int32
	epoch record.Epoch
}

func (as epochAnswers) on(s *shard) epochAnswer {
	if as.absent {
		return absent
	}
	return as.byEpoch[shardEpoch{s.id.Index, s.epoch}]
}

// askReplicas returns nil if no other replica has taken the shard over. It may return errUnconfirmed.
func (r *Runtime[M]) askReplicas(ctx context.Context, s *shard) error {
	rivals, err := s.partition.Rivals(s.epoch)
	if err != nil {
		return kerr.NotCoordinator
	}
	image := r.Replicas.Image()
	asked := map[replica.Rival]*round[epochAnswers]{}
	for _, rival := range rivals {
		broker := image.Broker(rival.ID)
		// Below format 2 the quorum cannot be asked, so a silent broker outside the ISR would stop all reads.
		if broker != nil && (rival.Electable || image.Format() >= metadata.Format2) {
			asked[rival] = r.peer(broker).join()
		}
	}
	var outcome error
	for rival, round := range asked {
		said := silent
		if round.await(ctx) {
			said = round.outcome.on(s)
		}
		if said == objecting {
			return kerr.NotCoordinator
		}
		if !said.excludesTakeover(rival) {
			outcome = errUnconfirmed
		}
	}
	return outcome
}

// peer returns the way to a broker. There is one for each broker that has been asked.
func (r *Runtime[M]) peer(broker *metadata.Broker) *peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.peers[broker.ID]
	if w != nil && w.incarnation == broker.Incarnation {
		return w
	}
	if w != nil {
		w.client.Close()
	}
	w = &peer{incarnation: broker.Incarnation}
	w.client = protocol.NewClient(r.Dialer, broker.PeerAddr(), r.Replicas.Image().PeerClientID(r.Config.ID, broker))
	w.spawn = r.spawn
	w.exchange = func() epochAnswers {
		heard := r.askEpochs(w.client)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.peers[broker.ID] != w {
			w.client.Close() // it was replaced before this round, which has dialled again
		}
		return heard
	}
	r.peers[broker.ID] = w
	return w
}

// askEpochs asks a broker about the leader epoch of every shard.
func (r *Runtime[M]) askEpochs(client *protocol.Client) epochAnswers {
	topic := kmsg.ListOffsetsRequestTopic{Topic: r.Topic.Name}
	epochs := map[int32]record.Epoch{}
	r.mu.Lock()
	for index, s := range r.shards {
		epochs[index] = s.epoch
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{
			Partition: index, CurrentLeaderEpoch: int32(s.epoch), Timestamp: replica.LatestOffset,
		})
	}
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(r.life, r.Config.CoordinatorWriteTimeout)
	defer cancel()
	resp, err := client.Do(ctx, &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: anyReplicaID, Topics: []kmsg.ListOffsetsRequestTopic{topic}})
	if err != nil {
		return epochAnswers{absent: protocol.Refused(err)}
	}
	heard := epochAnswers{byEpoch: map[shardEpoch]epochAnswer{}}
	for _, t := range resp.(*kmsg.ListOffsetsResponse).Topics {
		for _, p := range t.Partitions {
			heard.byEpoch[shardEpoch{p.Partition, epochs[p.Partition]}] = epochAnswerOf(p.ErrorCode)
		}
	}
	return heard
}

func epochAnswerOf(code int16) epochAnswer {
	switch code {
	case 0, kerr.UnknownLeaderEpoch.Code: // the second has yet to learn of the epoch in question
		return agreeing
	case kerr.FencedLeaderEpoch.Code:
		return objecting
	}
	return silent
}
