// Package topology holds what a streams group knows of its application (KIP-1071): the topics that each subtopology
// reads and writes. From that and the cluster's topics it works out the internal topics' partitions and the tasks.
//
// It has no state, clock or I/O. It is part of the broker's insides and may change in any release.
package topology

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol/errcode"
)

// These limits bound the work of [Topology.Configure] and of the assignor, for which a shard's other groups wait.
// A topology beyond them gets STREAMS_INVALID_TOPOLOGY.
const (
	maxSubtopologies = 1_000
	maxTopics        = 10_000 // A topic counts once for each mention.
	maxTasks         = 100_000
)

// Topology is an application's topology. It never changes once it is made.
type Topology struct {
	Epoch int32
	// Subtopologies are in the order of their ids, which are distinct.
	Subtopologies []Subtopology
}

// Subtopology is a part of a topology that is connected to the others only through topics.
type Subtopology struct {
	ID string
	// Sources are the input topics that the application's user creates.
	Sources            []string
	RepartitionSources []InternalTopic
	RepartitionSinks   []string
	Changelogs         []InternalTopic
	CopartitionGroups  []CopartitionGroup
}

// InternalTopic is a topic that is created for the application.
type InternalTopic struct {
	Name string
	// Partitions is 0 unless the application fixes the count, and ReplicationFactor is 0 for the cluster's default.
	Partitions        int32
	ReplicationFactor int16
	Configs           []KeyValue
}

// KeyValue is a setting or a tag.
type KeyValue struct{ Key, Value string }

// CopartitionGroup is some of a subtopology's inputs that are joined, and so must have equally many partitions.
// The numbers are indexes into the subtopology's lists of the same names.
type CopartitionGroup struct {
	Sources, RepartitionSources []int16
}

// Task is one partition of each of a subtopology's inputs.
type Task struct {
	Subtopology string
	Partition   int32
}

// Compare orders tasks by subtopology, and then by partition.
func (t Task) Compare(other Task) int {
	return cmp.Or(compareIDs(t.Subtopology, other.Subtopology), cmp.Compare(t.Partition, other.Partition))
}

// compareIDs puts "9" before "10", because Kafka Streams numbers its subtopologies.
func compareIDs(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) }

// FromRequest returns the topology of a heartbeat. The result does not keep the request's frame alive.
func FromRequest(req *kmsg.StreamsGroupHeartbeatRequestTopology) *Topology {
	t := &Topology{Epoch: req.Epoch}
	for _, in := range req.Subtopologies {
		s := Subtopology{
			ID: in.SubtopologyID, Sources: in.SourceTopics, RepartitionSinks: in.RepartitionSinkTopics,
			RepartitionSources: internalTopics(in.RepartitionSourceTopics), Changelogs: internalTopics(in.StateChangelogTopics),
		}
		for _, g := range in.CopartitionGroups {
			s.CopartitionGroups = append(s.CopartitionGroups, CopartitionGroup{g.SourceTopics, g.RepartitionSourceTopics})
		}
		t.Subtopologies = append(t.Subtopologies, s)
	}
	slices.SortFunc(t.Subtopologies, func(a, b Subtopology) int { return compareIDs(a.ID, b.ID) })
	return t
}

func internalTopics(infos []kmsg.TopicInfo) (topics []InternalTopic) {
	for _, info := range infos {
		t := InternalTopic{Name: info.Topic, Partitions: info.NumPartitions, ReplicationFactor: info.ReplicationFactor}
		for _, c := range info.Configs {
			t.Configs = append(t.Configs, KeyValue{c.Key, c.Value})
		}
		topics = append(topics, t)
	}
	return topics
}

// Check returns STREAMS_INVALID_TOPOLOGY for the faults that show without the cluster's topics.
func (t *Topology) Check() error {
	mentions := 0
	for i, s := range t.Subtopologies {
		if i > 0 && s.ID == t.Subtopologies[i-1].ID {
			return invalid("Two subtopologies have the id %.100q: give each its own.", s.ID)
		}
		if err := s.check(); err != nil {
			return err
		}
		mentions += len(s.topics())
	}
	if len(t.Subtopologies) > maxSubtopologies || mentions > maxTopics {
		return invalid("A topology may have %d subtopologies and name %d topics: split the application.", maxSubtopologies, maxTopics)
	}
	return nil
}

func (s *Subtopology) check() error {
	for _, changelog := range s.Changelogs {
		if changelog.Partitions != 0 {
			return invalid("The changelog topic %s has a partition for each task: leave its partition count at 0.", changelog.Name)
		}
	}
	for _, source := range s.RepartitionSources {
		if source.Partitions < 0 {
			return invalid("The repartition topic %s has a negative partition count: give 0 to have it worked out.", source.Name)
		}
	}
	for _, g := range s.CopartitionGroups {
		if !areIndexes(g.Sources, len(s.Sources)) || !areIndexes(g.RepartitionSources, len(s.RepartitionSources)) {
			return invalid("A copartition group of subtopology %.100q has an index beyond the subtopology's topics.", s.ID)
		}
	}
	return nil
}

func areIndexes(indexes []int16, length int) bool {
	return !slices.ContainsFunc(indexes, func(i int16) bool { return i < 0 || int(i) >= length })
}

func invalid(format string, args ...any) error {
	return errcode.New(kerr.StreamsInvalidTopology, format, args...)
}

// Subtopology returns the subtopology with an id, or nil.
func (t *Topology) Subtopology(id string) *Subtopology {
	i, found := slices.BinarySearchFunc(t.Subtopologies, id, func(s Subtopology, id string) int { return compareIDs(s.ID, id) })
	if !found {
		return nil
	}
	return &t.Subtopologies[i]
}

// Topics names every topic of the topology once, in order.
func (t *Topology) Topics() (names []string) {
	for _, s := range t.Subtopologies {
		names = append(names, s.topics()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Readers gives, for each topic that the application reads, the id of the subtopology that does.
func (t *Topology) Readers() map[string]string {
	readers := map[string]string{}
	for _, s := range t.Subtopologies {
		for _, name := range s.Inputs() {
			readers[name] = s.ID
		}
	}
	return readers
}

// Inputs names the topics that the subtopology reads.
func (s *Subtopology) Inputs() []string {
	return slices.Concat(s.Sources, namesOf(s.RepartitionSources))
}

func (s *Subtopology) topics() []string {
	return slices.Concat(s.Inputs(), s.RepartitionSinks, namesOf(s.Changelogs))
}

func namesOf(topics []InternalTopic) (names []string) {
	for _, t := range topics {
		names = append(names, t.Name)
	}
	return names
}
