package assignor

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// drawGroup draws members and topics. The previous targets are arbitrary: they overlap, and name
// partitions and topics that do not exist.
func drawGroup(t *rapid.T, mixed bool) (members []Member, topics []Topic) {
	partition := rapid.Custom(func(t *rapid.T) metadata.PartitionID {
		return metadata.PartitionID{Topic: metadata.UUID{rapid.ByteMax(6).Draw(t, "topic")}, Index: rapid.Int32Range(-1, 20).Draw(t, "index")}
	})
	var all []int
	for i := range rapid.IntRange(1, 9).Draw(t, "members") {
		members = append(members, Member{ID: fmt.Sprint("m", i), Previous: rapid.SliceOfN(partition, 0, 60).Draw(t, "previous")})
		all = append(all, i)
	}
	for id := range rapid.ByteMax(6).Draw(t, "topics") {
		topic := Topic{ID: metadata.UUID{id}, Partitions: rapid.Int32Range(1, 20).Draw(t, "partitions"), Subscribers: all}
		if mixed {
			topic.Subscribers = slices.Sorted(slices.Values(rapid.SliceOfNDistinct(rapid.SampledFrom(all), 1, len(all), rapid.ID).Draw(t, "subscribers")))
		}
		topics = append(topics, topic)
	}
	return members, topics
}

// ownersOf fails unless each partition has exactly one owner, who subscribes to it.
func ownersOf(t rapid.TB, topics []Topic, result [][]metadata.PartitionID) map[metadata.PartitionID]int {
	owners, given := map[metadata.PartitionID]int{}, 0
	for i, partitions := range result {
		if !slices.IsSortedFunc(partitions, metadata.PartitionID.Compare) {
			t.Fatalf("member %d's partitions are not sorted: %v", i, partitions)
		}
		for _, id := range partitions {
			owners[id] = i
			given++
		}
	}
	for _, topic := range topics {
		for index := range topic.Partitions {
			owner, owned := owners[metadata.PartitionID{Topic: topic.ID, Index: index}]
			if _, subscribed := slices.BinarySearch(topic.Subscribers, owner); !owned || !subscribed {
				t.Fatalf("partition %d of %s is not with a subscriber", index, topic.ID)
			}
			given--
		}
	}
	if given != 0 {
		t.Fatalf("%d partitions too many are given out", given)
	}
	return owners
}

func settle(members []Member, result [][]metadata.PartitionID) {
	for i := range result {
		members[i].Previous = result[i]
	}
}

func TestUniformIsBalancedAndThenStaysPut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members, topics := drawGroup(t, rapid.Bool().Draw(t, "mixed"))
		result := Uniform(members, topics)
		for id, owner := range ownersOf(t, topics, result) {
			for _, other := range topics[id.Topic[0]].Subscribers {
				if len(result[owner]) > len(result[other])+1 {
					t.Fatalf("member %d has %d partitions, and member %d with %d could take %v", owner, len(result[owner]), other, len(result[other]), id)
				}
			}
		}
		settle(members, result)
		if again := Uniform(members, topics); !reflect.DeepEqual(again, result) {
			t.Fatalf("with nothing changed, %v became %v", result, again)
		}
	})
}

func TestUniformMovesOnlyWhatAJoinOrALeaveDemands(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members, topics := drawGroup(t, false)
		settle(members, Uniform(members, topics))
		subscribe := func(n int) {
			for i := range topics {
				topics[i].Subscribers = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}[:n]
			}
		}
		includes := func(all, some []metadata.PartitionID) bool {
			return !slices.ContainsFunc(some, func(id metadata.PartitionID) bool { return !slices.Contains(all, id) })
		}

		subscribe(len(members) + 1)
		joined := Uniform(append(members, Member{ID: "new"}), topics)
		if got, want := len(joined[len(members)]), len(ownersOf(t, topics, joined))/len(joined); got != want {
			t.Fatalf("the newcomer took %d partitions, want %d", got, want)
		}
		for i, m := range members {
			if !includes(m.Previous, joined[i]) {
				t.Fatalf("a join changed member %d from %v to %v", i, m.Previous, joined[i])
			}
		}

		settle(members, joined[:len(members)])
		subscribe(len(members))
		for i, partitions := range Uniform(members, topics) {
			if !includes(partitions, members[i].Previous) {
				t.Fatalf("a leave changed member %d from %v to %v", i, members[i].Previous, partitions)
			}
		}
	})
}

func TestUniformGivesANewcomerSomeOfEachTopic(t *testing.T) {
	a, b := metadata.UUID{1}, metadata.UUID{2}
	members := []Member{{ID: "old", Previous: []metadata.PartitionID{{Topic: a}, {Topic: a, Index: 1}, {Topic: b}, {Topic: b, Index: 1}}}, {ID: "new"}}
	got := Uniform(members, []Topic{{a, 2, []int{0, 1}}, {b, 2, []int{0, 1}}})[1]
	if want := []metadata.PartitionID{{Topic: a, Index: 1}, {Topic: b, Index: 1}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRangeCutsLikeTopicsAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members, topics := drawGroup(t, true)
		for _, topic := range topics {
			topic.ID[1] = 1
			topics = append(topics, topic)
		}
		owners := ownersOf(t, topics, Range(members, topics))
		for id, owner := range owners {
			if twin := (metadata.PartitionID{Topic: metadata.UUID{id.Topic[0], 1}, Index: id.Index}); owners[twin] != owner {
				t.Fatalf("%v is with member %d, and its twin with %d", id, owner, owners[twin])
			}
		}
	})
}

func TestRangePlacesStaticMembersByInstanceID(t *testing.T) {
	for _, ids := range [][3]string{{"a", "b", "c"}, {"z", "y", "x"}} {
		members := []Member{{ID: ids[0]}, {ID: ids[1], InstanceID: "second"}, {ID: ids[2], InstanceID: "first"}}
		var got [3][]int32
		for i, partitions := range Range(members, []Topic{{Partitions: 8, Subscribers: []int{0, 1, 2}}}) {
			for _, id := range partitions {
				got[i] = append(got[i], id.Index)
			}
		}
		if want := [3][]int32{{6, 7}, {3, 4, 5}, {0, 1, 2}}; !reflect.DeepEqual(got, want) {
			t.Errorf("with the member ids %v: got %v, want %v", ids, got, want)
		}
	}
}

// BenchmarkUniform assigns 50,000 partitions of 100 topics to 5,000 members.
func BenchmarkUniform(b *testing.B) {
	for name, subscribes := range map[string]func(member, topic int) bool{
		"same":  func(int, int) bool { return true },
		"mixed": func(member, topic int) bool { return member%(topic+2) == 0 || member%100 == topic },
	} {
		members, topics := make([]Member, 5000), make([]Topic, 100)
		for i := range topics {
			topics[i] = Topic{ID: metadata.UUID{byte(i)}, Partitions: 500}
			for member := range members {
				if subscribes(member, i) {
					topics[i].Subscribers = append(topics[i].Subscribers, member)
				}
			}
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Uniform(members, topics)
			}
		})
	}
}
