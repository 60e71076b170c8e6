package metrics

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// topic is what the brokers of this process hold of a topic.
type topic struct {
	name  string
	parts []brokerPart
	// traffic is the bytes that clients have produced and consumed, on all these brokers.
	traffic int64
}

// brokerPart is one broker's part of a topic.
type brokerPart struct {
	replica.Volume
	broker ids.Node
	// size is that of the replicas which the broker has shown. It is unknown if there are none, or any has failed.
	size             int64
	replicas, failed int
}

// topicTable is filled one broker after another.
type topicTable map[string]*topic

// on returns a broker's part of a topic, which is valid until the next call.
func (table topicTable) on(name string, broker ids.Node) *brokerPart {
	t := table[name]
	if t == nil {
		t = &topic{name: name}
		table[name] = t
	}
	if len(t.parts) == 0 || t.parts[len(t.parts)-1].broker != broker {
		t.parts = append(t.parts, brokerPart{broker: broker})
	}
	return &t.parts[len(t.parts)-1]
}

// volume reports a broker's traffic, and adds it to the topics.
func (s *scrape) volume(n *query.Node, topics topicTable) {
	for name, v := range n.Replicas.TopicVolumes() {
		topics.on(name, n.Config.ID).Volume = v
		topics[name].traffic += v.BytesIn + v.BytesOut
	}
	v, broker := n.Replicas.Volume(), ofBroker(n.Config.ID)
	s.clientVolume("broker", v, broker)
	s.counter("broker_replication_received_bytes_total", "Bytes of records copied from leaders.", float64(v.ReplicationBytesIn), broker)
	s.counter("broker_replication_sent_bytes_total", "Bytes of records sent to followers.", float64(v.ReplicationBytesOut), broker)
}

func (s *scrape) clientVolume(of string, v replica.Volume, l labels) {
	s.counter(of+"_produced_bytes_total", "Bytes of records appended as the leader.", float64(v.BytesIn), l)
	s.counter(of+"_produced_records_total", "Records appended as the leader.", float64(v.RecordsIn), l)
	s.counter(of+"_consumed_bytes_total", "Bytes of records sent to consumers.", float64(v.BytesOut), l)
}

func (s *scrape) topics(table topicTable) {
	busiest := func(a, b *topic) int { return cmp.Or(cmp.Compare(b.traffic, a.traffic), cmp.Compare(a.name, b.name)) }
	for _, t := range first(s, "topic", slices.Collect(maps.Values(table)), maxTopics, busiest) {
		for _, part := range t.parts {
			l := ofBroker(part.broker).with("topic", t.name)
			s.clientVolume("topic", part.Volume, l)
			if part.replicas > 0 && part.failed == 0 {
				s.gauge("topic_size_bytes", "Size of the topic's replicas on the broker.", float64(part.size), l)
			}
		}
	}
}
