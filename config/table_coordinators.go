package config

import (
	"math"
	"slices"
)

const (
	offsetsFactor      = "offsets.topic.replication.factor"
	transactionsFactor = "transaction.state.log.replication.factor"
	// internalSegmentBytes is far below Kafka's 100 MiB. The active segment is never compacted, so its
	// size is what a coordinator may have to replay on top of its state.
	internalSegmentBytes = "8388608"
)

// InternalTopic says how to create a coordinator's topic.
type InternalTopic struct {
	Partitions int32
	// Factor is the replication factor, or 0 for as many replicas as there are brokers, up to three. FactorSetting is
	// the name of the setting that gives it.
	Factor        int16
	FactorSetting string
	SegmentBytes  int64
	// A Strict topic never has an unclean election, and has its own min.insync.replicas: MinISR or, if that is 0,
	// [FittingMinISR].
	Strict bool
	MinISR int
}

var coordinatorSettings = []setting{
	{name: "offsets.topic.num.partitions", kind: integer, def: "50", check: atLeast(1),
		doc: "The number of partitions with which __consumer_offsets is created.",
		node: func(d *Draft, v parsed) {
			d.OffsetsTopic.Partitions, d.OffsetsTopic.FactorSetting = int32(v.number), offsetsFactor
		}},
	{name: offsetsFactor, kind: short, def: null, check: between(1, math.MaxInt16),
		doc: "The replication factor of __consumer_offsets. " +
			"If unset, the topic gains a replica for each broker that registers, up to three.",
		node: func(d *Draft, v parsed) { d.OffsetsTopic.Factor = int16(v.number) }},
	{name: "offsets.topic.segment.bytes", kind: integer, def: internalSegmentBytes, check: atLeast(1 << 20),
		doc:  "The segment.bytes with which __consumer_offsets is created.",
		node: func(d *Draft, v parsed) { d.OffsetsTopic.SegmentBytes = v.number }},
	{name: "offsets.commit.timeout.ms", kind: integer, def: "5000", check: atLeast(1),
		doc:  "How long a coordinator's answer waits for its records to be replicated.",
		node: func(d *Draft, v parsed) { d.CoordinatorWriteTimeout = v.millis() }},
	{name: "transaction.state.log.num.partitions", kind: integer, def: "50", check: atLeast(1),
		doc: "The number of partitions with which __transaction_state is created.",
		node: func(d *Draft, v parsed) {
			d.TransactionsTopic.Partitions, d.TransactionsTopic.FactorSetting = int32(v.number), transactionsFactor
			d.TransactionsTopic.Strict = true
		}},
	{name: transactionsFactor, kind: short, def: null, check: between(1, math.MaxInt16),
		doc: "The replication factor of __transaction_state. " +
			"If unset, the topic gains a replica for each broker that registers, up to three.",
		node: func(d *Draft, v parsed) { d.TransactionsTopic.Factor = int16(v.number) }},
	{name: "transaction.state.log.min.isr", kind: integer, def: null, check: atLeast(1),
		doc:  "The min.insync.replicas of __transaction_state. If unset, it is 2 once the topic has three replicas, and 1 before that.",
		node: func(d *Draft, v parsed) { d.TransactionsTopic.MinISR = int(v.number) }},
	{name: "transaction.state.log.segment.bytes", kind: integer, def: internalSegmentBytes, check: atLeast(1 << 20),
		doc:  "The segment.bytes with which __transaction_state is created.",
		node: func(d *Draft, v parsed) { d.TransactionsTopic.SegmentBytes = v.number }},
}

// ExpectedBrokers returns how many brokers the settings imply, whether or not they have started. That is the number in
// this process or, if this broker is a voter, the number of voters.
func (n *Node) ExpectedBrokers() int {
	voters := n.FirstVoters()
	if n.ProcessBrokers == 0 && slices.ContainsFunc(voters, func(v Voter) bool { return v.ID == n.ID }) {
		return len(voters)
	}
	return max(n.ProcessBrokers, 1)
}
