package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/internal/admin"
)

type describeTopics struct {
	Names                     []string `arg:"" optional:"" name:"name" help:"The topics (default: all but the cluster's own, which the filters include)."`
	UnavailablePartitions     bool     `help:"Show only partitions that have no leader."`
	UnderReplicatedPartitions bool     `help:"Show only partitions with a replica outside the ISR."`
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
	return examples("kserve topics describe orders payments", "kserve topics describe --under-replicated-partitions")
}

// choose keeps the topics and partitions that the flags ask for.
func (c *describeTopics) choose(topics []admin.Topic) (chosen []admin.Topic) {
	filtered := c.UnavailablePartitions || c.UnderReplicatedPartitions
	for _, t := range topics {
		t.Partitions = slices.DeleteFunc(t.Partitions, func(p admin.Partition) bool {
			matches := c.UnavailablePartitions && p.Offline() || c.UnderReplicatedPartitions && p.UnderReplicated()
			return filtered && !matches
		})
		if len(t.Partitions) > 0 && (filtered || len(c.Names) > 0 || !t.Internal) {
			chosen = append(chosen, t)
		}
	}
	return chosen
}

func (c *describeTopics) run(ctx context.Context, s *Session) error {
	if len(c.Names) == 0 {
		l, err := s.Layout(ctx)
		if err != nil {
			return err
		}
		return c.describe(ctx, s, l.Topics)
	}
	// A topic that is missing or forbidden does not keep the others from being shown.
	var (
		found    []admin.Topic
		refusals []error
	)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(c.Names))) {
		t, err := s.Topic(ctx, name)
		switch {
		case err == nil:
			found = append(found, t)
		case IsMissing(err) || errors.As(err, new(*kerr.Error)):
			refusals = append(refusals, err)
		default:
			return err
		}
	}
	if len(found) > 0 {
		if err := c.describe(ctx, s, found); err != nil {
			return err
		}
	}
	return inOneLine(refusals)
}

// inOneLine joins errors as [errors.Join] does, but with semicolons.
func inOneLine(errs []error) (joined error) {
	for _, err := range errs {
		if joined != nil {
			err = fmt.Errorf("%w; %w", joined, err)
		}
		joined = err
	}
	return joined
}

func (c *describeTopics) describe(ctx context.Context, s *Session, topics []admin.Topic) error {
	l := admin.Layout{Topics: c.choose(topics)}
	configs, err := s.topicConfigs(ctx, true, TopicNames(l.Topics)...)
	if err != nil {
		return err
	}
	watermarks := s.HighWatermarks(ctx, l.Partitions())

	descriptions := []topicDescription{}
	rows, configRows := NewTable("TOPIC", "PARTITION", "LEADER", "REPLICAS", "ISR", "HIGH-WATERMARK"), NewTable("TOPIC", "CONFIG", "VALUE")
	for _, t := range l.Topics {
		d := topicDescription{Name: t.Name, Internal: t.Internal, Configs: configs[t.Name]}
		for _, p := range t.Partitions {
			described, leader := partitionDescription{p.Partition, nil, p.Replicas, p.ISR, watermarks.Find(p.TopicPartition)}, "none"
			if !p.Offline() {
				described.Leader, leader = &p.Leader, Number(p.Leader)
			}
			d.Partitions = append(d.Partitions, described)
			rows.Add(t.Name, Number(p.Partition), leader, Numbers(p.Replicas), Numbers(p.ISR), Optional(described.HighWatermark))
		}
		for _, name := range slices.Sorted(maps.Keys(d.Configs)) {
			configRows.Add(t.Name, name, d.Configs[name])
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
