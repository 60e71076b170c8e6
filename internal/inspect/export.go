package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/config"
)

// Export is the metadata that a backup needs, as of one entry of the metadata log.
type Export struct {
	ClusterID string `json:"cluster_id"`
	// Founding tells apart clusters that were given the same id.
	Founding       string `json:"founding"`
	NextProducerID int64  `json:"next_producer_id"`
	// Metadata is [metadata.Image.Portable], which includes the keys of SCRAM users.
	Metadata []byte          `json:"metadata"`
	Topics   []ExportedTopic `json:"topics"`
}

// ExportedTopic is a topic without its placement.
type ExportedTopic struct {
	Name              string           `json:"name"`
	ID                string           `json:"id"`
	Configs           config.Overrides `json:"configs,omitempty"`
	ReplicationFactor int              `json:"replication_factor"`
	// Compacted also takes the defaults of the cluster and of the node into account.
	Compacted bool `json:"compacted"`
	// LeaderEpochs has an element for each partition.
	LeaderEpochs []int32 `json:"leader_epochs"`
}

// Export describes the cluster by a node that is in touch with the controller, since another may lack topics.
func (c *Cluster) Export(ctx context.Context) (Export, error) {
	for _, n := range c.awake() {
		status, _ := n.Quorum.Status()
		if status.Leader == quorum.NoLeader {
			continue
		}
		if founding, err := n.Quorum.Founding(ctx); err == nil {
			image := c.Metadata()
			return Export{status.ClusterID, founding, image.Counters.NextProducerID, image.Portable(), exportTopics(n.Config, image)}, nil
		}
	}
	return Export{}, fmt.Errorf("this process knows of no controller, so its metadata may be old (%w): "+
		"wait for a majority of the voters, or ask another process", quorum.ErrUnreachable)
}

func exportTopics(node *config.Node, image *metadata.Image) []ExportedTopic {
	topics, dynamic := []ExportedTopic{}, image.Dynamic(node.ID)
	for t := range image.Topics() {
		e := ExportedTopic{Name: t.Name, ID: t.ID.String(), Configs: t.Overrides, Compacted: node.Topic(dynamic, t.Overrides).Compact}
		for p := range t.Partitions() {
			e.ReplicationFactor, e.LeaderEpochs = max(e.ReplicationFactor, p.Factor()), append(e.LeaderEpochs, int32(p.LeaderEpoch))
		}
		topics = append(topics, e)
	}
	slices.SortFunc(topics, func(a, b ExportedTopic) int { return strings.Compare(a.Name, b.Name) })
	return topics
}
