package metadata

import (
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config"
)

var topicA, topicB = UUID{1}, UUID{2}

func sample() []Record {
	return []Record{
		&Counters{LastBrokerEpoch: 3, NextProducerID: 1000, StaticMinISR: 2},
		&Broker{ID: 1, Epoch: 3, State: Active, Incarnation: UUID{7}, Directory: UUID{8}, Rack: "r", Endpoints: []Endpoint{{Listener: "L", Host: "h", Port: 9092}}, PeerListener: "L"},
		&BrokerOverrides{Broker: 1, Overrides: config.Overrides{"k": "v"}},
		&TopicSet{ID: topicA, Name: "a.b", Overrides: config.Overrides{MinISRKey: "3"}},
		&Partition{ID: PartitionID{topicA, 0}, Replicas: []ids.Node{1, 2, 3, 4}, Leader: 1, LeaderEpoch: 5, Epoch: 6, ISR: []ids.Node{1}, Eligible: []ids.Node{2}, LastKnown: []ids.Node{3}},
	}
}

func apply(t *testing.T, s *Store, records ...Record) *Image {
	t.Helper()
	if err := s.Apply(s.Image().Index+1, Encode(records)); err != nil {
		t.Fatal(err)
	}
	return s.Image()
}

// The bytes are those of format version 1, which every later release must read.
func TestStoredRecordsKeepTheirMeaning(t *testing.T) {
	stored, _ := hex.DecodeString("" +
		"0c020806d00f04046002060207000000000000000000000000000000080000000000000000000000000000000272020e024c" +
		"0268888e01024c0c0c0202026b027606560100000000000000000000000000000006612e6202266d696e2e696e73796e632e" +
		"7265706c6963617302330a3e01000000000000000000000000000000000802040608020a0c02020204020608200100000000" +
		"0000000000000000000000")
	got, err := decode(stored)
	if want := append(sample(), &TopicRemoved{topicA}); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("decoded %+v, %v; today's encoding is %x", got, err, Encode(want))
	}
}

func TestMovesAndRemovedBrokersAreStored(t *testing.T) {
	s, restored := NewStore(), NewStore()
	old := apply(t, s, sample()...)
	moving := &Partition{ID: PartitionID{topicA, 0}, Replicas: []ids.Node{2, 3, 1}, Adding: []ids.Node{2, 3}, Removing: []ids.Node{1}}
	apply(t, s, moving, &BrokerRemoved{1})
	if err := restored.Restore(2, s.Snapshot()); err != nil {
		t.Fatal(err)
	}
	image := restored.Image()
	if got := image.Partition(moving.ID); !reflect.DeepEqual(got, moving) || image.MinISR(got) != 1 {
		t.Errorf("restored %+v with a minimum ISR of %d", got, image.MinISR(got))
	}
	if image.Broker(1) != nil || old.Broker(1) == nil {
		t.Errorf("broker 1 was %+v and is %+v", old.Broker(1), image.Broker(1))
	}
}

func TestSnapshotRebuildsTheImage(t *testing.T) {
	s, restored := NewStore(), NewStore()
	apply(t, s, sample()...)
	if err := restored.Restore(1, s.Snapshot()); err != nil {
		t.Fatal(err)
	}
	if got := restored.Image().records(); !reflect.DeepEqual(got, sample()) {
		t.Errorf("restored %+v", got)
	}
	if got := restored.Image().Load(1); got != (Load{Leads: 1, Replicas: 1}) {
		t.Errorf("broker 1 has the load %+v", got)
	}
}

func TestOldImagesNeverChange(t *testing.T) {
	s := NewStore()
	old := apply(t, s, sample()...)
	apply(t, s, &Broker{ID: 1, State: Fenced}, &Partition{ID: PartitionID{topicA, 0}, Replicas: []ids.Node{2}, Leader: 2})
	now := apply(t, s, &TopicRemoved{topicA}, &BrokerOverrides{Broker: 1})
	if !reflect.DeepEqual(old.records(), sample()) || old.Load(1).Leads != 1 {
		t.Errorf("the old image has become %+v", old.records())
	}
	if now.TopicNamed("a.b") != nil || now.PartitionCount() != 0 || now.Load(2) != (Load{}) || now.Overrides(1) != nil {
		t.Errorf("the new image still holds %+v", now.records())
	}
}

func TestChangesNameWhatMoved(t *testing.T) {
	s := NewStore()
	apply(t, s, sample()...)
	if _, changes := s.Take(); !changes.All {
		t.Fatalf("the first changes are %+v", changes)
	}
	apply(t, s, &Partition{ID: PartitionID{topicA, 0}})
	apply(t, s, &TopicSet{ID: topicB, Name: "b"}, &Partition{ID: PartitionID{topicB, 0}})
	want := Changes{Topics: map[UUID]struct{}{topicB: {}}, Partitions: map[PartitionID]struct{}{{topicA, 0}: {}}}
	if image, changes := s.Take(); image.Index != 3 || !reflect.DeepEqual(changes, want) {
		t.Errorf("at %d, the changes are %+v", image.Index, changes)
	}
}

func TestMinISRComesFromTheStrongestSource(t *testing.T) {
	s := NewStore()
	p := &Partition{ID: PartitionID{topicB, 0}, Replicas: []ids.Node{1, 2, 3, 4}}
	apply(t, s, &TopicSet{ID: topicB, Name: "b"}, p)
	for _, step := range []struct {
		record Record
		want   int
	}{
		{&Counters{StaticMinISR: 2}, 2},
		{&BrokerOverrides{Broker: 1, Overrides: config.Overrides{MinISRKey: "1"}}, 2},
		{&BrokerOverrides{Broker: ids.NoNode, Overrides: config.Overrides{MinISRKey: "3"}}, 3},
		{&TopicSet{ID: topicB, Name: "b", Overrides: config.Overrides{MinISRKey: " 1 "}}, 1},
		{&TopicSet{ID: topicB, Name: "b", Overrides: config.Overrides{MinISRKey: "9"}}, 4},
	} {
		if got := apply(t, s, step.record).MinISR(p); got != step.want {
			t.Errorf("after %+v the minimum is %d, want %d", step.record, got, step.want)
		}
	}
}

func TestNamesCollideOnDotAndUnderscore(t *testing.T) {
	image := apply(t, NewStore(), sample()...)
	if image.TopicNamed("a_b") != nil || image.TopicLike("a_b") == nil || image.TopicLike("a-b") != nil {
		t.Error("a_b must collide with a.b without being it, and a-b must not")
	}
}

func TestBadEntryChangesNothing(t *testing.T) {
	for want, entry := range map[string][]byte{
		"newer kserve":   {2, 126, 0},
		"malformed":      {2, 2, 100},
		"unknown broker": Encode([]Record{&BrokerRemoved{1}}),
		"no place":       Encode([]Record{&TopicSet{ID: topicB}, &Partition{ID: PartitionID{topicB, 1}}}),
	} {
		s := NewStore()
		if err := s.Apply(1, entry); err == nil || !strings.Contains(err.Error(), want) || s.Image().Topic(topicB) != nil {
			t.Errorf("got %v, want %q and an unchanged image", err, want)
		}
	}
}
