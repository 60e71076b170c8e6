package reset

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/state"
)

// maxFilters is how many ACLs one request can name for deletion.
const maxFilters = 1000

// CheckReset returns why Weed, or the Sow after it, would fail half way, or nil.
func (a *Applier) CheckReset() error {
	if doomed := a.topicsToDelete(a.Cluster.Metadata()); len(doomed) > 0 && !a.Config.DeleteTopics {
		return fmt.Errorf("a reset would delete the topic %s, but delete.topic.enable is false: start without that setting", doomed[0])
	}
	return a.State.CheckAges(a.Config, metadata.Empty(), time.Now())
}

// Prune takes out of the metadata all that the seed does not have, and gives the seed's topics their
// settings and shape. It leaves their records alone, and what is missing to Sow. Replicas return to
// where they were in the first image, if the topic had its shape then.
func (a *Applier) Prune(ctx context.Context, first *metadata.Image) error {
	topics := a.State.TopicsOn(a.Config)
	err := a.converge(ctx, func(image *metadata.Image) []call {
		doomed := a.topicsToDelete(image)
		return slices.Concat(
			toAnyBroker(admin.DeleteTopicsRequest(doomed...), len(doomed)),
			a.deleteUsers(image), a.deleteACLs(image), deleteQuotas(image), upgradeFeatures(image))
	})
	if err != nil {
		return err
	}
	return a.converge(ctx, func(image *metadata.Image) []call {
		return slices.Concat(a.restoreSettings(image, topics), restoreShapes(image, first, topics), electPreferredLeaders(image))
	})
}

// topicsToDelete lists the topics that are not in the seed, those that have grown, as none can shrink, and
// tiered ones, whose offsets never go back. The others keep their ids: franz-go never takes a new one for a name that it knows.
func (a *Applier) topicsToDelete(image *metadata.Image) (names []string) {
	partitions := map[string]int{}
	for _, t := range a.State.TopicsOn(a.Config) {
		partitions[t.Name] = t.Partitions
	}
	for t := range image.Topics() {
		policy := metadata.TopicPolicy(t.Name).Reset
		kept := policy == metadata.ResetKeeps || policy == metadata.ResetDeletesIfAllowed && !a.Config.DeleteTopics
		if (int(t.Len()) > partitions[t.Name] || t.Tiered()) && !kept {
			names = append(names, t.Name)
		}
	}
	return names
}

// deleteUsers drops the seed's users too, whose passwords may have been changed. It leaves the first credentials,
// which nothing could put back, and those that the settings hide, which cannot be changed.
func (a *Applier) deleteUsers(image *metadata.Image) (calls []call) {
	for _, scram := range state.ScramMechanisms() {
		req := &kmsg.AlterUserSCRAMCredentialsRequest{}
		for id := range image.Credentials.All() {
			_, first := a.FirstCredentials.Get(id)
			if id.Mechanism == scram && !first && !a.Config.HasStaticUser(id.User) {
				req.Deletions = append(req.Deletions, kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: id.User, Mechanism: int8(scram)})
			}
		}
		calls = append(calls, toAnyBroker(req, len(req.Deletions))...)
	}
	return calls
}

func (a *Applier) deleteACLs(image *metadata.Image) []call {
	wanted := map[metadata.ACL]bool{}
	for _, acl := range a.State.ACLs {
		wanted[acl.ACL] = true
	}
	req := &kmsg.DeleteACLsRequest{Version: 3}
	for _, acl := range image.ACLs.Sorted() {
		if !wanted[acl] && len(req.Filters) < maxFilters {
			req.Filters = append(req.Filters, kmsg.DeleteACLsRequestFilter{
				ResourceType: acl.Resource, ResourceName: &acl.Name, ResourcePatternType: acl.Type,
				Principal: &acl.Principal, Host: &acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
			})
		}
	}
	return toAnyBroker(req, len(req.Filters))
}

func deleteQuotas(image *metadata.Image) []call {
	req := &kmsg.AlterClientQuotasRequest{Version: 1}
	for entity, values := range image.Quotas.All() {
		var entry kmsg.AlterClientQuotasRequestEntry
		for _, kind := range metadata.QuotaEntityTypes() {
			if part := entity.Part(kind); part.Name != "" {
				entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: kind, Name: &part.Name})
			} else if part.Present {
				entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: kind})
			}
		}
		for key := range values {
			entry.Ops = append(entry.Ops, kmsg.AlterClientQuotasRequestEntryOp{Key: metadata.QuotaKey(key).String(), Remove: true})
		}
		req.Entries = append(req.Entries, entry)
	}
	return toAnyBroker(req, len(req.Entries))
}

func upgradeFeatures(image *metadata.Image) []call {
	const upgrade = 1
	req := &kmsg.UpdateFeaturesRequest{Version: 1}
	for _, f := range metadata.SupportedFeatures() {
		if image.Features.Level(f.Name) < f.Name.Highest() {
			req.FeatureUpdates = append(req.FeatureUpdates,
				kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: string(f.Name), MaxVersionLevel: f.Name.Highest(), UpgradeType: upgrade})
		}
	}
	return toAnyBroker(req, len(req.FeatureUpdates))
}

func (a *Applier) restoreSettings(image *metadata.Image, topics []state.Topic) (calls []call) {
	stored, defaults := image.Overrides(ids.NoNode), map[string]string{}
	if _, set := stored[metadata.MinISRKey]; set {
		defaults[metadata.MinISRKey] = strconv.Itoa(a.Config.MinInsyncReplicas) // it cannot be deleted
	}
	maps.Copy(defaults, a.State.Defaults())
	changes := settingsChange(kmsg.ConfigResourceTypeBroker, "", stored, defaults)
	for _, t := range topics {
		if existing := image.TopicNamed(t.Name); existing != nil {
			changes = append(changes, settingsChange(kmsg.ConfigResourceTypeTopic, t.Name, existing.Overrides, t.Configs)...)
		}
	}
	for group := range image.ConfiguredGroupIDs() {
		changes = append(changes, settingsChange(kmsg.ConfigResourceTypeGroupConfig, group, image.GroupOverrides(group), nil)...)
	}
	for _, id := range a.Brokers {
		calls = append(calls, alterSettings(id, settingsChange(kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(id)), image.Overrides(id), nil))...)
	}
	return append(calls, alterSettings(ids.NoNode, changes)...)
}

func restoreShapes(image, first *metadata.Image, topics []state.Topic) []call {
	grow := admin.CreatePartitionsRequest()
	move := &kmsg.AlterPartitionAssignmentsRequest{Version: 1, AllowReplicationFactorChange: true}
	for _, t := range topics {
		existing := image.TopicNamed(t.Name)
		if existing == nil {
			continue
		}
		if int(existing.Len()) < t.Partitions {
			grow.Topics = append(grow.Topics, kmsg.CreatePartitionsRequestTopic{Topic: t.Name, Count: int32(t.Partitions)})
		}
		moves := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: t.Name}
		for partition := range existing.Partitions() {
			if target := targetReplicas(t, partition, image, first); !slices.Equal(partition.Replicas, target) || partition.Moving() {
				moves.Partitions = append(moves.Partitions,
					kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: partition.ID.Index, Replicas: metadata.Int32s(target)})
			}
		}
		if len(moves.Partitions) > 0 {
			move.Topics = append(move.Topics, moves)
		}
	}
	return slices.Concat(toAnyBroker(grow, len(grow.Topics)), toAnyBroker(move, len(move.Topics)))
}

// home returns the replicas that a partition is to have: its first ones, or failing that its
// present ones, cut or filled up to the topic's factor.
func targetReplicas(t state.Topic, partition *metadata.Partition, image, first *metadata.Image) []ids.Node {
	preferred := partition.Replicas
	if was := first.TopicNamed(t.Name); was != nil && partition.ID.Index < was.Len() {
		preferred = was.Partition(partition.ID.Index).Replicas
	}
	home := slices.DeleteFunc(slices.Clone(preferred), func(id ids.Node) bool { return image.Broker(id) == nil })
	for _, b := range image.Brokers() {
		if !slices.Contains(home, b.ID) {
			home = append(home, b.ID)
		}
	}
	return home[:min(len(home), t.Replicas)]
}

// electPreferredLeaders is not satisfied before each partition has all its replicas in sync, and the
// preferred one as its leader.
func electPreferredLeaders(image *metadata.Image) []call {
	req := &kmsg.ElectLeadersRequest{Version: 2}
	for t := range image.Topics() {
		unsettled := kmsg.ElectLeadersRequestTopic{Topic: t.Name}
		for partition := range t.Partitions() {
			if partition.Leader != partition.Replicas[0] || len(partition.ISR) < len(partition.Replicas) {
				unsettled.Partitions = append(unsettled.Partitions, partition.ID.Index)
			}
		}
		if len(unsettled.Partitions) > 0 {
			req.Topics = append(req.Topics, unsettled)
		}
	}
	return toAnyBroker(req, len(req.Topics))
}
