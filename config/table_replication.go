package config

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
)

const (
	rackAwareSelector = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
	leaderSelector    = "org.apache.kafka.common.replica.LeaderSelector"

	partitionsPerPage = "max.request.partition.size.limit"
)

var replicationSettings = []setting{
	{name: "replica.lag.time.max.ms", kind: long, def: "30000", check: atLeast(1),
		doc:  "How long a follower may lag behind the leader before it leaves the ISR.",
		node: func(d *Draft, v parsed) { d.ReplicaLagTime = v.millis() }},
	{name: "replica.fetch.wait.max.ms", kind: integer, def: "500", check: atLeast(0),
		doc:  "How long a follower's fetch waits at the leader for new records.",
		node: func(d *Draft, v parsed) { d.ReplicaFetchWait = v.millis() }},
	{name: "replica.fetch.backoff.ms", kind: integer, def: "1000", check: atLeast(0),
		doc:  "How long a follower pauses after a failed fetch.",
		node: func(d *Draft, v parsed) { d.ReplicaFetchBackoff = v.millis() }},
	{name: "replica.socket.timeout.ms", kind: integer, def: "30000", check: atLeast(1),
		doc:  "How long a follower waits for the leader's answer.",
		node: func(d *Draft, v parsed) { d.ReplicaSocketTimeout = v.millis() }},
	{name: "replica.high.watermark.checkpoint.interval.ms", kind: long, def: "5000", check: atLeast(1),
		doc:  "How often high watermarks are written to disk.",
		node: func(d *Draft, v parsed) { d.CheckpointInterval = v.millis() }},
	{name: "replica.fetch.min.bytes", kind: integer, def: "1",
		doc:  "How many bytes a follower's fetch waits for, until replica.fetch.wait.max.ms has passed.",
		node: func(d *Draft, v parsed) { d.ReplicaFetchMinBytes = int32(v.number) }},
	{name: "replica.fetch.max.bytes", kind: integer, def: "1048576", check: atLeast(0),
		doc:  "The bytes that a follower asks for from each partition. A larger batch is still copied.",
		node: func(d *Draft, v parsed) { d.ReplicaFetchMaxBytes = int32(v.number) }},
	{name: "replica.fetch.response.max.bytes", kind: integer, def: "10485760", check: atLeast(0),
		doc:  "The bytes that a follower asks for in one fetch. A larger batch is still copied.",
		node: func(d *Draft, v parsed) { d.ReplicaFetchResponseMaxBytes = int32(v.number) }},
	{name: "replica.lag.max.messages", kind: long, def: null, check: atLeast(1), internal: true,
		doc: "How many records a follower may lag behind the leader before it leaves the ISR. " +
			"If unset, only replica.lag.time.max.ms counts.",
		node: func(d *Draft, v parsed) { d.ReplicaLagMessages = v.number }},
	{name: "replica.selector.class", kind: text, def: null, check: knownSelector,
		doc:  "With " + rackAwareSelector + ", a leader sends consumers to an in-sync follower in their rack.",
		node: func(d *Draft, v parsed) { d.RackAwareFetch = v.text == rackAwareSelector }},
	{name: "controlled.shutdown.enable", kind: boolean, def: "true",
		doc:  "Whether a broker hands the leadership of its partitions to other brokers before it stops.",
		node: func(d *Draft, v parsed) { d.ControlledShutdown = v.on }},
	{name: "auto.leader.rebalance.enable", kind: boolean, def: "true",
		doc:  "Whether the controller moves leadership back to each partition's preferred replica, which is the first in its list.",
		node: func(d *Draft, v parsed) { d.AutoLeaderRebalance = v.on }},
	{name: "leader.imbalance.check.interval.seconds", kind: long, def: "300", check: between(1, math.MaxInt32),
		doc:  "How often the controller looks for partitions that their preferred replica does not lead.",
		node: func(d *Draft, v parsed) { d.LeaderImbalanceInterval = time.Duration(v.number) * time.Second }},
	{name: partitionsPerPage, kind: integer, def: "2000", check: atLeast(1), byName: true,
		doc: "The most partitions whose leaders and replicas one DescribeTopicPartitions answer lists."},
	{name: "leader.replication.throttled.rate", kind: long, def: never, check: atLeast(0), dynamic: true, internal: true,
		doc:   "The bytes per second that a broker sends to followers, for the replicas in leader.replication.throttled.replicas.",
		rates: func(r *Rates, v parsed) { r.Leader = v.number }},
	{name: "follower.replication.throttled.rate", kind: long, def: never, check: atLeast(0), dynamic: true, internal: true,
		doc:   "The bytes per second that a broker fetches from leaders, for the replicas in follower.replication.throttled.replicas.",
		rates: func(r *Rates, v parsed) { r.Follower = v.number }},
}

func knownSelector(p parsed) error {
	if p.text != "" && p.text != rackAwareSelector && p.text != leaderSelector {
		return errors.New("names a Java class that kserve cannot load: use " + rackAwareSelector + ", or remove it")
	}
	return nil
}

// PartitionsPerPage returns the most partitions in one answer to DescribeTopicPartitions.
func (n *Node) PartitionsPerPage() int32 { return int32(scope{node: n}.get(partitionsPerPage).number) }

// Rates are a broker's replication throttles, in bytes per second. [Unthrottled] means none.
type Rates struct {
	Leader, Follower int64
}

// Unthrottled is the rate of a throttle that is not set.
const Unthrottled = math.MaxInt64

// Rates works out this broker's replication throttles.
func (n *Node) Rates(d Dynamic) Rates {
	rates := Rates{Unthrottled, Unthrottled}
	for i := range replicationSettings {
		s := &replicationSettings[i]
		for _, source := range []Overrides{n.static, d.Cluster, d.Broker} {
			if v, ok := s.lookUp(source, s.name); ok && s.rates != nil {
				s.rates(&rates, v)
			}
		}
	}
	return rates
}

// ReplicaSet is the value of a list of throttled replicas. A nil one is empty.
type ReplicaSet struct {
	all      bool
	replicas map[replica]bool
}

type replica struct {
	partition int64
	broker    int64
}

func parseReplicaSet(p parsed) *ReplicaSet {
	if len(p.items) == 0 {
		return nil
	}
	set := &ReplicaSet{all: p.text == "*", replicas: map[replica]bool{}}
	for _, item := range p.items {
		partition, broker, _ := strings.Cut(item, ":")
		index, badIndex := strconv.ParseInt(partition, 10, 32)
		id, badID := strconv.ParseInt(broker, 10, 32)
		if badIndex == nil && badID == nil {
			set.replicas[replica{index, id}] = true
		}
	}
	return set
}

// Has reports whether the set holds a broker's replica of a partition.
func (s *ReplicaSet) Has(partition int32, broker ids.Node) bool {
	return s != nil && (s.all || s.replicas[replica{int64(partition), int64(broker)}])
}
