package inspect

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// ConfigList is a topic's settings, in the order of their names.
type ConfigList struct {
	Configs []Config `json:"configs"`
}

// Config is one setting of a topic.
type Config struct {
	Name          string `json:"name"`
	Value         string `json:"value"`
	Overridden    bool   `json:"overridden"`
	Documentation string `json:"documentation"`
}

// deletionQuery answers with a node's delete.topic.enable.
var deletionQuery = query.Query[struct{}, bool]{Name: "deletes-topics", AnyNode: true, Answer: deletesTopics}

func deletesTopics(_ context.Context, n *query.Node, _ struct{}) (bool, error) {
	return n.Config.DeleteTopics, nil
}

// allowsDeletion reports whether topics may be deleted. The controller's setting decides, and a local node's stands in for it
// while the controller does not answer.
func (c *Cluster) allowsDeletion(ctx context.Context) bool {
	awake := query.AwakeNodes(c)
	if len(awake) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, query.Timeout)
	defer cancel()
	if status, _ := awake[0].Quorum.Status(); status.Leader != quorum.NoLeader {
		if allowed, err := deletionQuery.Ask(ctx, c, status.Leader, struct{}{}); err == nil {
			return allowed
		}
	}
	return awake[0].Config.DeleteTopics
}

// configQuery adds a broker's defaults to a topic's own settings.
var configQuery = query.Query[config.Overrides, []Config]{Name: "configs", Answer: describeConfigs}

func describeConfigs(_ context.Context, n *query.Node, own config.Overrides) (list []Config, _ error) {
	for _, e := range n.Config.DescribeTopic(n.Image().Dynamic(n.Config.ID), own) {
		list = append(list, Config{e.Name, *e.Value, e.Source == kmsg.ConfigSourceDynamicTopicConfig, e.Doc})
	}
	return list, nil
}

// Configs lists a topic's settings, with the defaults of the first broker that answers.
func (c *Cluster) Configs(ctx context.Context, topic string) (ConfigList, error) {
	image := c.Metadata()
	t, err := admin.FindTopic(image, topic)
	if err != nil {
		return ConfigList{}, err
	}
	answers := configQuery.AskAll(ctx, c, query.EveryBroker(image, t.Overrides))
	if len(answers) == 0 {
		return ConfigList{}, admin.Unavailable("no broker answers, and only brokers know a topic's defaults: start one, and try again")
	}
	return ConfigList{answers[slices.Min(slices.Collect(maps.Keys(answers)))]}, nil
}
