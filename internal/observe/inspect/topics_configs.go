package inspect

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/admin"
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
var deletionQuery = query[struct{}, bool]{name: "deletes-topics", anyNode: true, answer: deletesTopics}

func deletesTopics(_ context.Context, n *Node, _ struct{}) (bool, error) {
	return n.Config.DeleteTopics, nil
}

// allowsDeletion reports whether topics may be deleted. The controller's setting decides, and a local node's stands in for it
// while the controller does not answer.
func (c *Cluster) allowsDeletion(ctx context.Context) bool {
	awake := c.awake()
	if len(awake) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if status, _ := awake[0].Quorum.Status(); status.Leader != quorum.NoLeader {
		if allowed, err := deletionQuery.ask(ctx, c, status.Leader, struct{}{}); err == nil {
			return allowed
		}
	}
	return awake[0].Config.DeleteTopics
}

// configQuery adds a broker's defaults to a topic's own settings.
var configQuery = query[config.Overrides, []Config]{name: "configs", answer: func(_ context.Context, n *Node, own config.Overrides) (list []Config, _ error) {
	for _, e := range n.Config.DescribeTopic(n.Image().Dynamic(n.Config.ID), own) {
		list = append(list, Config{e.Name, *e.Value, e.Source == kmsg.ConfigSourceDynamicTopicConfig, e.Doc})
	}
	return list, nil
}}

// Configs lists a topic's settings, with the defaults of the first broker that answers.
func (c *Cluster) Configs(ctx context.Context, topic string) (ConfigList, error) {
	image := c.Metadata()
	t, err := admin.FindTopic(image, topic)
	if err != nil {
		return ConfigList{}, err
	}
	answers := configQuery.askAll(ctx, c, everyBroker(image, t.Overrides))
	if len(answers) == 0 {
		return ConfigList{}, admin.Unavailable("no broker answers, and only brokers know a topic's defaults: start one, and try again")
	}
	return ConfigList{answers[slices.Min(slices.Collect(maps.Keys(answers)))]}, nil
}
