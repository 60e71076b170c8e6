package group

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

func drawConsumerRecord(t *rapid.T) coordinator.Record {
	member, epoch := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "member"), rapid.Int32Range(1, 9).Draw(t, "epoch")
	partitions := sortedPartitions(rapid.SliceOfN(rapid.SampledFrom([]metadata.PartitionID{{}, {Index: 1}, {Topic: metadata.UUID{1}}}), 0, 3).Draw(t, "partitions"))
	p := memberMetadata{instanceID: "of " + member, topics: []string{"t"}, pattern: rapid.SampledFrom([]string{"", "x", "y"}).Draw(t, "pattern")}
	if rapid.Bool().Draw(t, "classic") {
		p.classic = &classicMemberMetadata{sessionTimeout: time.Second, protocols: []Protocol{{"range", []byte{1}}}}
	}
	g := newConsumerGroup(nil, "g")
	assignment := currentAssignment{memberEpochs: memberEpochs{epoch: epoch}, assigned: assignedSince(partitions, epoch-1)}
	r := rapid.SampledFrom([]coordinator.Record{
		g.epochRecord(epoch, 7), g.assignmentEpochRecord(epoch, time.Time{}), g.record(memberMetadataRecord, p.fields, member),
		g.targetRecord(member, partitions), g.assignmentRecord(member, assignment),
	}).Draw(t, "record")
	if rapid.Bool().Draw(t, "tombstone") {
		r.Value = nil
	}
	return r
}

func TestConsumerReplayNeedsOnlyTheLastRecordOfEachKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		replayers := newReplayers()
		load := func(records []coordinator.Record) *shard {
			s := newShard(Options{}, replayers)
			for _, r := range records {
				if err := s.Replay(coordinator.Entry{Record: r, ProducerID: -1}); err != nil {
					t.Fatal(err)
				}
			}
			return s
		}
		all := rapid.SliceOf(rapid.Custom(drawConsumerRecord)).Draw(t, "log")
		var compacted []coordinator.Record
		for i, r := range all {
			if r.Value != nil && !slices.ContainsFunc(all[i+1:], func(later coordinator.Record) bool { return slices.Equal(later.Key, r.Key) }) {
				compacted = append(compacted, r)
			}
		}
		if got, want := load(rapid.Permutation(compacted).Draw(t, "order")), load(all); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v\nwant %+v", got.groups["g"], want.groups["g"])
		}
	})
}

func TestDamagedConsumerRecordsDoNotPanic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := drawConsumerRecord(t)
		r.Value = slices.Replace(r.Value, rapid.IntRange(0, len(r.Value)).Draw(t, "cut"), len(r.Value), rapid.SliceOf(rapid.Byte()).Draw(t, "tail")...)
		_ = newShard(Options{}, newReplayers()).Replay(coordinator.Entry{Record: r}) // some damage still decodes
	})
}
