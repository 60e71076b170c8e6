package kafkatool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/cli"
)

var errNoSuchPartition = errors.New("no partition matches: kafka-topics --describe shows those that exist")

// A partitionRule matches topics, and of those the partitions from first up to but not including end.
type partitionRule struct {
	topics     *regexp.Regexp
	first, end uint64
}

// parseRule reads TOPIC, TOPIC:N or TOPIC:FIRST-END, where any part may be left out.
func parseRule(text string) (rule partitionRule, err error) {
	name, span, _ := strings.Cut(text, ":")
	first, end, isRange := strings.Cut(span, "-")
	var badFirst, badEnd error
	rule.first, badFirst = strconv.ParseUint(cmp.Or(first, "0"), 10, 31)
	rule.end, badEnd = strconv.ParseUint(cmp.Or(end, cli.Number(math.MaxInt32)), 10, 31)
	if badFirst != nil || badEnd != nil {
		return rule, fmt.Errorf("%q is no partition, and no range of them like 0-3", span)
	}
	if span != "" && !isRange {
		rule.end = rule.first + 1
	}
	rule.topics, err = topicPattern(name)
	return rule, err
}

func (r partitionRule) matches(p admin.Partition) bool {
	return r.topics.MatchString(p.Topic) && r.first <= uint64(p.Partition) && uint64(p.Partition) < r.end
}

func offsetsTool(l *call) error {
	l.declareConnectionFlags()
	l.alias("bootstrap-server", "broker-list")
	var (
		name     = l.String("topic", "", "The topic, or a regular expression.")
		ids      = l.String("partitions", "", "Only these partitions, as 0,1.")
		both     = l.String("topic-partitions", "", "Both at once, as orders:0,prices:1-3.")
		when     = l.String("time", "latest", "earliest, latest, max-timestamp, or milliseconds since 1970.")
		external = l.Bool("exclude-internal-topics", false, "Leave out the cluster's own topics.")
	)
	if err := l.read("--bootstrap-server HOST:PORT [--topic NAME]", 0); err != nil {
		return err
	}
	timestamp, err := strconv.ParseInt(*when, 10, 64)
	if err != nil {
		timestamp, err = choose("--time, unless it is a number,", *when,
			map[string]int64{"latest": -1, "earliest": -2, "max-timestamp": -3})
		if err != nil {
			return err
		}
	}
	texts := cli.SplitList(*both)
	if len(texts) == 0 {
		for id := range strings.SplitSeq(*ids, ",") {
			texts = append(texts, *name+":"+strings.TrimSpace(id))
		}
	} else if l.has("topic", "partitions") {
		return errors.New("--topic-partitions does not go with --topic or --partitions")
	}
	rules := make([]partitionRule, len(texts))
	for i, text := range texts {
		rules[i], err = parseRule(text)
		if err != nil {
			return err
		}
	}
	return l.run(func(ctx context.Context, s *cli.Session) error {
		topics, err := matchingTopics(ctx, s, "", *external)
		partitions := slices.DeleteFunc(admin.Layout{Topics: topics}.Partitions(), func(p admin.Partition) bool {
			return !slices.ContainsFunc(rules, func(r partitionRule) bool { return r.matches(p) })
		})
		if len(partitions) == 0 {
			return cmp.Or(err, errNoSuchPartition)
		}
		found, err := s.AllOffsets(ctx, partitions, admin.OffsetQuery{Timestamp: timestamp})
		for _, p := range partitions {
			if err == nil && found[p.TopicPartition] >= 0 {
				_, err = fmt.Fprintf(s.Out, "%s:%d:%d\n", p.Topic, p.Partition, found[p.TopicPartition])
			}
		}
		return err
	})
}
