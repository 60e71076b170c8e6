package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/protocol/record"
)

const sameClusterAdvice = "point --http and --bootstrap-server at the same cluster"

var (
	errOtherCluster = errors.New("it is another cluster")
	errCopy         = errors.New("it runs on a copy of that cluster's data directories, or they were moved or put back")
	errOlder        = errors.New("its metadata is older, or has gone another way")
)

// checkContinues returns nil if now is a later state of the very cluster that earlier was taken from, and otherwise the
// reason why it is not. includes is the cluster's answer to whether its history includes earlier.
func checkContinues(earlier, now *manifest, includes bool) error {
	switch {
	case earlier.ClusterID != now.ClusterID || earlier.Founding != now.Founding:
		return errOtherCluster
	case earlier.History.Term == "":
		return checkCountersRise(earlier, now)
	case now.History.Term != "" && now.History.Lineage != earlier.History.Lineage:
		return errCopy
	case !includes:
		return errOlder
	}
	return nil
}

// checkCountersRise is the check for clusters below format 2, which have no terms. It compares numbers that never fall
// within one history.
func checkCountersRise(earlier, now *manifest) error {
	if now.NextProducerID < earlier.NextProducerID || now.History.Index != 0 && now.History.Index < earlier.History.Index {
		return errOlder
	}
	topics := now.topicsByID()
	for _, at := range partitionsOf(earlier.Topics...) {
		t := topics[at.topic.ID]
		if t != nil && (int(at.index) >= len(t.Partitions) || t.Partitions[at.index].LeaderEpoch < at.partition().LeaderEpoch) {
			return errOlder
		}
	}
	return nil
}

// checkMayAdd refuses a cluster that may not add to the generations at a URL. newest is the number of the last one.
func checkMayAdd(parent, now *manifest, includes bool, newest, takeOver int) error {
	why := checkContinues(parent, now, includes)
	taken := parent.Began.Format(time.RFC3339)
	switch {
	case why == nil:
		return nil
	case parent.ClusterID != now.ClusterID:
		return fmt.Errorf("the URL holds the backups of another cluster (id %q, last taken %s): choose another URL",
			parent.ClusterID, taken)
	case takeOver == newest:
		return nil
	}
	return fmt.Errorf("this cluster does not continue the history of generation %d (cluster id %q, taken %s): %w: choose another URL; "+
		"or, if it has replaced that cluster for good, go on here with --take-over %d",
		parent.generation, parent.ClusterID, taken, why, newest)
}

// checkSameCluster fails unless the brokers belong to the cluster that the HTTP API describes, and have caught up with
// its metadata.
func (s *source) checkSameCluster(ctx context.Context) error {
	var otherID error
	err := s.retry(ctx, func(ctx context.Context) error {
		export, err := s.Export(ctx, inspect.Point{})
		if err != nil {
			return err
		}
		req := kmsg.NewPtrMetadataRequest()
		if export.History.Term != "" {
			req.Topics = []kmsg.MetadataRequestTopic{} // An empty list asks for no topic, and nil for all.
		}
		cluster, err := req.RequestWith(ctx, s.Client)
		if err != nil {
			return err
		}
		if cluster.ClusterID == nil || *cluster.ClusterID != export.ClusterID {
			otherID = fmt.Errorf("the HTTP API is that of cluster %q, but the brokers belong to another: %s",
				export.ClusterID, sameClusterAdvice)
			return nil
		}
		for _, b := range cluster.Brokers {
			if err := s.checkSameTerm(ctx, b.NodeID, export.History); err != nil {
				return err
			}
		}
		return checkLeaderEpochs(export, cluster)
	})
	return cmp.Or(otherID, err)
}

// checkSameTerm tells the broker of a copied cluster from the original's. The two clusters never share a controller's
// term.
func (s *source) checkSameTerm(ctx context.Context, broker int32, want inspect.Point) error {
	req := kmsg.NewPtrDescribeClusterRequest()
	req.UnknownTags.Set(metadata.MarkTag, nil)
	resp, err := req.RequestWith(ctx, s.Client.Broker(int(broker)))
	if err != nil {
		return fmt.Errorf("cannot ask broker %d: %w", broker, err)
	}
	got := inspect.PointOf(metadata.MarkIn(&resp.UnknownTags))
	if got.Term != want.Term || want.Term != "" && got.Index < want.Index {
		return fmt.Errorf("broker %d does not have the HTTP API's metadata, "+
			"so one of them belongs to a copy of the cluster or is cut off: %s",
			broker, sameClusterAdvice)
	}
	return nil
}

// checkLeaderEpochs replaces checkSameTerm below format 2. A copy of a cluster has elected its own leaders, so its
// epochs differ.
func checkLeaderEpochs(export inspect.Export, cluster *kmsg.MetadataResponse) error {
	epochs := map[string][]int32{}
	for _, t := range export.Topics {
		epochs[t.ID] = t.LeaderEpochs
	}
	for _, t := range cluster.Topics {
		want := epochs[metadata.UUID(t.TopicID).String()]
		for _, p := range t.Partitions {
			if int(p.Partition) < len(want) && record.Epoch(p.LeaderEpoch) != record.NoEpoch && p.LeaderEpoch != want[p.Partition] {
				return fmt.Errorf("the brokers and the HTTP API know of different leaders, as a cluster and its copy would: %s",
					sameClusterAdvice)
			}
		}
	}
	return nil
}
