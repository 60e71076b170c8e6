package randomwalk

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// topic is a name, which is at times that of a topic.
type topic struct {
	name       string
	exists     bool
	partitions int           // as many as it has, or had
	ends       map[int]int64 // of each partition, not counting markers after the last batch
}

type partition struct {
	*topic
	index int
}

func (w *walk) topicMoves() []move {
	w.topics = []*topic{{name: "$t"}, {name: "$u"}}
	for i, t := range w.topics {
		t.partitions, t.ends = oneOf(w, 1, 1, 2, 3), map[int]int64{}
		t.exists = i == 0 || w.chance(25)
		if t.exists {
			w.do("topic %s %d %s", t.name, t.partitions, w.maybe(30, w.setting()))
		}
	}
	return []move{{3, w.changeTopic}, {2, w.describeTopic}}
}

// topic picks one that exists, as a rule.
func (w *walk) topic() *topic {
	t := oneOf(w, w.topics...)
	if i := slices.IndexFunc(w.topics, func(t *topic) bool { return t.exists }); !t.exists && i >= 0 && !w.odd() {
		return w.topics[i]
	}
	return t
}

func (w *walk) partition() partition {
	t := w.topic()
	return partition{t, mostly(w, w.IntN(t.partitions), w.IntN(t.partitions), t.partitions, -1)}
}

// partitions picks a few different ones.
func (w *walk) partitions() (chosen []partition) {
	for range oneOf(w, 1, 1, 2, 4) {
		if p := w.partition(); !slices.Contains(chosen, p) {
			chosen = append(chosen, p)
		}
	}
	return chosen
}

// byTopic writes partitions as nearly all requests have them.
func (w *walk) byTopic(chosen []partition, element func(partition) string) string {
	var topics []string
	for _, t := range w.topics {
		var elements []string
		for _, p := range chosen {
			if p.topic == t {
				elements = append(elements, element(p))
			}
		}
		if elements != nil {
			topics = append(topics, fmt.Sprintf("{Topic=%s Partitions=%v}", t.name, elements))
		}
	}
	return fmt.Sprint(topics)
}

func bareIndex(p partition) string { return fmt.Sprint(p.index) }

// setting picks one that changes what a topic accepts or stores.
func (w *walk) setting() string {
	s := oneOf(w, "cleanup.policy=compact", "cleanup.policy=compact,delete", "max.message.bytes=300", "compression.type=uncompressed",
		"compression.type=gzip", "compression.type=zstd", "message.timestamp.type=LogAppendTime", "message.timestamp.before.max.ms=3000000",
		"message.timestamp.after.max.ms=1000", "index.interval.bytes=1", "min.insync.replicas=2")
	w.noGreatestTime = w.noGreatestTime || strings.HasSuffix(s, "LogAppendTime")
	return s
}

func (w *walk) config() string {
	name, value, _ := strings.Cut(mostly(w, w.setting(), "no.such.setting=1", "cleanup.policy=never", "max.message.bytes=-1", "retention.ms=null"), "=")
	return "Name=" + name + " Value=" + value
}

func (w *walk) changeTopic() {
	// Brokers differ on whether a classic heartbeat makes the group notice, and on whether the change
	// shares an epoch with a member's leaving.
	if w.group.protocols == classicProtocol|consumerProtocol && w.group.classic.id != "" || w.group.unassigned {
		return
	}
	t := oneOf(w, w.topics[0], w.topic(), w.topics[1])
	if t.exists == w.odd() {
		w.createTopic(t)
		return
	}
	dry := w.rarely("ValidateOnly=true")
	switch w.IntN(5) {
	case 0:
		count := mostly(w, t.partitions+1, t.partitions, 0)
		if w.ask(kmsg.CreatePartitions, w.version(kmsg.CreatePartitions), "TimeoutMillis=30000 Topics=[{Topic=%s Count=%d}] %s", t.name, count, dry) && dry == "" {
			t.partitions = count
		}
	case 1:
		w.ask(kmsg.IncrementalAlterConfigs, w.version(kmsg.IncrementalAlterConfigs), "Resources=[{ResourceType=TOPIC ResourceName=%s Configs=[{%s Op=%d}]}] %s",
			t.name, w.config(), oneOf(w, 0, 0, 0, 0, 1, 2, 3), dry)
	case 2:
		w.ask(kmsg.AlterConfigs, w.version(kmsg.AlterConfigs), "Resources=[{ResourceType=TOPIC ResourceName=%s Configs=[%s]}] %s", t.name, w.maybe(70, "{"+w.config()+"}"), dry)
	default:
		w.deleteTopic(t)
	}
}

func (w *walk) createTopic(t *topic) {
	count := mostly(w, 1+w.IntN(2), 0, -2)
	// From version 5 the answer has every setting, which makes a recording long.
	version := mostly(w, w.between(2, 4), 5, 6, 7)
	if w.ask(kmsg.CreateTopics, version, "TimeoutMillis=30000 Topics=[{Topic=%s NumPartitions=%d ReplicationFactor=%d Configs=[%s]}]",
		t.name, count, mostly(w, 1, 0, 2), w.maybe(30, "{"+w.config()+"}")) {
		t.exists, t.partitions, t.ends = true, count, map[int]int64{}
	}
}

func (w *walk) deleteTopic(t *topic) {
	version, which := w.version(kmsg.DeleteTopics), "TopicNames=["+t.name+"]"
	if version >= 6 {
		which = oneOf(w, "Topics=[{Topic="+t.name+"}]", "Topics=[{TopicID=#"+t.name[1:]+"}]")
	}
	if w.ask(kmsg.DeleteTopics, version, "TimeoutMillis=30000 %s", which) {
		t.exists = false
	}
	if !slices.ContainsFunc(w.topics, func(t *topic) bool { return t.exists }) {
		oneOf(w, func() {}, w.describeTopic)()
		w.createTopic(t)
	}
}

func (w *walk) describeTopic() {
	name := oneOf(w, w.topics...).name
	switch w.IntN(3) {
	case 0:
		// Before version 4, asking for a topic creates it.
		w.ask(kmsg.Metadata, w.between(4, 13), "Topics=[{Topic=%s}] %s", name, w.maybe(30, "IncludeTopicAuthorizedOperations=true"))
	case 1:
		w.ask(kmsg.DescribeTopicPartitions, 0, "Topics=[{Topic=$u} {Topic=$t}] ResponsePartitionLimit=%d %s",
			oneOf(w, 1, 2, 100), w.maybe(30, fmt.Sprintf("Cursor={Topic=%s Partition=%d}", name, w.IntN(3))))
	default:
		w.ask(kmsg.DescribeConfigs, w.version(kmsg.DescribeConfigs), "Resources=[{ResourceType=TOPIC ResourceName=%s ConfigNames=[%s]}] %s",
			name, oneOf(w, "cleanup.policy", "compression.type", "max.message.bytes", "message.timestamp.type"), w.maybe(30, "IncludeSynonyms=true"))
	}
}
