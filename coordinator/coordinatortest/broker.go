// Package coordinatortest runs coordinators without a cluster, so that a machine can be tested beside its code.
//
// A [Broker] is the real runtime on real replicas, with their logs in memory. It has no network, quorum or controller: the
// test writes the metadata, and so decides when records commit, whether appends are refused, and when shards are loaded
// again. Use it inside [synctest.Test], where time.Sleep moves the coordinators' clock.
//
//	b := coordinatortest.NewBroker(t, "group.max.size=2")
//	groups := group.New(group.Options{Options: b.Options(metadata.OffsetsTopic)})
//	b.Start(groups)
//	b.CreateTopic("orders", 3)
//	... call groups' methods ...
//	b.Failover(metadata.OffsetsTopic)
//
// Each coordinator's topic has one partition, so all keys are on shard 0. The broker leads the partitions of every topic,
// so a transaction's markers are written to real logs.
package coordinatortest

import (
	"log/slog"
	"math"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/coordinator"
)

// follower is the second replica of every partition. It never runs, so nothing commits while it is in the ISR.
const follower ids.Node = 1000

// Broker is the only broker of a cluster whose metadata the test writes. Each method returns once the coordinators have
// done all that follows from it at once. The broker stops when the test ends.
type Broker struct {
	Config *config.Node
	// Replicas holds the logs. A test whose transactions write to them must set its Verifier.
	Replicas *replica.Manager

	t            *testing.T
	metadata     *metadata.Store
	coordinators []coordinator.Service
}

// NewBroker starts a broker with settings of the form name=value.
func NewBroker(t *testing.T, settings ...string) *Broker {
	var values []source.Value
	for _, setting := range settings {
		name, text, _ := strings.Cut(setting, "=")
		values = append(values, source.Value{Name: name, Text: text})
	}
	b := &Broker{t: t, metadata: metadata.NewStore()}
	var err error
	b.Config, _, err = config.Load(values)
	b.must(err)
	b.Config.ReplicaLagTime = math.MaxInt64 / 2 // There is no controller to ask for a smaller ISR.
	b.Replicas, err = replica.Open(replica.Options{Config: b.Config, FS: vfs.NewMem(), Dir: "/", Logger: slog.New(slog.DiscardHandler)})
	b.must(err)
	t.Cleanup(func() { b.must(b.Replicas.Close()) })
	b.Apply(&metadata.Broker{ID: b.Config.ID, Epoch: 1, State: metadata.Active})
	return b
}

// Options creates a coordinator's topic, and returns what its runtime is made from.
func (b *Broker) Options(topic string) coordinator.Options {
	b.CreateTopic(topic, 1)
	logger := slog.New(slog.NewTextHandler(b.t.Output(), nil))
	return coordinator.Options{Topic: coordinator.Topic{Name: topic}, Config: b.Config, Replicas: b.Replicas, Logger: logger}
}

// Start has a coordinator load its shard and follow the metadata. Coordinators are closed in the reverse order.
func (b *Broker) Start(c coordinator.Service) {
	b.coordinators = append(b.coordinators, c)
	b.t.Cleanup(c.Close)
	b.Apply()
}

// Apply commits records to the metadata, as the controller would.
func (b *Broker) Apply(records ...metadata.Record) {
	b.must(b.metadata.Apply(b.metadata.Image().Index+1, metadata.Encode(records)))
	image, changes := b.metadata.Take()
	b.Replicas.Apply(image, changes)
	for _, c := range b.coordinators {
		c.Apply(image, changes)
	}
	synctest.Wait()
}

// CreateTopic creates a topic, or grows it to the given number of partitions. It returns the topic's id.
func (b *Broker) CreateTopic(name string, partitions int32) metadata.UUID {
	set, existing := &metadata.TopicSet{ID: metadata.NewUUID(), Name: name}, int32(0)
	if t := b.metadata.Image().TopicNamed(name); t != nil {
		set.ID, existing = t.ID, t.Len()
	}
	records, self := []metadata.Record{set}, b.Config.ID
	for i := existing; i < partitions; i++ {
		id := metadata.PartitionID{Topic: set.ID, Index: i}
		records = append(records, &metadata.Partition{ID: id, Replicas: []ids.Node{self, follower}, Leader: self, ISR: []ids.Node{self}})
	}
	b.Apply(records...)
	return set.ID
}

// HoldCommits lets a topic take appends, but commits none of them until release is called.
func (b *Broker) HoldCommits(topic string) (release func()) {
	b.ChangePartitions(topic, func(p *metadata.Partition) { p.ISR = p.Replicas })
	return func() { b.ChangePartitions(topic, func(p *metadata.Partition) { p.ISR = p.Replicas[:1] }) }
}

// RefuseAppends has a topic refuse appends, for lack of in-sync replicas, until accept is called.
func (b *Broker) RefuseAppends(topic string) (accept func()) {
	id := b.metadata.Image().TopicNamed(topic).ID
	b.Apply(&metadata.TopicSet{ID: id, Name: topic, Overrides: config.Overrides{metadata.MinISRKey: "2"}})
	return func() { b.Apply(&metadata.TopicSet{ID: id, Name: topic}) }
}

// Failover drops the shard of a coordinator's topic, and loads a new machine from the log in the next leader epoch.
// As after a clean election, the log keeps the records that were not committed yet.
func (b *Broker) Failover(topic string) {
	b.ChangePartitions(topic, func(p *metadata.Partition) { p.LeaderEpoch++ })
}

// ChangePartitions changes the state of each partition of a topic. The change must not write to the state's slices.
func (b *Broker) ChangePartitions(topic string, change func(*metadata.Partition)) {
	var records []metadata.Record
	for p := range b.metadata.Image().TopicNamed(topic).Partitions() {
		next := *p
		next.Epoch++
		change(&next)
		records = append(records, &next)
	}
	b.Apply(records...)
}

func (b *Broker) must(err error) {
	if err != nil {
		b.t.Fatal(err)
	}
}
