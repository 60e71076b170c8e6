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

// Lost entries may have given out ids and epochs that no log shows, and clients may still hold them. The recovered
// metadata continues this far above the highest that are known.
const (
	producerIDGap  = 1 << 24
	leaderEpochGap = 1 << 12
	brokerEpochGap = 1 << 20
	votersEpochGap = 1 << 20
)

const (
	// maxPartitions is the most that a cluster holds, so a directory with a higher partition number is not one of its
	// logs.
	maxPartitions = 1_000_000
	// maxProducerID keeps an id that a client has made up from using up all the others.
	maxProducerID = 1 << 62
)

const (
	cleanupPolicy = "cleanup.policy"
	unlimited     = "-1"
)

// recovery builds the metadata with which a node goes on after the last entries were lost. It changes no file.
type recovery struct {
	*metadata.Draft
	base *metadata.Image
	// brokers are the nodes whose logs it takes into account.
	brokers []*node
	notes   []string // for the operator
	err     error
}

// newRecovery begins a new term at once, so that the mark of a lost entry is never mistaken for part of the new
// history. The new index is higher than any that the files of the voter and the brokers mention.
func newRecovery(base *metadata.Image, voter *node, brokers ...*node) *recovery {
	r := &recovery{Draft: base.Edit(), base: base, brokers: brokers}
	r.Index = max(base.Index, voter.log.HighestIndex(), 1) + 1
	for _, n := range brokers {
		r.Index = max(r.Index, n.log.HighestIndex()+1, n.evidence().Entry+1)
	}
	if base.Format() >= metadata.Format2 {
		r.apply(&metadata.TermBegun{ID: metadata.NewUUID(), Last: r.Index})
	}
	return r
}

func (r *recovery) apply(record metadata.Record) { r.err = errors.Join(r.err, r.Apply(record)) }

func (r *recovery) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// adoptTopics adds the topics and partitions that the brokers' logs show and the metadata lacks.
func (r *recovery) adoptTopics(keys coordinatorKeys) {
	logs := r.logs()
	// Of two topics with one name, the later takes the place of the earlier.
	slices.SortStableFunc(logs, func(a, b *log.Findings) int { return cmp.Compare(a.Assignment.Index, b.Assignment.Index) })
	partitions := map[metadata.UUID]int32{}
	for _, e := range logs {
		// If the metadata includes the entry that assigned the log, it either has the topic or has deleted it.
		deleted := r.base.Includes(metadata.Mark{Term: e.Assignment.Term, Index: e.Assignment.Index})
		switch {
		case metadata.CheckTopicName(e.ID.Topic) != nil || e.ID.Partition >= maxPartitions:
			continue
		case r.Topic(e.ID.TopicID) != nil:
		case deleted || r.base.Topic(e.ID.TopicID) != nil || r.nameIsTaken(e, logs):
			continue
		default:
			r.addTopic(e.ID)
		}
		partitions[e.ID.TopicID] = max(partitions[e.ID.TopicID], e.ID.Partition+1)
	}
	for _, t := range r.topics() {
		count := partitions[t.ID]
		if count <= t.Len() {
			continue
		}
		if metadata.IsInternal(t.Name) {
			count = keys.partitionCount(t.ID, count)
			r.notef("topic %s is back with %d partitions", t.Name, count)
		} else {
			r.notef("topic %s is back with %d partitions; add any later ones, which had no records, before keyed records are produced",
				t.Name, count)
		}
		brokers := r.brokersByPartition(t.ID)
		// A partition that has no log anywhere gets the brokers of the partition that has the most replicas.
		widest := slices.MaxFunc(slices.Collect(maps.Values(brokers)), func(a, b []ids.Node) int {
			return cmp.Or(cmp.Compare(len(a), len(b)), slices.Compare(a, b))
		})
		for index := t.Len(); index < count; index++ {
			id := metadata.PartitionID{Topic: t.ID, Index: index}
			replicas := brokers[index]
			if replicas == nil {
				replicas = widest
			}
			first := int(index) % len(replicas) // The rotation spreads the preferred leaders.
			replicas = slices.Concat(replicas[first:], replicas[:first])
			r.apply(&metadata.Partition{ID: id, Replicas: replicas, LastKnown: replicas, Leader: ids.NoNode})
		}
	}
}

// logs returns the logs of all the brokers.
func (r *recovery) logs() (all []*log.Findings) {
	for _, n := range r.brokers {
		all = append(all, n.logs.Logs...)
	}
	return all
}

// brokersByPartition returns, for each partition of a topic, the brokers that have a log of it.
func (r *recovery) brokersByPartition(topic metadata.UUID) map[int32][]ids.Node {
	brokers := map[int32][]ids.Node{}
	for _, n := range r.brokers {
		for _, e := range n.logs.Logs {
			if e.ID.TopicID == topic {
				brokers[e.ID.Partition] = append(brokers[e.ID.Partition], *n.id)
			}
		}
	}
	return brokers
}

// nameIsTaken reports whether another topic of the log's name has logs here, and is not known to be the earlier one.
func (r *recovery) nameIsTaken(e *log.Findings, logs []*log.Findings) bool {
	other := r.TopicLike(e.ID.Topic)
	assignedHere := slices.ContainsFunc(r.brokers, func(n *node) bool { return e.Assignment.Directory == n.owner().DirectoryID })
	later := assignedHere && e.Assignment.Index > r.base.Index
	return other != nil && !later && slices.ContainsFunc(logs, func(l *log.Findings) bool { return l.ID.TopicID == other.ID })
}

func (r *recovery) addTopic(id log.ID) {
	if earlier := r.TopicLike(id.Topic); earlier != nil {
		r.apply(&metadata.TopicRemoved{ID: earlier.ID})
	}
	overrides := config.Overrides{cleanupPolicy: "delete", "retention.ms": unlimited, "retention.bytes": unlimited}
	if metadata.IsInternal(id.Topic) {
		overrides = config.InternalTopicOverrides(id.Topic)
		overrides["segment.bytes"] = strconv.Itoa(internalSegmentBytes)
	}
	r.apply(&metadata.TopicSet{ID: id.TopicID, Name: id.Topic, Overrides: overrides})
}

// topics returns the topics in the order of their names.
func (r *recovery) topics() []*metadata.Topic {
	return slices.SortedFunc(r.Topics(), func(a, b *metadata.Topic) int { return cmp.Compare(a.Name, b.Name) })
}

// suspendDeletion switches off retention and compaction, because a lost entry may have done the same.
func (r *recovery) suspendDeletion() {
	never := strconv.FormatInt(math.MaxInt64, 10)
	for _, t := range r.topics() {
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
			r.notef("topic %s had %s", t.Name, strings.Join(replaced, " "))
		}
		r.apply(&metadata.TopicSet{ID: t.ID, Name: t.Name, Overrides: t.Overrides.With(safe)})
	}
	r.notef("no topic deletes or compacts records until you set its retention.ms, retention.bytes and min.compaction.lag.ms again")
	r.notef("settings, ACLs, users and quotas are as of entry %d: make any later changes again before clients connect", r.base.Index)
}

// skipLostIDsAndEpochs raises the producer ids, the broker epochs, and the leader epochs of the brokers' partitions
// above any that the lost entries gave out.
func (r *recovery) skipLostIDsAndEpochs() {
	counters := r.Counters
	held := map[metadata.PartitionID]*log.Findings{} // the log with the latest leader epoch
	for _, e := range r.logs() {
		counters.NextProducerID = max(counters.NextProducerID, min(e.ProducerID, maxProducerID)+1)
		id := metadata.PartitionID{Topic: e.ID.TopicID, Index: e.ID.Partition}
		if held[id] == nil || held[id].LeaderEpoch < e.LeaderEpoch {
			held[id] = e
		}
	}
	counters.NextProducerID += producerIDGap
	for _, n := range r.brokers {
		counters.LastBrokerEpoch = max(counters.LastBrokerEpoch, n.evidence().CleanEpoch)
	}
	counters.LastBrokerEpoch += brokerEpochGap
	r.apply(&counters)

	for _, p := range slices.Collect(r.Partitions()) {
		if !slices.ContainsFunc(r.brokers, func(n *node) bool { return p.HasReplica(*n.id) }) {
			continue
		}
		next := *p
		if e := held[p.ID]; e != nil {
			next.LeaderEpoch = max(next.LeaderEpoch, e.LeaderEpoch)
		}
		if next.LeaderEpoch > math.MaxInt32/2 {
			r.err = fmt.Errorf("%s has a batch of leader epoch %d, which no leader gave it: move that directory away",
				r.Topic(p.ID.Topic).Describe(p.ID.Index), next.LeaderEpoch)
		}
		next.LeaderEpoch += leaderEpochGap
		next.Epoch += leaderEpochGap
		r.apply(&next)
	}
}
