package assignor

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

func shared(topics []Topic) (list []SharedTopic) {
	for _, t := range topics {
		s := SharedTopic{Subscribers: t.Subscribers}
		for index := range t.Partitions {
			s.Partitions = append(s.Partitions, metadata.PartitionID{Topic: t.ID, Index: index})
		}
		list = append(list, s)
	}
	return list
}

// oneTopic returns a group whose members all subscribe to one topic.
func oneTopic(members int, partitions int32) ([]Member, []SharedTopic) {
	group, topic := make([]Member, members), Topic{ID: metadata.UUID{1}, Partitions: partitions}
	for i := range group {
		group[i].ID, topic.Subscribers = fmt.Sprint(i), append(topic.Subscribers, i)
	}
	return group, shared([]Topic{topic})
}

func TestSimpleLeavesNoPartitionAndNoSubscriberIdle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members, topics := drawGroup(t, true)
		result := Simple(members, shared(topics))
		mayHave := map[metadata.PartitionID][]int{}
		for _, topic := range shared(topics) {
			for _, id := range topic.Partitions {
				mayHave[id] = topic.Subscribers
				if !slices.ContainsFunc(result, func(held []metadata.PartitionID) bool { return slices.Contains(held, id) }) {
					t.Fatalf("nobody has %v", id)
				}
			}
			for _, i := range topic.Subscribers {
				if len(topic.Partitions) > 0 && len(result[i]) == 0 {
					t.Fatalf("member %d is idle", i)
				}
			}
		}
		for i, held := range result {
			for j, id := range held {
				if !slices.Contains(mayHave[id], i) || j > 0 && held[j-1].Compare(id) >= 0 {
					t.Fatalf("member %d has %v", i, held)
				}
			}
		}
		settle(members, result)
		if again := Simple(members, shared(topics)); !reflect.DeepEqual(again, result) {
			t.Fatalf("%v becomes %v", result, again)
		}
	})
}

func TestSimpleIsEvenWhateverTheMembersHadBefore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, partitions := rapid.IntRange(1, 25).Draw(t, "members"), rapid.Int32Range(1, 12).Draw(t, "partitions")
		members, topics := oneTopic(count, partitions)
		for i := range members {
			members[i].Previous = rapid.SliceOfDistinct(rapid.SampledFrom(topics[0].Partitions), rapid.ID).Draw(t, "previous")
		}
		var loads []int
		sharers := map[metadata.PartitionID]int{}
		for _, held := range Simple(members, topics) {
			loads = append(loads, len(slices.Compact(held)))
			for _, id := range slices.Compact(held) {
				sharers[id]++
			}
		}
		want := slices.Repeat([]int{(count + int(partitions) - 1) / int(partitions)}, int(partitions))
		if got := slices.Collect(maps.Values(sharers)); !slices.Equal(got, want) || slices.Max(loads)-slices.Min(loads) > 1 {
			t.Fatalf("the partitions have %v members, want %v, and the members have %v partitions", got, want, loads)
		}
	})
}

func TestSimpleMovesOnlyWhatANewcomerNeeds(t *testing.T) {
	const partitions = 12
	var before [][]metadata.PartitionID
	for count := 1; count <= 40; count++ {
		members, topics := oneTopic(count, partitions)
		settle(members[:count-1], before)
		after, lost := Simple(members, topics), 0
		for i, had := range before {
			lost += len(slices.DeleteFunc(had, func(id metadata.PartitionID) bool { return slices.Contains(after[i], id) }))
		}
		if lost > len(after[count-1]) {
			t.Errorf("member %d gets %d partitions, but the others lose %d", count, len(after[count-1]), lost)
		}
		before = after
	}
}
