package inspect

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// catchUpTime is how long an export waits for the controller's latest changes.
const catchUpTime = 5 * time.Second

// Export is the metadata that a backup needs, as of one entry of the metadata log.
type Export struct {
	ClusterID string `json:"cluster_id"`
	// Founding tells apart clusters that were given the same id.
	Founding string `json:"founding"`
	History  Point  `json:"history"`
	// Includes says that the history has passed through the point that was asked about.
	Includes       bool  `json:"includes"`
	NextProducerID int64 `json:"next_producer_id"`
	// Metadata is [metadata.Image.Portable], which includes the keys of SCRAM users.
	Metadata []byte `json:"metadata"`
	// TopicDefaults are the settings about deletion that this node gives a topic that has none of its own.
	TopicDefaults config.Overrides `json:"topic_defaults"`
	Topics        []ExportedTopic  `json:"topics"`
}

// Point is a [metadata.Mark] with the lineage of the cluster there. Below format 2 it has only the index.
type Point struct {
	Lineage string `json:"lineage,omitempty"`
	Term    string `json:"term,omitempty"`
	Index   uint64 `json:"index"`
}

// PointOf returns the point of a mark, without a lineage.
func PointOf(m metadata.Mark) Point { return Point{Term: unlessZero(m.Term), Index: m.Index} }

func unlessZero(id metadata.UUID) string {
	if id == (metadata.UUID{}) {
		return ""
	}
	return id.String()
}

// Mark converts the point back. It reports false if the point has no valid term.
func (p Point) Mark() (metadata.Mark, bool) {
	term, err := base64.RawURLEncoding.DecodeString(p.Term)
	if err != nil || len(term) != len(metadata.UUID{}) {
		return metadata.Mark{}, false
	}
	return metadata.Mark{Term: metadata.UUID(term), Index: p.Index}, true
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

// Export describes the cluster with all that the controller had applied when it was called, so that a
// process that merely lags does not pass for an older cluster.
func (c *Cluster) Export(ctx context.Context, since Point) (Export, error) {
	for _, n := range query.AwakeNodes(c) {
		status, _ := n.Quorum.Status()
		if status.Leader == quorum.NoLeader {
			continue
		}
		founding, err := n.Quorum.BootstrapID(ctx)
		if err != nil {
			continue
		}
		image, current := c.currentMetadata(ctx, status.Leader)
		if !current {
			continue
		}
		history := PointOf(image.Mark())
		history.Lineage = unlessZero(image.Lineage())
		asked, _ := since.Mark()
		return Export{
			ClusterID: status.ClusterID, Founding: founding, History: history, Includes: image.Includes(asked),
			NextProducerID: image.Counters.NextProducerID, Metadata: image.Portable(),
			TopicDefaults: topicDefaults(n.Config, image), Topics: exportTopics(n.Config, image),
		}, nil
	}
	return Export{}, fmt.Errorf("this process knows of no controller or lags behind it, so its metadata may be old (%w): "+
		"wait for a majority of the voters, or ask another process", quorum.ErrUnreachable)
}

// appliedQuery asks for the index of the controller's image. The answer is 0 if the node is not the active controller.
var appliedQuery = query.Query[struct{}, uint64]{Name: "applied", AnyNode: true, Answer: appliedIndex}

func appliedIndex(_ context.Context, n *query.Node, _ struct{}) (uint64, error) {
	if status, _ := n.Quorum.Status(); !status.Leading {
		return 0, nil
	}
	return n.Image().Mark().Index, nil
}

// currentMetadata waits for this process to catch up with the controller, and reports whether it has.
func (c *Cluster) currentMetadata(ctx context.Context, controller ids.Node) (*metadata.Image, bool) {
	ctx, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	var applied uint64
	for pause := backoff.New(time.Millisecond, 100*time.Millisecond); ; {
		var err error
		if applied == 0 {
			applied, err = appliedQuery.Ask(ctx, c, controller, struct{}{})
		}
		switch image := c.Metadata(); {
		case err != nil:
			// Below format 2 the controller may be of a release that does not know the query.
			return image, image.Format() == metadata.Format1 && !errors.Is(err, quorum.ErrUnreachable) && ctx.Err() == nil
		case applied > 0 && image.Index >= applied:
			return image, true
		case !pause.Sleep(ctx):
			return image, false
		}
	}
}

func topicDefaults(node *config.Node, image *metadata.Image) config.Overrides {
	t := node.Topic(image.Dynamic(node.ID), nil)
	var policy []string
	if t.Compact {
		policy = append(policy, "compact")
	}
	if t.Delete {
		policy = append(policy, "delete")
	}
	return config.Overrides{
		"cleanup.policy": strings.Join(policy, ","), "delete.retention.ms": fmt.Sprint(t.DeleteRetentionMs),
		"retention.ms": fmt.Sprint(t.RetentionMs), "retention.bytes": fmt.Sprint(t.RetentionBytes),
	}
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

// CommitHold asks that no transaction be committed for a time. With 0, commits go on at once.
type CommitHold struct {
	Ms int64 `json:"ms"`
}
