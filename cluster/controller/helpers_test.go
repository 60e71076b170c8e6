package controller

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

type nodeList = []ids.Node

// world is a decision that is never proposed, with brokers that act by calling its methods.
type world struct {
	*decision
	t  *testing.T
	id metadata.PartitionID
}

// newWorld has one active broker for each rack given, with ids from 1.
func newWorld(t *testing.T, racks ...string) *world {
	t.Helper()
	cfg, _, err := config.Load(nil)
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, decision: &decision{Draft: metadata.Empty().Edit(), cfg: cfg, sessions: sessions{}, now: time.Unix(0, 0)}}
	for i, rack := range racks {
		id := ids.Node(i + 1)
		w.do(&Registration{Broker: metadata.Broker{ID: id, Rack: rack, Incarnation: metadata.NewUUID()}})
		w.beat(id)
	}
	return w
}

// newPartition has three brokers, and a partition on all of them with NAME=VALUE settings.
func newPartition(t *testing.T, settings ...string) *world {
	t.Helper()
	w := newWorld(t, "", "", "")
	w.id.Topic = metadata.NewUUID()
	w.emit(&metadata.TopicSet{ID: w.id.Topic, Name: "t", Overrides: overrides(settings)})
	w.addPartitions(w.id.Topic, assignment{{1, 2, 3}})
	return w
}

func overrides(settings []string) config.Overrides {
	o := config.Overrides{}
	for _, pair := range settings {
		name, value, _ := strings.Cut(pair, "=")
		o[name] = value
	}
	return o
}

func (w *world) do(r request) {
	w.t.Helper()
	if _, err := r.decide(w.decision); err != nil {
		w.t.Fatalf("%T: %v", r, err)
	}
}

func (w *world) as(id ids.Node) Sender { return Sender{id, w.Broker(id).Epoch} }

func (w *world) beat(id ids.Node, logs ...LogReport) {
	w.t.Helper()
	w.do(&Heartbeat{Sender: w.as(id), Applied: 1, Logs: logs})
}

func (w *world) fence(brokers ...ids.Node) {
	for _, id := range brokers {
		w.fenceGone(w.as(id))
	}
}

// How a broker's last run ended.
const (
	cleanly = iota
	crashed
	wiped
)

// restart registers a new run of a broker, which is then starting.
func (w *world) restart(id ids.Node, how int) {
	w.t.Helper()
	r := &Registration{Broker: *w.Broker(id), CleanEpoch: metadata.NoBrokerEpoch}
	r.Broker.Incarnation = metadata.NewUUID()
	switch how {
	case cleanly:
		r.CleanEpoch = r.Broker.Epoch
	case wiped:
		r.Broker.Directory = metadata.NewUUID()
	}
	w.do(r)
}

// holds reports a broker's log, given as the leader epoch of each record.
func (w *world) holds(id ids.Node, epochs ...record.Epoch) {
	w.t.Helper()
	w.beat(id, w.logOf(epochs))
}

func (w *world) logOf(epochs []record.Epoch) LogReport {
	r := LogReport{Partition: w.id, LeaderEpoch: w.Partition(w.id).LeaderEpoch, End: record.Offset(len(epochs))}
	for i := len(epochs); i > 0; i-- {
		if i == len(epochs) || epochs[i-1] != epochs[i] {
			r.Epochs = append(r.Epochs, EpochEnd{epochs[i-1], record.Offset(i)})
		}
	}
	return r
}

// proposal is what the current leader would send to get the given ISR.
func (w *world) proposal(isr ...ids.Node) ISRChange {
	p := w.Partition(w.id)
	change := ISRChange{Partition: w.id, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.Epoch}
	for _, id := range isr {
		change.ISR = append(change.ISR, w.as(id))
	}
	return change
}

func (w *world) setISR(isr ...ids.Node) {
	w.t.Helper()
	if err := w.alterPartition(w.Partition(w.id).Leader, w.proposal(isr...)); err != nil {
		w.t.Fatal(err)
	}
}

// want checks the partition, written as "leader@epoch isr eligible lastKnown".
func (w *world) want(state string) {
	w.t.Helper()
	p := w.Partition(w.id)
	if got := fmt.Sprintf("%d@%d %v %v %v", p.Leader, p.LeaderEpoch, p.ISR, p.Eligible, p.LastKnown); got != state {
		w.t.Fatalf("the partition is %s, want %s", got, state)
	}
}
