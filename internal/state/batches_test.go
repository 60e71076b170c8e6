package state

import (
	"fmt"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/protocol/record"
)

func TestRecordsFindTheirPartitions(t *testing.T) {
	given := func(key []byte, value string, partition int) Record {
		return Record{Record: record.Record{Key: key, Value: []byte(value)}, Partition: partition}
	}
	// Kafka's murmur2 gives -973932308 for "21" and -790332482 for "foobar".
	topic := Topic{Name: "t", Partitions: 1000, Records: []Record{
		given(nil, "a", Unset), given([]byte("21"), "b", Unset), given(nil, "c", Unset), given([]byte("foobar"), "d", Unset), given(nil, "e", 0),
	}}
	partitions, err := topic.assignPartitions(time.Now())
	var got []string
	for i, records := range partitions {
		for _, r := range records {
			got = append(got, fmt.Sprintf("%d@%d:%s", i, r.Offset, r.Value))
		}
	}
	if want := "[0@0:a 0@1:e 1@0:c 166@0:d 340@0:b]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}
