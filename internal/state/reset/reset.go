// Package reset brings a running cluster to a [state.State], through Kafka's own requests.
//
// [Applier.Apply] only adds what the cluster lacks, which is what a start does. [Applier.Reset] first undoes every
// change that [metadata.Policy] says a reset reverts. Neither deletes the records of a topic that stays: for a reset,
// the caller restarts the brokers without their logs beforehand.
//
// It is part of the broker's insides and may change in any release.
package reset

import (
	"context"
	"fmt"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// CheckReset returns the reason why Reset would fail half way, or nil.
func (a *Applier) CheckReset() error {
	if names := a.topicsToDelete(a.Cluster.Metadata()); len(names) > 0 && !a.Config.DeleteTopics {
		return fmt.Errorf("a reset would delete the topic %s, but delete.topic.enable is false: start without that setting", names[0])
	}
	return a.State.CheckAges(a.Config, metadata.Empty(), time.Now())
}

// Reset deletes what the state does not have, reverts what differs from it, and then adds what is missing.
// Replicas return to the brokers that they have in the first image, which is the cluster's metadata after its start.
func (a *Applier) Reset(ctx context.Context, first *metadata.Image) error {
	for _, phase := range a.phases(first) {
		err := a.converge(ctx, func(image *metadata.Image) (calls []call) {
			for _, s := range phase {
				if metadata.RecordPolicy(s.reverts).Reset == metadata.ResetReverts {
					calls = append(calls, s.plan(image)...)
				}
			}
			return calls
		})
		if err != nil {
			return err
		}
	}
	return a.Apply(ctx)
}

// A step undoes the changes that one kind of metadata record has made.
type step struct {
	reverts metadata.Record // Only its type matters.
	// plan returns the requests that are still needed.
	plan func(*metadata.Image) []call
}

// phases returns the steps of a reset. Deletions come first, so that no work is spent on a topic that is about to go.
func (a *Applier) phases(first *metadata.Image) [][]step {
	return [][]step{
		{
			{new(metadata.TopicSet), a.deleteTopics},
			{new(metadata.CredentialSet), a.deleteUsers},
			{new(metadata.DelegationToken), a.deleteDelegationTokens},
			{new(metadata.ACLSet), a.deleteACLs},
			{new(metadata.QuotaSet), deleteQuotas},
			{new(metadata.FeatureSet), a.revertFeatures},
		},
		{
			{new(metadata.BrokerOverrides), a.revertBrokerConfigs},
			{new(metadata.TopicSet), a.revertTopicConfigs},
			{new(metadata.GroupOverrides), deleteGroupConfigs},
			{new(metadata.SubscriptionSet), deleteSubscriptions},
			{new(metadata.Partition), func(image *metadata.Image) []call { return a.revertAssignments(image, first) }},
			{new(metadata.Partition), electPreferredLeaders},
		},
	}
}
