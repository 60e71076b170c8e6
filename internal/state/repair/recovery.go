package repair

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log"
)

// Lost entries may have given out numbers that no log shows, and clients may still hold them. The sequel
// continues this far above all that is known.
const (
	producerIDGap  = 1 << 24
	leaderEpochGap = 1 << 12
	brokerEpochGap = 1 << 20
)

const (
	// maxPartitions is the most that a cluster holds, so a directory with a higher number is none of its logs.
	maxPartitions = 1_000_000
	// maxProducerID keeps an id that a client has made up from using up all the others.
	maxProducerID = 1 << 62
)

const (
	cleanupPolicy = "cleanup.policy"
	unlimited     = "-1"
)

// recovery is the metadata with which a node goes on when the last entries are lost. Making it changes no file.
type recovery struct {
	*metadata.Draft
	base *metadata.Image
	// brokers are the nodes whose logs it takes into account.
	brokers []*node
	notes   []string // for the operator
	err     error
}

// newRecovery begins a new term at once, so that no mark of a lost entry is taken for one of the sequel's history.
// Its index is past all that the files of the voter and the brokers name.
func newRecovery(base *metadata.Image, voter *node, brokers ...*node) *recovery {
	s := &recovery{Draft: base.Edit(), base: base, brokers: brokers}
	s.Index = max(base.Index, voter.log.HighestIndex(), 1) + 1
	for _, n := range brokers {
		s.Index = max(s.Index, n.log.HighestIndex()+1, n.evidence().Entry+1)
	}
	if base.Format() >= metadata.Format2 {
		s.apply(&metadata.TermBegun{ID: metadata.NewUUID(), Last: s.Index})
	}
	return s
}

func (s *recovery) apply(r metadata.Record) { s.err = errors.Join(s.err, s.Apply(r)) }

func (s *recovery) notef(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// adoptTopics adds the topics and partitions that the brokers' logs show and the metadata lacks.
func (s *recovery) adoptTopics() {
	logs := s.logs()
	// Of two topics with one name, the later takes the place of the earlier.
	slices.SortStableFunc(logs, func(a, b *log.Examined) int { return cmp.Compare(a.Assignment.Index, b.Assignment.Index) })
	partitions := map[metadata.UUID]int32{}
	for _, e := range logs {
		// If the metadata has come as far as the log's assignment, it has the topic or has deleted it.
		deleted := s.base.Includes(metadata.Mark{Term: e.Assignment.Term, Index: e.Assignment.Index})
		switch {
		case metadata.CheckTopicName(e.ID.Topic) != nil || e.ID.Partition >= maxPartitions:
			continue
		case s.Topic(e.ID.TopicID) != nil:
		case deleted || s.base.Topic(e.ID.TopicID) != nil || s.nameIsTaken(e, logs):
			continue
		default:
			s.addTopic(e.ID)
		}
		partitions[e.ID.TopicID] = max(partitions[e.ID.TopicID], e.ID.Partition+1)
	}
	for _, t := range s.topics() {
		count := partitions[t.ID]
		if count <= t.Len() {
			continue
		}
		if metadata.IsInternal(t.Name) {
			count = s.keys().partitions(t.ID, count)
			s.notef("topic %s is back with %d partitions", t.Name, count)
		} else {
			s.notef("topic %s is back with %d partitions; add any later ones, which had no records, before keyed records are produced",
				t.Name, count)
		}
		holders := s.brokersByPartition(t.ID)
		// A partition without logs is placed like the one that has the most.
		widest := slices.MaxFunc(slices.Collect(maps.Values(holders)), func(a, b []ids.Node) int {
			return cmp.Or(cmp.Compare(len(a), len(b)), slices.Compare(a, b))
		})
		for index := t.Len(); index < count; index++ {
			id := metadata.PartitionID{Topic: t.ID, Index: index}
			replicas := holders[index]
			if replicas == nil {
				replicas = widest
			}
			first := int(index) % len(replicas) // which spreads the preferred leaders
			replicas = slices.Concat(replicas[first:], replicas[:first])
			s.apply(&metadata.Partition{ID: id, Replicas: replicas, LastKnown: replicas, Leader: ids.NoNode})
		}
	}
}

// logs returns those of all the brokers.
func (s *recovery) logs() (all []*log.Examined) {
	for _, n := range s.brokers {
		all = append(all, n.logs.Logs...)
	}
	return all
}

// brokersByPartition returns the brokers that have a log of each of a topic's partitions.
func (s *recovery) brokersByPartition(topic metadata.UUID) map[int32][]ids.Node {
	holders := map[int32][]ids.Node{}
	for _, n := range s.brokers {
		for _, e := range n.logs.Logs {
			if e.ID.TopicID == topic {
				holders[e.ID.Partition] = append(holders[e.ID.Partition], *n.id)
			}
		}
	}
	return holders
}

// keys returns the coordinators' keys that any of the brokers has.
func (s *recovery) keys() coordinatorKeys {
	all := newCoordinatorKeys()
	for _, n := range s.brokers {
		all.add(n.keys)
	}
	return all
}

// nameIsTaken reports whether another topic of the log's name has logs here, and is not known to be the earlier one.
func (s *recovery) nameIsTaken(e *log.Examined, logs []*log.Examined) bool {
	other := s.TopicLike(e.ID.Topic)
	assignedHere := slices.ContainsFunc(s.brokers, func(n *node) bool { return e.Assignment.Directory == n.owner().DirectoryID })
	later := assignedHere && e.Assignment.Index > s.base.Index
	return other != nil && !later && slices.ContainsFunc(logs, func(l *log.Examined) bool { return l.ID.TopicID == other.ID })
}

func (s *recovery) addTopic(id log.ID) {
	if earlier := s.TopicLike(id.Topic); earlier != nil {
		s.apply(&metadata.TopicRemoved{ID: earlier.ID})
	}
	overrides := config.Overrides{cleanupPolicy: "delete", "retention.ms": unlimited, "retention.bytes": unlimited}
	if metadata.IsInternal(id.Topic) {
		overrides = config.Overrides{cleanupPolicy: "compact", "compression.type": "producer"}
		overrides["segment.bytes"] = strconv.Itoa(internalSegmentBytes)
	}
	s.apply(&metadata.TopicSet{ID: id.TopicID, Name: id.Topic, Overrides: overrides})
}

// topics returns the topics in the order of their names.
func (s *recovery) topics() []*metadata.Topic {
	return slices.SortedFunc(s.Topics(), func(a, b *metadata.Topic) int { return cmp.Compare(a.Name, b.Name) })
}

// suspendDeletion switches off retention and compaction, because a lost entry may have done the same.
func (s *recovery) suspendDeletion() {
	never := strconv.FormatInt(math.MaxInt64, 10)
	for _, t := range s.topics() {
		if metadata.IsInternal(t.Name) {
			continue
		}
		safe := config.Overrides{"retention.ms": unlimited, "retention.bytes": unlimited}
		// Without a policy of its own, a topic may be compacted by the broker's default.
		if t.Overrides[cleanupPolicy] != "delete" {
			safe["min.compaction.lag.ms"], safe["max.compaction.lag.ms"] = never, never
		}
		var replaced []string
		for _, name := range slices.Sorted(maps.Keys(safe)) {
			if old, wasSet := t.Overrides[name]; wasSet && old != safe[name] {
				replaced = append(replaced, name+"="+old)
			}
		}
		if len(replaced) > 0 {
			s.notef("topic %s had %s", t.Name, strings.Join(replaced, " "))
		}
		overrides := config.Overrides{}
		maps.Copy(overrides, t.Overrides)
		maps.Copy(overrides, safe)
		s.apply(&metadata.TopicSet{ID: t.ID, Name: t.Name, Overrides: overrides})
	}
	s.notef("no topic deletes or compacts records until you set its retention.ms, retention.bytes and min.compaction.lag.ms again")
	s.notef("settings, ACLs, users and quotas are as of entry %d: make any later changes again before clients connect", s.base.Index)
}

// skipLostIDsAndEpochs moves producer ids, broker epochs and the leader epochs of the brokers' partitions above any
// that the lost entries gave out.
func (s *recovery) skipLostIDsAndEpochs() {
	counters := s.Counters
	held := map[metadata.PartitionID]*log.Examined{} // the log with the latest leader epoch
	for _, e := range s.logs() {
		counters.NextProducerID = max(counters.NextProducerID, min(e.ProducerID, maxProducerID)+1)
		id := metadata.PartitionID{Topic: e.ID.TopicID, Index: e.ID.Partition}
		if held[id] == nil || held[id].LeaderEpoch < e.LeaderEpoch {
			held[id] = e
		}
	}
	counters.NextProducerID += producerIDGap
	for _, n := range s.brokers {
		counters.LastBrokerEpoch = max(counters.LastBrokerEpoch, n.evidence().CleanEpoch)
	}
	counters.LastBrokerEpoch += brokerEpochGap
	s.apply(&counters)

	for _, p := range slices.Collect(s.Partitions()) {
		if !slices.ContainsFunc(s.brokers, func(n *node) bool { return p.HasReplica(*n.id) }) {
			continue
		}
		next := *p
		if e := held[p.ID]; e != nil {
			next.LeaderEpoch = max(next.LeaderEpoch, e.LeaderEpoch)
		}
		if next.LeaderEpoch > math.MaxInt32/2 {
			s.err = fmt.Errorf("%s has a batch of leader epoch %d, which no leader gave it: move that directory away",
				s.Topic(p.ID.Topic).Describe(p.ID.Index), next.LeaderEpoch)
		}
		next.LeaderEpoch += leaderEpochGap
		next.Epoch += leaderEpochGap
		s.apply(&next)
	}
}
