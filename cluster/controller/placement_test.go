package controller

import (
	"maps"
	"slices"
	"testing"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// create places a topic and adds it to the image.
func (w *world) create(partitions int32, factor int) assignment {
	w.t.Helper()
	placed, err := place(&w.Image, nil, partitions, factor)
	if err != nil {
		w.t.Fatal(err)
	}
	id := metadata.NewUUID()
	w.emit(&metadata.TopicSet{ID: id, Name: id.String()})
	w.addPartitions(id, placed)
	return placed
}

// spread returns how far apart the busiest and the idlest broker are.
func (w *world) spread() (leads, replicas int) {
	var l, r []int
	for _, b := range w.Brokers() {
		l, r = append(l, w.Load(b.ID).Leads), append(r, w.Load(b.ID).Replicas)
	}
	return slices.Max(l) - slices.Min(l), slices.Max(r) - slices.Min(r)
}

func TestPlacementBalances(t *testing.T) {
	for brokers := 1; brokers <= 7; brokers++ {
		for factor := 1; factor <= min(brokers, 4); factor++ {
			large, small := newWorld(t, make([]string, brokers)...), newWorld(t, make([]string, brokers)...)
			large.create(int32(10*brokers), factor)
			for range 10 * brokers {
				small.create(1, factor)
			}
			for shape, w := range map[string]*world{"one topic": large, "many topics": small} {
				if leads, replicas := w.spread(); leads > 0 || replicas > 2 {
					t.Errorf("%d brokers, factor %d, %s: leaders differ by %d, replicas by %d", brokers, factor, shape, leads, replicas)
				}
			}
		}
	}
}

func TestPlacementSpreadsOverRacks(t *testing.T) {
	for factor, wantRacks := range map[int]int{2: 2, 3: 3, 5: 3} {
		w := newWorld(t, "a", "a", "a", "b", "b", "c")
		for _, replicas := range w.create(24, factor) {
			perRack := map[string]int{}
			for _, id := range replicas {
				perRack[w.Broker(id).Rack]++
			}
			if len(perRack) != wantRacks || slices.Max(slices.Collect(maps.Values(perRack))) > (factor+2)/3 {
				t.Errorf("factor %d: the replicas %v lie in %v", factor, replicas, perRack)
			}
		}
		if leads, _ := w.spread(); leads > 0 {
			t.Errorf("factor %d: leaders differ by %d", factor, leads)
		}
	}
}

func TestPlacementUsesAbsentBrokersLast(t *testing.T) {
	w := newWorld(t, "", "", "")
	w.fence(1)
	for _, replicas := range w.create(4, 2) {
		if slices.Contains(replicas, 1) {
			t.Errorf("factor 2 placed on %v", replicas)
		}
	}
	for _, replicas := range w.create(4, 3) {
		if replicas[2] != 1 {
			t.Errorf("factor 3 placed on %v", replicas)
		}
	}
}
