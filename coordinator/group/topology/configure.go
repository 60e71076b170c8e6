package topology

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Configured is a topology as it would run on a cluster's topics. It never changes once it is made.
type Configured struct {
	// Problem is why no task can run, and nil if the topology is ready.
	Problem *Status
	// Missing lists the internal topics that are to be created, by name and with their partition counts.
	Missing []InternalTopic
	// Tasks counts the tasks of each subtopology, and Partitions the partitions of each internal topic. Both are nil
	// unless the topology is ready.
	Tasks, Partitions map[string]int32
}

// Configure fits a topology that has passed [Topology.Check] to the existing topics, whose partition counts are given by
// name. What can be mended by changing topics is a Problem of the result. Any other fault is STREAMS_INVALID_TOPOLOGY.
func (t *Topology) Configure(existing map[string]int32) (*Configured, error) {
	if missing := t.missingSources(existing); len(missing) > 0 {
		const detail = "Source topics are missing: %s. Create them."
		return &Configured{Problem: NewStatus(MissingSourceTopics, detail, Summarize(missing))}, nil
	}
	p := plan{Topology: t, existing: existing, fixed: map[string]int32{}, wanted: map[string]int32{}}
	if err := p.sizeRepartitionTopics(); err != nil {
		return nil, err
	}
	if problem := p.copartition(); problem != nil {
		return &Configured{Problem: problem}, nil
	}
	tasks, err := p.countTasks()
	if err != nil {
		return nil, err
	}
	if c := p.compareInternalTopics(); c != nil {
		return c, nil
	}
	return &Configured{Tasks: tasks, Partitions: p.wanted}, nil
}

func (t *Topology) missingSources(existing map[string]int32) (missing []string) {
	for _, s := range t.Subtopologies {
		for _, name := range s.Sources {
			if existing[name] == 0 {
				missing = append(missing, name)
			}
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

// plan holds partition counts by topic name while they are worked out.
type plan struct {
	*Topology
	existing map[string]int32
	// fixed has the repartition topics whose count the application gives, and wanted all internal topics.
	fixed, wanted map[string]int32
}

// partitions returns the count that a topic has, or else is to have.
func (p *plan) partitions(name string) int32 { return cmp.Or(p.existing[name], p.wanted[name]) }

// sizeRepartitionTopics gives each repartition topic without a fixed count as many partitions as the largest input
// of the subtopology that writes it.
func (p *plan) sizeRepartitionTopics() error {
	for _, s := range p.Subtopologies {
		for _, source := range s.RepartitionSources {
			if source.Partitions > 0 {
				p.fixed[source.Name] = source.Partitions
			}
		}
	}
	maps.Copy(p.wanted, p.fixed)
	for writers := p.Subtopologies; len(writers) > 0; {
		waiting := slices.DeleteFunc(slices.Clone(writers), p.sizeSinks)
		if len(waiting) == len(writers) {
			return invalid("Subtopology %.100q reads no topic whose partitions can be counted: break the loop of repartition topics.",
				waiting[0].ID)
		}
		writers = waiting
	}
	for _, s := range p.Subtopologies {
		for _, source := range s.RepartitionSources {
			if p.wanted[source.Name] == 0 {
				return invalid("No subtopology writes the repartition topic %s: add one, or fix the topic's partition count.", source.Name)
			}
		}
	}
	return nil
}

// sizeSinks sizes the topics that a subtopology writes. It reports false if that must wait for the size of an input.
func (p *plan) sizeSinks(s Subtopology) bool {
	var largest int32
	for _, name := range s.Sources {
		largest = max(largest, p.existing[name])
	}
	for _, source := range s.RepartitionSources {
		largest = max(largest, p.wanted[source.Name])
	}
	for _, name := range s.RepartitionSinks {
		if p.wanted[name] > 0 {
			continue
		}
		if largest == 0 {
			return false
		}
		p.wanted[name] = largest
	}
	return true
}

// copartition gives the repartition topics of each copartition group the count of the group's other topics.
func (p *plan) copartition() *Status {
	fixed := slices.Sorted(maps.Keys(p.fixed))
	disagreeing := p.agree(fixed)
	for _, s := range p.Subtopologies {
		for _, g := range s.CopartitionGroups {
			sources, repartitioned := g.names(&s)
			var count int32
			switch {
			case len(sources) > 0:
				if problem := p.agree(sources); problem != nil {
					return problem
				}
				count = p.partitions(sources[0])
			case len(repartitioned) == 0:
			case len(fixed) > 0:
				// Kafka goes by every fixed count of the topology here, and not only by those in the group.
				if disagreeing != nil {
					return disagreeing
				}
				count = p.partitions(fixed[0])
			default:
				count = p.largest(repartitioned)
			}
			if problem := p.resize(repartitioned, count); problem != nil {
				return problem
			}
		}
	}
	return nil
}

func (g CopartitionGroup) names(s *Subtopology) (sources, repartitioned []string) {
	for _, i := range g.Sources {
		sources = append(sources, s.Sources[i])
	}
	for _, i := range g.RepartitionSources {
		repartitioned = append(repartitioned, s.RepartitionSources[i].Name)
	}
	return sources, repartitioned
}

// agree returns a problem unless some topics have equally many partitions.
func (p *plan) agree(names []string) *Status {
	for _, name := range names {
		if first := names[0]; p.partitions(name) != p.partitions(first) {
			return NewStatus(IncorrectlyPartitionedTopics,
				"Topics that are joined need equally many partitions, but %s has %d and %s has %d. Add partitions, or repartition one.",
				first, p.partitions(first), name, p.partitions(name))
		}
	}
	return nil
}

func (p *plan) resize(repartitioned []string, count int32) *Status {
	for _, name := range repartitioned {
		switch {
		case p.fixed[name] == 0:
			p.wanted[name] = count
		case p.partitions(name) != count:
			return NewStatus(IncorrectlyPartitionedTopics,
				"The repartition topic %s has a fixed count of %d partitions, and is joined with topics of %d. Change its count.",
				name, p.partitions(name), count)
		}
	}
	return nil
}

func (p *plan) largest(names []string) (count int32) {
	for _, name := range names {
		count = max(count, p.partitions(name))
	}
	return count
}

// countTasks gives each subtopology a task for each partition of its largest input, and its changelogs as many partitions.
func (p *plan) countTasks() (map[string]int32, error) {
	tasks := map[string]int32{}
	var total int64
	for _, s := range p.Subtopologies {
		count := p.largest(s.Inputs())
		if count == 0 {
			return nil, invalid("Subtopology %.100q reads no topic: give it a source.", s.ID)
		}
		for _, changelog := range s.Changelogs {
			p.wanted[changelog.Name] = count
		}
		tasks[s.ID] = count
		total += int64(count)
	}
	if total > maxTasks {
		return nil, invalid("The topology has %d tasks, and may have %d: split the application, or use fewer partitions.", total, maxTasks)
	}
	return tasks, nil
}

// compareInternalTopics returns nil if every internal topic exists with the partitions that it needs.
func (p *plan) compareInternalTopics() *Configured {
	missing := map[string]InternalTopic{}
	for _, s := range p.Subtopologies {
		for _, t := range slices.Concat(s.RepartitionSources, s.Changelogs) {
			t.Partitions = p.wanted[t.Name]
			switch has := p.existing[t.Name]; has {
			case t.Partitions:
			case 0:
				missing[t.Name] = t
			default:
				cause := fmt.Sprintf("The internal topic %s has %d partitions, and needs %d.", t.Name, has, t.Partitions)
				return &Configured{Problem: &Status{IncorrectlyPartitionedTopics, cause + " Stop the application, and reset it."}}
			}
		}
	}
	if len(missing) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(missing))
	c := &Configured{Problem: NewStatus(MissingInternalTopics, "Internal topics are yet to be created: %s.", Summarize(names))}
	for _, name := range names {
		c.Missing = append(c.Missing, missing[name])
	}
	return c
}
