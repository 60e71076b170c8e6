package controller

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// assignment lists each new partition's replicas, the preferred leader first.
type assignment [][]ids.Node

// candidate is a broker with its load, within the topic being placed and within the whole cluster.
type candidate struct {
	*metadata.Broker
	topic, cluster metadata.Load
}

// place assigns replicas for count more partitions of a topic, which is nil if it is new.
//
// Leaders are spread evenly over the active brokers that can write. Followers prefer such brokers too, and then racks
// that the partition does not use yet. Ties go to the broker with the least load from this topic, and then from the
// whole cluster, so that many small topics spread as well as one large one.
func place(image *metadata.Image, topic *metadata.Topic, count int32, factor int) (assignment, error) {
	brokers := image.Brokers()
	switch {
	case !slices.ContainsFunc(brokers, (*metadata.Broker).IsActive):
		return nil, errcode.New(kerr.InvalidReplicationFactor, "No broker is active, so no partition can be placed.")
	case factor > len(brokers):
		return nil, errcode.New(kerr.InvalidReplicationFactor,
			"A replication factor of %d needs %[1]d brokers, but only %d are registered: "+
				"lower the factor, or start more brokers (kserve --brokers %[1]d).",
			factor, len(brokers))
	}
	candidates := candidatesFor(image, topic)
	placed := make(assignment, count)
	for i := range placed {
		leader := slices.MinFunc(candidates, func(a, b *candidate) int {
			return cmp.Or(activeFirst(a, b), cmp.Compare(a.topic.Leads, b.topic.Leads),
				cmp.Compare(a.cluster.Leads, b.cluster.Leads), emptierFirst(a, b))
		})
		leader.topic.Leads++
		leader.cluster.Leads++
		chosen := []*candidate{leader}
		for len(chosen) < factor {
			chosen = append(chosen, nextFollower(candidates, chosen))
		}
		for _, c := range chosen {
			c.topic.Replicas++
			c.cluster.Replicas++
			placed[i] = append(placed[i], c.ID)
		}
	}
	return placed, nil
}

func candidatesFor(image *metadata.Image, topic *metadata.Topic) []*candidate {
	candidates := make([]*candidate, len(image.Brokers()))
	for i, b := range image.Brokers() {
		candidates[i] = &candidate{Broker: b, topic: topicLoad(topic, b.ID), cluster: image.Load(b.ID)}
	}
	return candidates
}

// extend adds brokers for which fit is true to a partition's replicas, until there are factor replicas. It chooses
// them as place does. At least one of the replicas must be a candidate.
func extend(candidates []*candidate, replicas []ids.Node, factor int, fit func(*candidate) bool) []ids.Node {
	var chosen, allowed []*candidate
	for _, c := range candidates {
		if slices.Contains(replicas, c.ID) {
			chosen = append(chosen, c)
		}
		if slices.Contains(replicas, c.ID) || fit(c) {
			allowed = append(allowed, c)
		}
	}
	replicas = slices.Clone(replicas)
	for len(replicas) < factor && len(chosen) < len(allowed) {
		c := nextFollower(allowed, chosen)
		c.topic.Replicas++
		c.cluster.Replicas++
		chosen, replicas = append(chosen, c), append(replicas, c.ID)
	}
	return replicas
}

// preferLeastLeading puts another of a partition's replicas first, if that evens out the topic's preferred leaders.
func preferLeastLeading(candidates []*candidate, replicas []ids.Node) []ids.Node {
	var first, least *candidate
	for _, c := range candidates {
		if c.ID == replicas[0] {
			first = c
		}
		if slices.Contains(replicas, c.ID) && (least == nil || c.topic.Leads < least.topic.Leads) {
			least = c
		}
	}
	if first == nil || first.topic.Leads <= least.topic.Leads+1 {
		return replicas
	}
	first.topic.Leads--
	least.topic.Leads++
	return union([]ids.Node{least.ID}, replicas)
}

func nextFollower(candidates, chosen []*candidate) *candidate {
	inRack := func(c *candidate) (n int) {
		for _, other := range chosen {
			if other.Rack == c.Rack {
				n++
			}
		}
		return n
	}
	// Looking from the leader onwards gives ties to a different broker for each leader.
	start := slices.Index(candidates, chosen[0])
	var best *candidate
	for i := range candidates {
		c := candidates[(start+i)%len(candidates)]
		if !slices.Contains(chosen, c) &&
			(best == nil || cmp.Or(activeFirst(c, best), cmp.Compare(inRack(c), inRack(best)), emptierFirst(c, best)) < 0) {
			best = c
		}
	}
	return best
}

// activeFirst puts active brokers before the others, and among those, the ones whose disks take writes.
func activeFirst(a, b *candidate) int {
	switch {
	case a.IsActive() == b.IsActive():
		return cmp.Compare(a.Disk, b.Disk)
	case a.IsActive():
		return -1
	}
	return 1
}

// emptierFirst orders brokers by their number of follower replicas. Leaders are balanced separately.
func emptierFirst(a, b *candidate) int {
	follows := func(l metadata.Load) int { return l.Replicas - l.Leads }
	return cmp.Or(cmp.Compare(follows(a.topic), follows(b.topic)), cmp.Compare(follows(a.cluster), follows(b.cluster)))
}

func topicLoad(topic *metadata.Topic, id ids.Node) (load metadata.Load) {
	if topic == nil {
		return load
	}
	for p := range topic.Partitions() {
		if p.Replicas[0] == id {
			load.Leads++
		}
		if p.HasReplica(id) {
			load.Replicas++
		}
	}
	return load
}

// checkReplicas checks one partition of an assignment made by hand.
func (d *decision) checkReplicas(brokers []int32) ([]ids.Node, error) {
	if len(brokers) == 0 {
		return nil, errcode.New(kerr.InvalidReplicaAssignment, "The assignment gives a partition no replicas.")
	}
	var replicas []ids.Node
	for _, b := range brokers {
		switch id := ids.Node(b); {
		case d.Broker(id) == nil:
			return nil, errcode.New(kerr.InvalidReplicaAssignment, "The assignment names broker %d, which is not registered.", id)
		case slices.Contains(replicas, id):
			return nil, errcode.New(kerr.InvalidReplicaAssignment, "The assignment names broker %d twice for one partition.", id)
		default:
			replicas = append(replicas, id)
		}
	}
	return replicas, nil
}

// checkNewReplicas checks the replicas of a partition to be created beside others of the given factor.
func (d *decision) checkNewReplicas(brokers []int32, factor int) ([]ids.Node, error) {
	replicas, err := d.checkReplicas(brokers)
	switch {
	case err != nil:
		return nil, err
	case len(replicas) != factor:
		return nil, errcode.New(kerr.InvalidReplicaAssignment,
			"The assignment gives a partition %d replicas, but the topic's other partitions have %d.", len(replicas), factor)
	case !slices.ContainsFunc(replicas, d.active):
		return nil, errcode.New(kerr.InvalidReplicaAssignment,
			"None of the brokers %v is active, so the partition would have no leader.", replicas)
	}
	return replicas, nil
}
