package controller

import (
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

// kind is the first byte of a request. Nodes of different releases talk to each other, so a value
// is never reused.
type kind byte

const (
	kindRegistration kind = iota + 1
	kindHeartbeat
	kindISRChanges
	kindFailures
	kindProducerIDs
	kindForwarded
	kindTierChange
	// From format 2.
	kindTierClaim
	kindTokenCreation
	kindTokenRenewal
	kindTokenExpiry
)

// request is something that a broker asks of the controller.
type request interface {
	wire.Struct
	kind() kind
	// decide adds the request's records to the decision and returns the answer's body, if any.
	decide(d *decision) (wire.Struct, error)
}

func newRequest(k kind) request {
	switch k {
	case kindRegistration:
		return new(Registration)
	case kindHeartbeat:
		return new(Heartbeat)
	case kindISRChanges:
		return new(ISRChanges)
	case kindFailures:
		return new(Failures)
	case kindProducerIDs:
		return new(producerIDs)
	case kindForwarded:
		return new(forwarded)
	case kindTierChange:
		return new(TierChange)
	case kindTierClaim:
		return new(TierClaim)
	case kindTokenCreation:
		return new(TokenCreation)
	case kindTokenRenewal:
		return new(TokenRenewal)
	case kindTokenExpiry:
		return new(TokenExpiry)
	}
	return nil
}

func (*Registration) kind() kind { return kindRegistration }
func (*Heartbeat) kind() kind    { return kindHeartbeat }
func (*ISRChanges) kind() kind   { return kindISRChanges }
func (*Failures) kind() kind     { return kindFailures }
func (*producerIDs) kind() kind  { return kindProducerIDs }
func (*forwarded) kind() kind    { return kindForwarded }

// answer wraps every reply.
type answer struct {
	code int16
	// index is a point in the log at which whatever the request changed is committed.
	index uint64
	body  []byte
}

func (a *answer) Fields(c *wire.Codec) {
	wire.Int(c, &a.code)
	wire.Int(c, &a.index)
	c.Bytes(&a.body)
}

// Sender names one run of a broker. The controller refuses what an earlier run sent.
type Sender struct {
	ID    ids.Node
	Epoch metadata.BrokerEpoch
}

// Fields implements [wire.Struct].
func (s *Sender) Fields(c *wire.Codec) {
	wire.Int(c, &s.ID)
	wire.Int(c, &s.Epoch)
}

// Registration announces a new run of a broker. The controller fills in its epoch and state.
type Registration struct {
	Broker metadata.Broker
	// CleanEpoch is the broker epoch named by the clean-stop marker in its data directory.
	CleanEpoch metadata.BrokerEpoch
	// Marked is true if the directory has a clean-stop marker of the kind that every run removes when it starts. If
	// CleanEpoch is not the last run's epoch all the same, files were changed or restored after the broker stopped.
	Marked bool
}

// Fields implements [wire.Struct].
func (r *Registration) Fields(c *wire.Codec) {
	c.Nested(&r.Broker)
	wire.Int(c, &r.CleanEpoch)
	c.Bool(&r.Marked)
}

// Heartbeat renews a broker's session.
type Heartbeat struct {
	Sender
	// Applied is the last metadata entry that the broker has acted on. It is 0 until the broker
	// has acted on its own registration, and so cannot serve yet.
	Applied uint64
	// Leaving asks the controller to move all leadership away, for a clean stop.
	Leaving bool
	// Logs describes the broker's replica of every partition that has no leader, or whose leader it disputes.
	Logs []LogReport
	// Endpoints are the broker's, if they have been changed since it registered.
	Endpoints []metadata.Endpoint
	// InternalTopics holds the broker's settings for the internal topics. A release of format 1 sends none.
	InternalTopics []InternalTopicSettings
	// Disk is the condition of the broker's disk. Logs is empty while the disk is stalled.
	Disk vfs.Condition
}

// Fields implements [wire.Struct].
func (h *Heartbeat) Fields(c *wire.Codec) {
	h.Sender.Fields(c)
	wire.Int(c, &h.Applied)
	c.Bool(&h.Leaving)
	wire.Structs(c, &h.Logs)
	wire.Structs(c, &h.Endpoints)
	wire.Structs(c, &h.InternalTopics)
	wire.Int(c, &h.Disk)
}

// LogReport says how complete a replica's log is. It is valid only for its leader epoch: while the partition has no
// leader, the log cannot change.
type LogReport struct {
	Partition   metadata.PartitionID
	LeaderEpoch record.Epoch
	Condition   Condition
	Start, End  record.Offset
	// Epochs lists the leader epochs that have batches in the log, newest first. Offsets before the first
	// batch whose epoch is unknown come last, as NoEpoch.
	Epochs []EpochEnd
	// HighWatermark is 0 in the report of a release of format 1, which does not send StartEpoch either.
	HighWatermark record.Offset
	// StartEpoch is the leader epoch in force at Start, which for an emptied log is that of its last batch. If that is
	// unknown, it is the first batch's, or NoEpoch.
	StartEpoch record.Epoch
}

// Condition says whether a replica's log can be read. Only a replica with a readable log may be elected.
type Condition int8

const (
	// Readable logs are described by the rest of their report.
	Readable Condition = iota
	// Unavailable logs cannot be opened now, but may be whole.
	Unavailable
	// Damaged logs have lost synced data.
	Damaged
	// Disputing logs have committed records that the current leader lacks. This condition needs format 2.
	Disputing
	// Missing logs have lost their directory, and report only the high watermark that they had. A release of
	// format 1 treats them as damaged.
	Missing
)

// Fields implements [wire.Struct].
func (r *LogReport) Fields(c *wire.Codec) {
	r.Partition.Fields(c)
	wire.Int(c, &r.LeaderEpoch)
	wire.Int(c, &r.Condition)
	wire.Int(c, &r.Start)
	wire.Int(c, &r.End)
	wire.Structs(c, &r.Epochs)
	wire.Int(c, &r.HighWatermark)
	wire.Int(c, &r.StartEpoch)
}

// EpochEnd is where a leader epoch's batches end in one log.
type EpochEnd struct {
	Epoch record.Epoch
	End   record.Offset
}

// Fields implements [wire.Struct].
func (e *EpochEnd) Fields(c *wire.Codec) {
	wire.Int(c, &e.Epoch)
	wire.Int(c, &e.End)
}

// ISRChanges is a leader's AlterPartition request.
type ISRChanges struct {
	Sender
	Changes []ISRChange
}

// Fields implements [wire.Struct].
func (r *ISRChanges) Fields(c *wire.Codec) {
	r.Sender.Fields(c)
	wire.Structs(c, &r.Changes)
}

// ISRChange proposes a partition's next ISR. It is accepted only if both of its epochs are current.
type ISRChange struct {
	Partition      metadata.PartitionID
	LeaderEpoch    record.Epoch
	PartitionEpoch int32
	// ISR names each member with the broker epoch in which the leader saw it in sync.
	ISR []Sender
}

// Fields implements [wire.Struct].
func (r *ISRChange) Fields(c *wire.Codec) {
	r.Partition.Fields(c)
	wire.Int(c, &r.LeaderEpoch)
	wire.Int(c, &r.PartitionEpoch)
	wire.Structs(c, &r.ISR)
}

// codes answers ISRChanges with one Kafka error code for each change.
type codes []int16

func (r *codes) Fields(c *wire.Codec) { wire.Ints(c, (*[]int16)(r)) }

// Failures names replicas whose logs are damaged or have failed a sync.
type Failures struct {
	Sender
	Partitions []metadata.PartitionID
	// Discarding lists those among them that the broker is about to delete and copy again.
	Discarding []metadata.PartitionID
}

// Fields implements [wire.Struct].
func (r *Failures) Fields(c *wire.Codec) {
	r.Sender.Fields(c)
	wire.Structs(c, &r.Partitions)
	wire.Structs(c, &r.Discarding)
}

// producerIDs asks for a block of producer ids, and is its own answer.
type producerIDs struct {
	first, count int64
}

func (r *producerIDs) Fields(c *wire.Codec) {
	wire.Int(c, &r.first)
	wire.Int(c, &r.count)
}

// forwarded carries a client's admin request, or the response to it, in Kafka's encoding.
type forwarded struct {
	key, version int16
	body         []byte
	// requester is set only in a request. A release of format 1 neither sends nor reads it.
	requester Requester
}

func (r *forwarded) Fields(c *wire.Codec) {
	wire.Int(c, &r.key)
	wire.Int(c, &r.version)
	c.Bytes(&r.body)
	c.String(&r.requester.Principal)
	c.String(&r.requester.ClientID)
}
