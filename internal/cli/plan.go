package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/internal/admin"
)

// A move gives a partition new replicas. The first of them is its preferred leader.
type move struct {
	admin.TopicPartition
	From []int32 `json:"from"`
	To   []int32 `json:"to"`
}

// A plan is a placement of replicas that is being worked out. It counts replicas, and knows nothing of their sizes.
type plan struct {
	brokers   []int32 // those that may be given replicas
	racks     map[int32]string
	moves     []move // one for every partition, changed or not
	load      map[int32]int
	topicLoad map[topicOnBroker]int
}

type topicOnBroker struct {
	topic  string
	broker int32
}

func newPlan(l admin.Layout) *plan {
	p := &plan{racks: make(map[int32]string), load: make(map[int32]int), topicLoad: make(map[topicOnBroker]int)}
	for _, b := range l.Brokers {
		p.brokers, p.racks[b.ID] = append(p.brokers, b.ID), b.Rack
	}
	for _, part := range l.Partitions() {
		p.moves = append(p.moves, move{part.TopicPartition, part.Replicas, slices.Clone(part.Replicas)})
		for _, id := range part.Replicas {
			p.load[id]++
			p.topicLoad[topicOnBroker{part.Topic, id}]++
		}
	}
	return p
}

func (p *plan) changes() []move {
	return slices.DeleteFunc(append([]move{}, p.moves...), func(m move) bool { return slices.Equal(m.From, m.To) })
}

// replace puts the i-th replica of m on another broker.
func (p *plan) replace(m move, i int, to int32) {
	p.load[m.To[i]]--
	p.topicLoad[topicOnBroker{m.Topic, m.To[i]}]--
	m.To[i] = to
	p.load[to]++
	p.topicLoad[topicOnBroker{m.Topic, to}]++
}

// sameRackReplicas counts the replicas of m, other than the i-th, that share a rack with the broker.
func (p *plan) sameRackReplicas(m move, i int, broker int32) (n int) {
	for j, id := range m.To {
		if j != i && p.racks[id] != "" && p.racks[id] == p.racks[broker] {
			n++
		}
	}
	return n
}

// candidates lists the brokers that could take the i-th replica of m: by rack first, then by load.
func (p *plan) candidates(m move, i int) []int32 {
	free := slices.DeleteFunc(slices.Clone(p.brokers), func(id int32) bool { return slices.Contains(m.To, id) })
	slices.SortStableFunc(free, func(a, b int32) int {
		return cmp.Or(cmp.Compare(p.sameRackReplicas(m, i, a), p.sameRackReplicas(m, i, b)), cmp.Compare(p.load[a], p.load[b]))
	})
	return free
}

// planDrain moves the replicas of one broker, live or not, and no others.
func planDrain(l admin.Layout, drained int32) ([]move, error) {
	p := newPlan(l)
	if !l.IsLive(drained) && p.load[drained] == 0 {
		return nil, fmt.Errorf("there is no broker %d: kserve cluster status lists the brokers", drained)
	}
	leaders := leaderCounts(p.moves)
	for _, m := range p.moves {
		i := slices.Index(m.To, drained)
		if i < 0 {
			continue
		}
		free := p.candidates(m, i)
		if len(free) == 0 {
			return nil, fmt.Errorf("too few brokers would remain: %s has %s, and no other live broker is free to take one: "+
				"add a broker first", m.TopicPartition, Count(len(m.To), "replica"))
		}
		p.replace(m, i, free[0])
		if i == 0 {
			live := slices.DeleteFunc(slices.Clone(m.To), func(id int32) bool { return !l.IsLive(id) })
			successor := slices.MinFunc(live, func(a, b int32) int { return cmp.Compare(leaders[a], leaders[b]) })
			m.prefer(successor)
			leaders[successor]++
		}
	}
	return p.changes(), nil
}

// planRebalance spreads each partition over the racks, and then evens out replicas and preferred
// leaders as far as the racks allow. It leaves a cluster that is even as it is.
func planRebalance(l admin.Layout) ([]move, error) {
	p := newPlan(l)
	for _, m := range p.moves {
		if i := slices.IndexFunc(m.To, func(id int32) bool { return !l.IsLive(id) }); i >= 0 {
			return nil, fmt.Errorf("broker %d is down and holds replicas: start it, or give it up with kserve cluster drain %[1]d", m.To[i])
		}
	}
	if len(p.moves) > 0 {
		p.spreadOverRacks()
		p.evenReplicas()
		p.evenLeaders()
	}
	return p.changes(), nil
}

func (p *plan) spreadOverRacks() {
	for _, m := range p.moves {
		for i, from := range slices.Backward(m.To) {
			if free := p.candidates(m, i); len(free) > 0 && p.sameRackReplicas(m, i, free[0]) < p.sameRackReplicas(m, i, from) {
				p.replace(m, i, free[0])
			}
		}
	}
}

// evenReplicas first makes the moves that bring both brokers nearer to their fair share, since
// no later move has to undo those. Among equals, moves that even out a topic come first.
func (p *plan) evenReplicas() {
	total := 0
	for _, n := range p.load {
		total += n
	}
	low, high := total/len(p.brokers), (total+len(p.brokers)-1)/len(p.brokers)
	for _, limit := range []struct{ above, below int }{{high, low}, {high, high}, {low, low}, {0, total}} {
		for _, topicGap := range []int{2, 1, -total} {
			for p.sweep(func(topic string, from, to int32) bool {
				return p.load[from] > limit.above && p.load[to] < limit.below && p.load[from]-p.load[to] >= 2 &&
					p.topicLoad[topicOnBroker{topic, from}]-p.topicLoad[topicOnBroker{topic, to}] >= topicGap
			}) {
			}
		}
	}
}

// sweep makes every move that is worthwhile and no worse for the racks, and reports if it made one.
func (p *plan) sweep(worthwhile func(topic string, from, to int32) bool) (moved bool) {
	for _, m := range p.moves {
		for i, from := range slices.Backward(m.To) {
			for _, to := range p.candidates(m, i) {
				if p.sameRackReplicas(m, i, to) <= p.sameRackReplicas(m, i, from) && worthwhile(m.Topic, from, to) {
					p.replace(m, i, to)
					moved = true
					break
				}
			}
		}
	}
	return moved
}

// evenLeaders only reorders replicas, which copies nothing.
func (p *plan) evenLeaders() {
	for p.shiftLeader() {
	}
}

// shiftLeader takes one leadership from a broker and gives one to a broker that has at least two
// fewer, along the shortest chain of partitions that links them.
func (p *plan) shiftLeader() bool {
	led := make(map[int32][]*move)
	for i := range p.moves {
		m := &p.moves[i]
		led[m.To[0]] = append(led[m.To[0]], m)
	}
	busiestFirst := slices.SortedStableFunc(slices.Values(p.brokers), func(a, b int32) int { return cmp.Compare(len(led[b]), len(led[a])) })
	for _, source := range busiestFirst {
		via, idlest := map[int32]*move{source: nil}, source
		for queue := []int32{source}; len(queue) > 0; queue = queue[1:] {
			for _, m := range mostLedTopicFirst(led[queue[0]]) {
				for _, next := range m.To[1:] {
					if _, seen := via[next]; !seen {
						via[next], queue = m, append(queue, next)
						if len(led[next]) < len(led[idlest]) {
							idlest = next
						}
					}
				}
			}
		}
		if len(led[source])-len(led[idlest]) >= 2 {
			for at := idlest; at != source; {
				previous := via[at].To[0]
				via[at].prefer(at)
				at = previous
			}
			return true
		}
	}
	return false
}

// mostLedTopicFirst rotates one broker's partitions, which are in order of topic, so that it gives
// up leaders of the topic of which it has most.
func mostLedTopicFirst(led []*move) []*move {
	var best, most int
	for start, end := 0, 0; start < len(led); start = end {
		for end < len(led) && led[end].Topic == led[start].Topic {
			end++
		}
		if end-start > most {
			best, most = start, end-start
		}
	}
	return slices.Concat(led[best:], led[:best])
}

func leaderCounts(moves []move) map[int32]int {
	counts := make(map[int32]int)
	for _, m := range moves {
		counts[m.To[0]]++
	}
	return counts
}

// prefer makes one of the new replicas the first.
func (m move) prefer(broker int32) {
	i := slices.Index(m.To, broker)
	m.To[0], m.To[i] = m.To[i], m.To[0]
}
