package sim

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// send sends an operator's request in the background. During faults it may fail, or take effect late.
func (s *simulation) send(m *Machine, req kmsg.Request) {
	s.background.Go(func() { _, _ = Try[kmsg.Response](m, req, 5*time.Second) })
}

func (s *simulation) anyBroker() *Machine { return pick(s.rand, s.Brokers()...) }

// drawFactor returns a replication factor large enough for min.insync.replicas to mean what it says.
func (s *simulation) drawFactor() int {
	return max(pick(s.rand, 2, 3, 3, 3, s.Layout.Brokers), s.minISR)
}

func (s *simulation) drawReplicas(factor int) (replicas []int32) {
	for _, i := range s.rand.Perm(s.Layout.Brokers)[:factor] {
		replicas = append(replicas, int32(i+1))
	}
	return replicas
}

func (s *simulation) reassign() { s.assign(s.anyPartition(), s.drawReplicas(s.drawFactor())) }

func (s *simulation) cancelReassignment() {
	for p := range s.Metadata().Partitions() {
		if len(p.Adding)+len(p.Removing) > 0 {
			s.assign(p, nil)
		}
	}
}

func (s *simulation) assign(p *metadata.Partition, replicas []int32) {
	if p == nil {
		return
	}
	t := s.Metadata().Topic(p.ID.Topic)
	s.History.Add("reassign %s to %v", t.Describe(p.ID.Index), replicas)
	s.send(s.anyBroker(), &kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
		{Topic: t.Name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: p.ID.Index, Replicas: replicas}}},
	}})
}

func (s *simulation) electPreferred() {
	s.History.Add("elect the preferred leaders")
	s.send(s.anyBroker(), &kmsg.ElectLeadersRequest{Version: 2})
}

// deleteRecords deletes some of what both the consumer and the pipeline have read.
func (s *simulation) deleteRecords() {
	t := s.topics[0] // the one that is neither compacted nor made again
	index := s.rand.Int32N(t.partitions)
	p := s.Metadata().Topic(t.id).Partition(index)
	if p.Leader == ids.NoNode {
		return
	}
	offset := t.models[index].allowDeletion(s.rand, s.pipeline.model.copiedBelow(index))
	s.History.Add("delete the records of %s-%d below %d", t.name, index, offset)
	s.send(s.Node(p.Leader), &kmsg.DeleteRecordsRequest{TimeoutMillis: 1000, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: t.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: index, Offset: offset}}},
	}})
}

// remakeTopic deletes the last topic under its clients' feet, and has it made again.
func (s *simulation) remakeTopic() {
	if t := s.topics[len(s.topics)-1]; t.phase == serving {
		s.History.Add("delete %s", t.name)
		t.phase = deleting
		for _, l := range t.models {
			l.void()
		}
	}
}

func (s *simulation) createTopics() {
	s.topics = []*topic{
		{name: "plain", partitions: 2},
		{name: "remade", partitions: 1, compact: s.rand.IntN(2) == 0},
	}
	s.until("the topics exist", s.recovered)
}

// advanceTopics takes each topic that is not being served one step further.
func (s *simulation) advanceTopics() {
	for _, t := range s.topics {
		if t.phase == serving {
			continue
		}
		existing, due := s.Metadata().TopicNamed(t.name), !time.Now().Before(t.nextTry)
		if due {
			t.nextTry = time.Now().Add(time.Second)
		}
		switch {
		case t.phase == deleting && s.Metadata().Topic(t.id) == nil:
			t.stopClients()
			t.phase = creating
		case t.phase == deleting && due:
			s.send(s.anyBroker(), &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: t.id}}})
		case t.phase == creating && existing == nil && due:
			s.send(s.anyBroker(), s.creation(t))
		case t.phase == creating && existing != nil && s.knownEverywhere(existing.ID):
			s.History.Add("%s exists", t.name)
			t.id, t.phase = existing.ID, serving
			t.startClients(s)
		}
	}
}

// knownEverywhere reports whether a new client can no longer be told of a topic's predecessor.
func (s *simulation) knownEverywhere(id metadata.UUID) bool {
	for _, m := range s.Brokers() {
		if m.Running() && m.Fleet.Node().Metadata().Topic(id) == nil {
			return false
		}
	}
	return true
}

func (s *simulation) creation(t *topic) *kmsg.CreateTopicsRequest {
	want := kmsg.CreateTopicsRequestTopic{Topic: t.name, NumPartitions: -1, ReplicationFactor: -1}
	factor := s.drawFactor()
	for i := range t.partitions {
		want.ReplicaAssignment = append(want.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: i, Replicas: s.drawReplicas(factor)})
	}
	set := func(name, value string) {
		want.Configs = append(want.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	if s.Tiered && !t.compact {
		set("remote.storage.enable", "true")
		set("internal.segment.bytes", pick(s.rand, "1000", "2000"))
		set("local.retention.bytes", pick(s.rand, "1", "1000"))
		set("local.retention.ms", pick(s.rand, "-2", "700"))
	} else {
		set("internal.segment.bytes", pick(s.rand, "2000", "1000000"))
	}
	if t.compact {
		set("cleanup.policy", "compact")
		set("min.cleanable.dirty.ratio", "0.01")
	}
	return &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{want}}
}
