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

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/cli"
)

// topicsCall holds the flags of kafka-topics.
type topicsCall struct {
	*call
	topic                                  *string
	partitions, replicas                   *int64
	configs                                *[]string
	assignment                             [][]int32
	ifExists, ifNotExists, excludeInternal *bool
}

func topicsTool(l *call) error {
	l.declareConnectionFlags()
	t := topicsCall{
		call:            l,
		topic:           l.String("topic", "", "The topic. Except with --create, a regular expression."),
		partitions:      l.number("partitions", -1, 1, math.MaxInt32, "How many partitions."),
		replicas:        l.number("replication-factor", -1, 1, math.MaxInt16, "How many replicas of each."),
		configs:         l.repeated("A config of the new topic, as NAME=VALUE.", "config"),
		ifExists:        l.Bool("if-exists", false, "Succeed if there is no such topic."),
		ifNotExists:     l.Bool("if-not-exists", false, "Succeed if the topic exists."),
		excludeInternal: l.Bool("exclude-internal", false, "Leave out the cluster's own topics."),
	}
	l.Func("replica-assignment", "The brokers of each partition, as 1:2,2:3.", t.parseAssignment)
	for _, name := range strings.Fields(describeFilters) {
		l.Bool(name, false, "Describe only these.")
	}
	action, err := l.action(map[string]string{
		"list": "", "delete": "if-exists", "describe": "if-exists " + describeFilters, "alter": "if-exists partitions replica-assignment",
		"create": "if-not-exists partitions replication-factor replica-assignment config",
	})
	switch {
	case err != nil:
		return err
	case *t.topic == "" && action != "list" && action != "describe":
		return fmt.Errorf("--%s needs --topic", action)
	case action == "alter" && !l.has("partitions"):
		return errors.New("--alter needs --partitions: configs are changed with kafka-configs")
	case action == "create" && t.assignment != nil && l.has("partitions", "replication-factor"):
		return errors.New("--replica-assignment does not go with --partitions or --replication-factor")
	}
	if err := cli.CheckPairs("--config", *t.configs); err != nil {
		return err
	}
	work := map[string]cli.Job{"list": t.list, "create": t.create, "delete": t.delete, "describe": t.describe, "alter": t.alter}[action]
	return l.run(func(ctx context.Context, s *cli.Session) error {
		err := work(ctx, s)
		if err != nil { // Kafka's tool prints errors on stdout, where scripts look for "already exists".
			text := err.Error()
			if r, ok := errors.AsType[admin.Refusal](err); ok && r.Message != "" {
				text = strings.TrimSuffix(r.Message, ".") + "."
			}
			fmt.Fprintln(s.Out, "Error while executing topic command :", visible.Line(text))
		}
		return err
	})
}

func (t *topicsCall) parseAssignment(text string) error {
	for partition := range strings.SplitSeq(text, ",") {
		var replicas []int32
		for broker := range strings.SplitSeq(partition, ":") {
			id, err := strconv.ParseInt(strings.TrimSpace(broker), 10, 32)
			if err != nil {
				return errors.New("write broker ids with colons between replicas and commas between partitions, as 1:2,2:3")
			}
			replicas = append(replicas, int32(id))
		}
		t.assignment = append(t.assignment, replicas)
	}
	return nil
}

// topicPattern matches whole names. As in Kafka, a comma parts alternatives, and no text matches all.
func topicPattern(text string) (*regexp.Regexp, error) {
	text = strings.Trim(strings.NewReplacer(",", "|", " ", "").Replace(text), `"'`)
	pattern, err := regexp.Compile("^(?:" + cmp.Or(text, ".*") + ")$")
	if err != nil {
		return nil, fmt.Errorf("%q is no topic's name and no regular expression: %w", text, err)
	}
	return pattern, nil
}

func matchingTopics(ctx context.Context, s *cli.Session, text string, excludeInternal bool) ([]admin.Topic, error) {
	pattern, err := topicPattern(text)
	if err != nil {
		return nil, err
	}
	l, err := s.Layout(ctx)
	return slices.DeleteFunc(l.Topics, func(t admin.Topic) bool {
		return !pattern.MatchString(t.Name) || t.Internal && excludeInternal
	}), err
}

// existing returns the topics that --topic matches. Without --if-exists, it fails if there is none.
func (t *topicsCall) existing(ctx context.Context, s *cli.Session) ([]admin.Topic, error) {
	topics, err := matchingTopics(ctx, s, *t.topic, *t.excludeInternal)
	if err == nil && len(topics) == 0 && *t.topic != "" && !*t.ifExists {
		err = fmt.Errorf("Topic '%s' does not exist as expected", *t.topic) //nolint:staticcheck // scripts look for this text
	}
	return topics, err
}

func (t *topicsCall) list(ctx context.Context, s *cli.Session) error {
	topics, err := matchingTopics(ctx, s, *t.topic, *t.excludeInternal)
	if err == nil {
		_, err = fmt.Fprintln(s.Out, strings.Join(cli.TopicNames(topics), "\n"))
	}
	return err
}

func (t *topicsCall) create(ctx context.Context, s *cli.Session) error {
	wanted := admin.TopicSpec{
		Name: *t.topic, Partitions: int32(*t.partitions), ReplicationFactor: int16(*t.replicas),
		Assignment: t.assignment, Configs: map[string]string{},
	}
	for _, pair := range *t.configs {
		name, value, _ := strings.Cut(pair, "=")
		wanted.Configs[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	err := s.Change(ctx, admin.CreateTopicsRequest(wanted))
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists) && *t.ifNotExists:
		return nil
	case err != nil:
		return cli.Refused("create topic", *t.topic, err, "")
	}
	awaitTopicBriefly(ctx, s, *t.topic, 1)
	_, err = fmt.Fprintf(s.Out, "Created topic %s.\n", *t.topic)
	return err
}

// awaitTopicBriefly waits briefly for a change to show in the metadata. It never fails, as the ACLs may hide the topic.
func awaitTopicBriefly(ctx context.Context, s *cli.Session, name string, partitions int) {
	ctx, cancel := context.WithTimeout(ctx, cli.ShortWait)
	defer cancel()
	_, _ = s.AwaitTopic(ctx, name, partitions)
}

func (t *topicsCall) alter(ctx context.Context, s *cli.Session) error {
	topics, err := t.existing(ctx, s)
	if err != nil || len(topics) == 0 {
		return err
	}
	req := admin.CreatePartitionsRequest()
	for _, old := range topics {
		grown := kmsg.CreatePartitionsRequestTopic{Topic: old.Name, Count: int32(*t.partitions)}
		for _, replicas := range t.assignment[min(len(old.Partitions), len(t.assignment)):] {
			grown.Assignment = append(grown.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: replicas})
		}
		req.Topics = append(req.Topics, grown)
	}
	if err := s.Change(ctx, req); err != nil {
		if refusal, ok := errors.AsType[admin.Refusal](err); ok {
			return cli.Refused("add partitions to topic", refusal.Topic, err, "")
		}
		return err
	}
	for _, grown := range topics {
		awaitTopicBriefly(ctx, s, grown.Name, int(*t.partitions))
	}
	return nil
}

func (t *topicsCall) delete(ctx context.Context, s *cli.Session) error {
	topics, err := t.existing(ctx, s)
	for _, topic := range topics {
		_, failure := s.DeleteTopic(ctx, topic.Name)
		err = cmp.Or(err, failure)
	}
	return err
}
