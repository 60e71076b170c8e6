package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kserve-broker/kserve/internal/admin"
)

// placed builds a layout from one letter of rack per broker, or a dot for none, and one word of
// broker ids per partition.
func placed(racks, partitions string) admin.Layout {
	l := admin.Layout{Topics: []admin.Topic{{Name: "t"}}}
	for i, rack := range racks {
		l.Brokers = append(l.Brokers, admin.Broker{ID: int32(i + 1), Rack: strings.Trim(string(rack), ".")})
	}
	for i, word := range strings.Fields(partitions) {
		p := admin.Partition{TopicPartition: admin.TopicPartition{Topic: "t", Partition: int32(i)}}
		for _, digit := range word {
			p.Replicas = append(p.Replicas, digit-'0')
		}
		l.Topics[0].Partitions = append(l.Topics[0].Partitions, p)
	}
	return l
}

// after is the partitions of placed once the moves are made.
func after(l admin.Layout, moves []move) string {
	var words []string
	for _, p := range l.Partitions() {
		words = append(words, Numbers(p.Replicas))
	}
	for _, m := range moves {
		words[m.Partition] = Numbers(m.To)
	}
	return strings.ReplaceAll(strings.Join(words, " "), ",", "")
}

func TestPlans(t *testing.T) {
	for name, tc := range map[string]struct {
		racks, before string
		drain         int32 // 0 for a rebalance
		want          string
	}{
		"even already":           {"...", "12 23 31", 0, "12 23 31"},
		"no topics":              {"...", "", 0, ""},
		"a new broker":           {"...", "1 1 1 2 2 2", 0, "3 1 1 3 2 2"},
		"leaders alone":          {"..", "12 12", 0, "21 12"},
		"leaders along a chain":  {"aba", "12 12 23", 0, "21 12 32"},
		"one rack twice":         {"aab", "12", 0, "13"},
		"racks win over load":    {"aab", "13 23 31 23", 0, "13 23 31 23"},
		"a broker is down":       {"..", "13", 0, "broker 3 is down"},
		"drain":                  {"....", "12 23 34", 2, "14 13 34"},
		"drain keeps racks":      {"aabb", "13 4 4", 3, "14 4 4"},
		"drain of a dead broker": {"..", "13", 3, "12"},
		"drain of an empty one":  {"..", "1", 2, "1"},
		"drain of a stranger":    {"..", "1", 7, "there is no broker 7"},
		"too few would remain":   {"...", "12 123", 3, "too few brokers would remain: t-1"},
	} {
		l := placed(tc.racks, tc.before)
		moves, err := planRebalance(l)
		if tc.drain != 0 {
			moves, err = planDrain(l, tc.drain)
		}
		if got := after(l, moves); err == nil && got != tc.want || err != nil && (tc.want == "" || !strings.HasPrefix(err.Error(), tc.want)) {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, tc.want)
		}
	}
}

func TestARebalanceIsEvenAndFinal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		racks := rapid.StringMatching(`\.{1,6}|[abc]{1,6}`).Draw(t, "racks")
		ids := []byte("123456")[:len(racks)]
		factor := rapid.IntRange(1, len(ids)).Draw(t, "factor")
		var words []string
		for range rapid.IntRange(1, 20).Draw(t, "partitions") {
			words = append(words, string(rapid.Permutation(ids).Draw(t, "replicas")[:factor]))
		}
		before := placed(racks, strings.Join(words, " "))
		moves, err := planRebalance(before)
		result := after(before, moves)
		if again, _ := planRebalance(placed(racks, result)); err != nil || len(again) > 0 {
			t.Fatalf("%s, %v is followed by %v", result, err, again)
		}
		distinct := func(s []byte) int { return len(slices.Compact(slices.Sorted(slices.Values(s)))) }
		for word := range strings.FieldsSeq(result) {
			var used []byte
			for _, id := range word {
				used = append(used, racks[id-'1'])
			}
			if distinct([]byte(word)) != factor || distinct(used) != min(factor, distinct([]byte(racks))) {
				t.Fatalf("%s is not spread over brokers and racks", word)
			}
		}
		var loads []int
		for _, id := range ids {
			loads = append(loads, strings.Count(result, fmt.Sprintf("%c", id)))
		}
		if racks[0] == '.' && slices.Max(loads)-slices.Min(loads) > 1 {
			t.Fatalf("%s has loads %v", result, loads)
		}
	})
}

func TestHealthNeedsLeadersAndEnoughReplicas(t *testing.T) {
	for name, tc := range map[string]struct {
		leader       int32
		isr          []int32
		minISR, want string
	}{
		"shrunk to the minimum": {1, []int32{1, 2}, "2", ""},
		"shrunk below it":       {1, []int32{1}, "2", "fewer than min.insync.replicas for 1 partition"},
		"a minimum too high":    {1, []int32{1, 2, 3}, "4", ""},
		"no leader":             {-1, nil, "1", "no leader for 1 partition"},
	} {
		l := placed("...", "123")
		l.Topics[0].Partitions[0].Leader, l.Topics[0].Partitions[0].ISR = tc.leader, tc.isr
		problems := layoutProblems(l, map[string]map[string]string{"t": {"min.insync.replicas": tc.minISR}}, "")
		if got, _, _ := strings.Cut(strings.Join(problems, ""), ":"); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
