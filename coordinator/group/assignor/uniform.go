package assignor

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// maxRounds bounds the balancing of mixed subscriptions. Each round takes near-linear time. Only a
// long chain of overlapping subscriptions needs more, and the next assignment carries on with it.
const maxRounds = 32

// Uniform evens out the members' numbers of partitions, and otherwise leaves partitions where they
// were. No member keeps a partition that another subscriber with two fewer could take. If all
// subscribe to the same topics, no balanced assignment moves fewer partitions.
func Uniform(members []Member, topics []Topic) [][]metadata.PartitionID {
	loads := make([]int, len(members))
	pools := poolsOf(members, topics, loads)
	// The pools with the fewest subscribers go first, while those subscribers still have room.
	slices.SortStableFunc(pools, func(a, b *pool) int { return len(a.members) - len(b.members) })
	for _, p := range pools {
		p.assignFree()
	}
	for round, moved := 0, true; moved && round < maxRounds; round++ {
		moved = false
		for _, p := range pools {
			moved = p.balance() || moved
		}
	}

	result := make([][]metadata.PartitionID, len(members))
	for _, p := range pools {
		for slot, i := range p.members {
			result[i] = append(result[i], p.held[slot]...)
		}
	}
	return sorted(result)
}

// pool holds the partitions of all topics that have the same subscribers, which makes them
// interchangeable. A slot is an index into members and held.
type pool struct {
	members []int
	held    [][]metadata.PartitionID
	free    []metadata.PartitionID
	loads   []int // counts each member's partitions in all pools, and is shared by them
}

// poolsOf sorts the partitions into pools, and leaves each with its previous member if it can.
func poolsOf(members []Member, topics []Topic, loads []int) (pools []*pool) {
	type claims struct {
		pool  *pool
		taken []bool
	}
	bySubscribers := map[string]*pool{}
	byTopic := make(map[metadata.UUID]claims, len(topics))
	var key []byte
	for _, t := range topics {
		key = key[:0]
		for _, i := range t.Subscribers {
			key = binary.AppendUvarint(key, uint64(i))
		}
		p := bySubscribers[string(key)]
		if p == nil {
			p = &pool{members: t.Subscribers, held: make([][]metadata.PartitionID, len(t.Subscribers)), loads: loads}
			bySubscribers[string(key)], pools = p, append(pools, p)
		}
		byTopic[t.ID] = claims{p, make([]bool, t.Partitions)}
	}

	for i, m := range members {
		for _, id := range m.Previous {
			t := byTopic[id.Topic]
			if id.Index < 0 || int(id.Index) >= len(t.taken) || t.taken[id.Index] {
				continue
			}
			if slot, subscribed := slices.BinarySearch(t.pool.members, i); subscribed {
				t.taken[id.Index] = true
				t.pool.give(slot, id)
			}
		}
	}
	for _, t := range topics {
		c := byTopic[t.ID]
		for index, taken := range c.taken {
			if !taken {
				c.pool.free = append(c.pool.free, metadata.PartitionID{Topic: t.ID, Index: int32(index)})
			}
		}
	}
	// A member gives up its last partition first. In this order it gives up some of each topic.
	for _, p := range pools {
		for _, held := range p.held {
			slices.SortFunc(held, func(a, b metadata.PartitionID) int { return cmp.Or(cmp.Compare(a.Index, b.Index), a.Compare(b)) })
		}
	}
	return pools
}

func (p *pool) load(slot int) int { return p.loads[p.members[slot]] }

func (p *pool) give(slot int, id metadata.PartitionID) {
	p.held[slot] = append(p.held[slot], id)
	p.loads[p.members[slot]]++
}

func (p *pool) take(slot int) metadata.PartitionID {
	last := len(p.held[slot]) - 1
	id := p.held[slot][last]
	p.held[slot] = p.held[slot][:last]
	p.loads[p.members[slot]]--
	return id
}

// assignFree gives each free partition to whoever has the fewest.
func (p *pool) assignFree() {
	lightest := newRanking(len(p.members), p.load)
	for _, id := range p.free {
		p.give(lightest.first(), id)
		lightest.update(lightest.first())
	}
}

// balance moves partitions from the most to the least loaded, and reports whether it moved any.
func (p *pool) balance() (moved bool) {
	lightest := newRanking(len(p.members), p.load)
	heaviest := newRanking(len(p.members), func(slot int) int {
		if len(p.held[slot]) == 0 {
			return 0 // whatever its load, it has nothing to give here
		}
		return -p.load(slot)
	})
	for {
		from, to := heaviest.first(), lightest.first()
		if len(p.held[from]) == 0 || p.load(from)-p.load(to) < 2 {
			return moved
		}
		id := p.take(from)
		lightest.update(from)
		heaviest.update(from)
		p.give(to, id)
		lightest.update(to)
		heaviest.update(to)
		moved = true
	}
}

// ranking is a heap of all slots, the one with the lowest score first.
type ranking struct {
	heap.Interface // for Push and Pop, which are never called because the slots are fixed
	slots, places  []int
	score          func(slot int) int
}

func newRanking(slots int, score func(slot int) int) *ranking {
	r := &ranking{slots: make([]int, slots), places: make([]int, slots), score: score}
	for slot := range slots {
		r.slots[slot], r.places[slot] = slot, slot
	}
	heap.Init(r)
	return r
}

func (r *ranking) first() int { return r.slots[0] }

// update must follow each change of a slot's score.
func (r *ranking) update(slot int) { heap.Fix(r, r.places[slot]) }

func (r *ranking) Len() int { return len(r.slots) }

func (r *ranking) Less(i, j int) bool {
	a, b := r.slots[i], r.slots[j]
	return cmp.Or(r.score(a)-r.score(b), a-b) < 0
}

func (r *ranking) Swap(i, j int) {
	r.slots[i], r.slots[j] = r.slots[j], r.slots[i]
	r.places[r.slots[i]], r.places[r.slots[j]] = i, j
}
