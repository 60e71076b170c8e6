package metadata

import (
	"testing"
)

// FuzzEntries applies any bytes as an entry. An image that results must survive a snapshot.
func FuzzEntries(f *testing.F) {
	f.Add(Encode(sample()))
	f.Add(Encode([]Record{&TopicRemoved{topicA}, &BrokerRemoved{1}, &GroupOverrides{Group: "g"}}))
	for k := kindCounters; newRecord(k) != nil; k++ {
		f.Add(Encode([]Record{newRecord(k)}))
	}
	f.Fuzz(func(t *testing.T, entry []byte) {
		s, restored := NewStore(), NewStore()
		before := apply(t, s, sample()...)
		if err := s.Apply(2, entry); err != nil {
			if s.Image() != before {
				t.Fatalf("an entry that failed with %v changed the image", err)
			}
			return
		}
		if err := restored.Restore(2, s.Snapshot()); err != nil || restored.Image().PartitionCount() != s.Image().PartitionCount() ||
			len(restored.Snapshot()) != len(s.Snapshot()) {
			t.Fatalf("restored %x from %x: %v", restored.Snapshot(), s.Snapshot(), err)
		}
	})
}
