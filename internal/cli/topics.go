package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/admin"
)

type topicsCommand struct {
	Connection
	Create   createTopic    `cmd:"" help:"Create a topic."`
	List     listTopics     `cmd:"" help:"List the topics."`
	Describe describeTopics `cmd:"" help:"Show each partition's leader, replicas, ISR and high watermark."`
	Alter    alterTopic     `cmd:"" help:"Add partitions to a topic, or change its configs."`
	Elect    electLeaders   `cmd:"" help:"Elect preferred leaders, or go on without a broker that is awaited."`
	Delete   deleteTopic    `cmd:"" help:"Delete a topic and its records."`
}

func (*topicsCommand) Help() string {
	return examples("kserve topics create orders --partitions 3", "kserve topics describe orders")
}

type topicSummary struct {
	Name              string `json:"name"`
	Partitions        int    `json:"partitions"`
	ReplicationFactor int    `json:"replication_factor"`
	Internal          bool   `json:"internal"`
}

func summarizeTopic(t admin.Topic) topicSummary {
	return topicSummary{Name: t.Name, Partitions: len(t.Partitions), ReplicationFactor: ReplicationFactor(t), Internal: t.Internal}
}

// ReplicationFactor counts the replicas of a topic's first partition, as Kafka's tools do.
func ReplicationFactor(t admin.Topic) int {
	if len(t.Partitions) == 0 {
		return 0
	}
	return len(t.Partitions[0].Replicas)
}

func (t topicSummary) String() string {
	return fmt.Sprintf("%s with %s and replication factor %d", visible.Line(t.Name), Count(t.Partitions, "partition"), t.ReplicationFactor)
}

type createTopic struct {
	Name              string   `arg:"" help:"The topic."`
	Partitions        *int32   `placeholder:"N" help:"How many partitions (default: the broker's num.partitions)."`
	ReplicationFactor *int16   `placeholder:"N" help:"How many replicas of each (default: the broker's default.replication.factor)."`
	Config            []string `placeholder:"NAME=VALUE" sep:"none" help:"Set a topic config. May be repeated."`
	IfNotExists       bool     `help:"Succeed, changing nothing, if the topic exists."`
}

func (*createTopic) Help() string {
	return examples("kserve topics create orders --partitions 6 --replication-factor 3",
		"kserve topics create prices --config cleanup.policy=compact --if-not-exists")
}

func (c *createTopic) Validate() error { return CheckPairs("--config", c.Config) }

func (c *createTopic) run(ctx context.Context, s *Session) error {
	err := s.Change(ctx, admin.CreateTopicsRequest(admin.TopicSpec{
		Name: c.Name, Partitions: *cmp.Or(c.Partitions, new(int32(-1))), ReplicationFactor: *cmp.Or(c.ReplicationFactor, new(int16(-1))),
		Configs: splitPairs(c.Config),
	}))
	exists := errors.Is(err, kerr.TopicAlreadyExists)
	switch {
	case exists && !c.IfNotExists:
		return fmt.Errorf("topic %q exists already: choose another name, or add --if-not-exists", c.Name)
	case !exists && err != nil:
		return Refused("create topic", c.Name, err, "")
	}
	t, err := s.AwaitTopic(ctx, c.Name, 1)
	if err != nil {
		return fmt.Errorf("topic %q exists now, but cannot be described: %w", c.Name, err)
	}
	verb := "Created"
	if exists {
		verb = "Kept the existing"
	}
	return show(s, struct {
		topicSummary
		Created bool `json:"created"`
	}{summarizeTopic(t), !exists}, fmt.Sprintf("%s topic %s.\n", verb, summarizeTopic(t)))
}

type listTopics struct {
	Internal bool `help:"Include the cluster's own topics."`
}

func (*listTopics) Help() string {
	return examples("kserve topics list", "kserve topics list --internal --json")
}

func (c *listTopics) run(ctx context.Context, s *Session) error {
	l, err := s.Layout(ctx)
	if err != nil {
		return err
	}
	summaries, rows := []topicSummary{}, NewTable("TOPIC", "PARTITIONS", "REPLICATION-FACTOR")
	for _, t := range l.Topics {
		if c.Internal || !t.Internal {
			summary := summarizeTopic(t)
			summaries = append(summaries, summary)
			rows.Add(t.Name, Number(summary.Partitions), Number(summary.ReplicationFactor))
		}
	}
	return show(s, summaries, rows.String())
}

type alterTopic struct {
	Name         string   `arg:"" help:"The topic."`
	Partitions   *int32   `placeholder:"N" help:"Grow to N partitions. Keys then map to other partitions than before."`
	Config       []string `placeholder:"NAME=VALUE" sep:"none" help:"Set a topic config. May be repeated."`
	DeleteConfig []string `placeholder:"NAME" help:"Return a config to its default. May be repeated."`
}

func (*alterTopic) Help() string {
	return examples("kserve topics alter orders --partitions 12",
		"kserve topics alter orders --config retention.ms=60000 --delete-config segment.ms")
}

func (c *alterTopic) Validate() error {
	if c.Partitions == nil && len(c.Config)+len(c.DeleteConfig) == 0 {
		return errors.New("say what to change, with --partitions, --config or --delete-config")
	}
	return CheckPairs("--config", c.Config)
}

func (c *alterTopic) run(ctx context.Context, s *Session) error {
	t, err := s.Topic(ctx, c.Name)
	if err != nil {
		return err
	}
	want := len(t.Partitions)
	if c.Partitions != nil {
		want = int(*c.Partitions)
	}
	if want < len(t.Partitions) {
		return fmt.Errorf("topic %q has %s, and cannot lose any: ask for more, or create a new topic", c.Name,
			Count(len(t.Partitions), "partition"))
	}
	// The partitions are tried first and added last, so that a refusal of either change applies neither.
	grow := func(validateOnly bool) error {
		if want == len(t.Partitions) {
			return nil
		}
		req := admin.CreatePartitionsRequest(kmsg.CreatePartitionsRequestTopic{Topic: c.Name, Count: int32(want)})
		req.ValidateOnly = validateOnly
		return Refused("add partitions to topic", c.Name, s.Change(ctx, req), "")
	}
	if err := grow(true); err != nil {
		return err
	}
	if err := c.alterConfigs(ctx, s); err != nil {
		return err
	}
	if err := grow(false); err != nil {
		return err
	}
	t, err = s.AwaitTopic(ctx, c.Name, want)
	if err != nil {
		return err
	}
	return show(s, summarizeTopic(t), fmt.Sprintf("Altered topic %s.\n", summarizeTopic(t)))
}

func (c *alterTopic) alterConfigs(ctx context.Context, s *Session) error {
	change := admin.ConfigChange{Set: splitPairs(c.Config), Delete: c.DeleteConfig}
	switch {
	case len(change.Set) < len(c.Config):
		return errors.New("--config names a setting more than once: give each one value")
	case len(change.Set)+len(change.Delete) == 0:
		return nil
	}
	return Refused("change the configs of topic", c.Name, s.Change(ctx, change.Request(kmsg.ConfigResourceTypeTopic, c.Name)), "")
}

// splitPairs reads NAME=VALUE pairs. The last value of a name counts.
func splitPairs(pairs []string) map[string]string {
	values := make(map[string]string)
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return values
}

type deleteTopic struct {
	Name     string `arg:"" help:"The topic."`
	IfExists bool   `help:"Succeed if there is no such topic."`
}

// deletion is the result of deleting a topic or a group.
type deletion struct {
	Name    string `json:"name"`
	Deleted bool   `json:"deleted"`
}

func (*deleteTopic) Help() string { return examples("kserve topics delete orders") }

func (c *deleteTopic) run(ctx context.Context, s *Session) error {
	existed, err := s.DeleteTopic(ctx, c.Name)
	switch {
	case err != nil:
		return err
	case existed:
		return show(s, deletion{c.Name, true}, fmt.Sprintf("Deleted topic %s.\n", visible.Line(c.Name)))
	case c.IfExists:
		return show(s, deletion{Name: c.Name}, fmt.Sprintf("There is no topic %s.\n", visible.Line(c.Name)))
	}
	return notFoundError{"topic", c.Name}
}

// DeleteTopic deletes a topic if it exists, and waits briefly until the metadata shows that.
func (s *Session) DeleteTopic(ctx context.Context, name string) (existed bool, _ error) {
	switch err := s.Change(ctx, admin.DeleteTopicsRequest(name)); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return false, nil
	case err != nil:
		return false, Refused("delete topic", name, err, "")
	}
	ctx, cancel := context.WithTimeout(ctx, ShortWait)
	defer cancel()
	_ = Await(ctx, func() (bool, error) { // A timeout is no failure, since a client may have created the topic again.
		_, err := s.Topic(ctx, name)
		return err != nil, nil
	})
	return true, nil
}
