package cli

import (
	"context"
	"maps"
	"slices"
)

type describeTopics struct {
	Name                      *string `arg:"" optional:"" help:"The topic (default: all but the cluster's own, which the filters include)."`
	UnavailablePartitions     bool    `help:"Show only partitions that have no leader."`
	UnderReplicatedPartitions bool    `help:"Show only partitions with a replica outside the ISR."`
}

type topicDescription struct {
	Name       string                 `json:"name"`
	Internal   bool                   `json:"internal"`
	Configs    map[string]string      `json:"configs"` // null if they may not be read
	Partitions []partitionDescription `json:"partitions"`
}

type partitionDescription struct {
	Partition     int32   `json:"partition"`
	Leader        *int32  `json:"leader"`
	Replicas      []int32 `json:"replicas"`
	ISR           []int32 `json:"isr"`
	HighWatermark *int64  `json:"high_watermark"`
}

func (*describeTopics) Help() string {
	return examples("kserve topics describe orders", "kserve topics describe --under-replicated-partitions")
}

// choose keeps the topics and partitions that the flags ask for.
func (c *describeTopics) choose(topics []topic) (chosen []topic) {
	filtered := c.UnavailablePartitions || c.UnderReplicatedPartitions
	for _, t := range topics {
		t.partitions = slices.DeleteFunc(t.partitions, func(p partition) bool {
			matches := c.UnavailablePartitions && p.unavailable() || c.UnderReplicatedPartitions && p.underReplicated()
			return filtered && !matches
		})
		if len(t.partitions) > 0 && (filtered || c.Name != nil || !t.internal) {
			chosen = append(chosen, t)
		}
	}
	return chosen
}

func (c *describeTopics) run(ctx context.Context, s *session) error {
	var names []string
	if c.Name != nil {
		names = []string{*c.Name}
	}
	l, err := s.layout(ctx, names...)
	if err != nil {
		return err
	}
	l.topics, names = c.choose(l.topics), nil
	for _, t := range l.topics {
		names = append(names, t.name)
	}
	configs, err := s.topicConfigs(ctx, true, names...)
	if err != nil {
		return err
	}
	watermarks := s.watermarks(ctx, l.partitions())

	descriptions := []topicDescription{}
	rows, configRows := newTable("TOPIC", "PARTITION", "LEADER", "REPLICAS", "ISR", "HIGH-WATERMARK"), newTable("TOPIC", "CONFIG", "VALUE")
	for _, t := range l.topics {
		d := topicDescription{Name: t.name, Internal: t.internal, Configs: configs[t.name]}
		for _, p := range t.partitions {
			described, leader := partitionDescription{p.Partition, nil, p.replicas, p.isr, watermarks.find(p.partitionID)}, "none"
			if !p.unavailable() {
				described.Leader, leader = &p.leader, number(p.leader)
			}
			d.Partitions = append(d.Partitions, described)
			rows.add(t.name, number(p.Partition), leader, numbers(p.replicas), numbers(p.isr), optional(described.HighWatermark))
		}
		for _, name := range slices.Sorted(maps.Keys(d.Configs)) {
			configRows.add(t.name, name, d.Configs[name])
		}
		descriptions = append(descriptions, d)
	}
	var text string // empty if nothing matches, which is what a script tests for
	if len(descriptions) > 0 {
		text = rows.String()
	}
	if len(configRows) > 1 {
		text += "\n" + configRows.String()
	}
	return show(s, descriptions, text)
}
