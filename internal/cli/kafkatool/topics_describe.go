package kafkatool

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/cli"
)

const (
	partitionFilters = "under-replicated-partitions unavailable-partitions under-min-isr-partitions at-min-isr-partitions"
	describeFilters  = partitionFilters + " topics-with-overrides"
)

func (t *topicsCall) describe(ctx context.Context, s *cli.Session) error {
	topics, err := t.existing(ctx, s)
	if err != nil || len(topics) == 0 {
		return err
	}
	names := cli.TopicNames(topics)
	configs, err := s.Kadm.DescribeTopicConfigs(ctx, names...)
	if err != nil {
		return err
	}
	var all kadm.TopicsSet
	for _, p := range (admin.Layout{Topics: topics}).Partitions() {
		all.Add(p.Topic, p.Partition)
	}
	brief, cancel := context.WithTimeout(ctx, cli.ShortWait)
	defer cancel()
	eligible := eligibleLeaders(brief, s, names)
	moves, _ := s.Kadm.ListPartitionReassignments(brief, all) // The ACLs may forbid this request.
	filters, overridesOnly := t.given(strings.Fields(partitionFilters)...), t.has("topics-with-overrides")
	var text strings.Builder
	for _, described := range topics {
		own, _ := configs.On(described.Name, nil)
		set, minISR := setConfigs(own.Configs)
		if len(filters) == 0 && (!overridesOnly || len(set) > 0) {
			fmt.Fprintf(&text, "Topic: %s\tTopicId: %s\tPartitionCount: %d\tReplicationFactor: %d\tConfigs: %s\n", described.Name,
				uuidText(described.ID), len(described.Partitions),
				cli.ReplicationFactor(described)-len(moves[described.Name][0].AddingReplicas), visible.Line(strings.Join(set, ",")))
		}
		for _, p := range described.Partitions {
			move := moves[p.Topic][p.Partition]
			holds := map[string]bool{
				"under-replicated-partitions": len(p.ISR) < len(p.Replicas)-len(move.AddingReplicas), "unavailable-partitions": p.Offline(),
				"under-min-isr-partitions": p.Offline() || len(p.ISR) < minISR, "at-min-isr-partitions": len(p.ISR) == minISR,
			}
			if !overridesOnly && (len(filters) == 0 || slices.ContainsFunc(filters, func(name string) bool { return holds[name] })) {
				text.WriteString(partitionLine(p, move, eligible[p.TopicPartition]))
			}
		}
	}
	_, err = fmt.Fprint(s.Out, text.String())
	return err
}

// setConfigs returns the configs that the topic or the brokers set, and min.insync.replicas.
func setConfigs(configs []kadm.Config) (set []string, minISR int) {
	for _, c := range configs {
		if c.Key == "min.insync.replicas" {
			minISR, _ = strconv.Atoi(c.MaybeValue())
		}
		if c.Source != kmsg.ConfigSourceDefaultConfig {
			set = append(set, c.Key+"="+c.MaybeValue())
		}
	}
	return set, minISR
}

func partitionLine(p admin.Partition, move kadm.ListPartitionReassignmentsResponse, eligible string) string {
	leader := "none"
	if !p.Offline() {
		leader = cli.Number(p.Leader)
	}
	line := fmt.Sprintf("\tTopic: %s\tPartition: %d\tLeader: %s\tReplicas: %s\tIsr: %s", p.Topic, p.Partition, leader,
		cli.Numbers(p.Replicas), cli.Numbers(p.ISR))
	if len(move.Replicas) > 0 {
		line += "\tAdding Replicas: " + cli.Numbers(move.AddingReplicas) + "\tRemoving Replicas: " + cli.Numbers(move.RemovingReplicas)
	}
	if eligible == "" {
		eligible = "\tElr: N/A\tLastKnownElr: N/A"
	}
	return line + eligible + "\n"
}

// eligibleLeaders returns the last two columns for each partition, as far as the broker tells them.
func eligibleLeaders(ctx context.Context, s *cli.Session, topics []string) map[admin.TopicPartition]string {
	req := kmsg.NewPtrDescribeTopicPartitionsRequest()
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
	}
	columns := make(map[admin.TopicPartition]string)
	for topic, p := range s.DescribePartitions(ctx, req) {
		id := admin.TopicPartition{Topic: topic, Partition: p.Partition}
		columns[id] = "\tElr: " + cli.Numbers(p.EligibleLeaderReplicas) + "\tLastKnownElr: " + cli.Numbers(p.LastKnownELR)
	}
	return columns
}
