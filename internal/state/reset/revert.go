package reset

import (
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/state"
)

// maxFilters is how many ACLs one request can name for deletion.
const maxFilters = 1000

func (a *Applier) deleteTopics(image *metadata.Image) []call {
	names := a.topicsToDelete(image)
	return toAnyBroker(admin.DeleteTopicsRequest(names...), len(names))
}

// topicsToDelete lists the topics that are not in the state, those that have too many partitions, and the tiered ones.
// A topic cannot lose partitions, and a tier's offsets never go back. The other topics are kept for the sake of their
// ids, because franz-go never accepts a new id for a name that it knows.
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

// deleteUsers also deletes the state's own users, because their passwords may have been changed. It keeps the cluster's
// first credentials, which nothing could put back, and those of the users that the settings define, which cannot be
// changed.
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

func (a *Applier) deleteDelegationTokens(image *metadata.Image) (calls []call) {
	const atOnce = -1
	for token := range image.DelegationTokens.All() {
		mac := a.Config.Security.DelegationTokens.Key.HMAC(token.ID)
		calls = append(calls, call{ids.NoNode, &kmsg.ExpireDelegationTokenRequest{Version: 2, HMAC: mac, ExpiryPeriodMillis: atOnce}})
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

// revertFeatures returns each feature to the level that a new cluster starts with, unless it cannot be lowered.
func (a *Applier) revertFeatures(image *metadata.Image) []call {
	const upgrade, downgrade = 1, 2
	req := &kmsg.UpdateFeaturesRequest{Version: 1}
	for _, f := range metadata.FeaturesOf(a.Config.Release) {
		initial, has := a.InitialLevel(string(f.Name))
		update := kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: string(f.Name), MaxVersionLevel: initial, UpgradeType: upgrade}
		switch level := image.Features.LevelIn(a.Config.Release, f.Name); {
		case f.Name == metadata.KRaftVersion: // It belongs to the cluster's nodes, as the voters do.
			continue
		case !has || level == initial || level > initial && f.Name.OnlyRises():
			continue
		case level > initial:
			update.UpgradeType = downgrade
		}
		req.FeatureUpdates = append(req.FeatureUpdates, update)
	}
	return toAnyBroker(req, len(req.FeatureUpdates))
}

// revertBrokerConfigs deletes the settings of single brokers, and gives all brokers the state's defaults.
func (a *Applier) revertBrokerConfigs(image *metadata.Image) (calls []call) {
	for _, id := range a.Brokers {
		changes := configChanges(kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(id)), image.Overrides(id), nil)
		calls = append(calls, alterConfigs(id, changes)...)
	}
	stored, defaults := image.Overrides(ids.NoNode), map[string]string{}
	if _, set := stored[metadata.MinISRKey]; set {
		defaults[metadata.MinISRKey] = strconv.Itoa(a.Config.MinInsyncReplicas) // The controller refuses to delete this setting.
	}
	maps.Copy(defaults, a.State.Defaults())
	return append(calls, alterConfigs(ids.NoNode, configChanges(kmsg.ConfigResourceTypeBroker, "", stored, defaults))...)
}

func (a *Applier) revertTopicConfigs(image *metadata.Image) []call {
	var changes []configChange
	for _, t := range a.State.Topics {
		if existing := image.TopicNamed(t.Name); existing != nil {
			changes = append(changes, configChanges(kmsg.ConfigResourceTypeTopic, t.Name, existing.Overrides, t.Configs)...)
		}
	}
	return alterConfigs(ids.NoNode, changes)
}

func deleteGroupConfigs(image *metadata.Image) []call {
	var changes []configChange
	for group := range image.ConfiguredGroupIDs() {
		changes = append(changes, configChanges(kmsg.ConfigResourceTypeGroupConfig, group, image.GroupOverrides(group), nil)...)
	}
	return alterConfigs(ids.NoNode, changes)
}

func deleteSubscriptions(image *metadata.Image) []call {
	var changes []configChange
	for name := range image.Subscriptions.Names() {
		changes = append(changes, configChanges(kmsg.ConfigResourceTypeClientMetrics, name, image.Subscriptions.Named(name), nil)...)
	}
	return alterConfigs(ids.NoNode, changes)
}

// revertAssignments adds the partitions that a topic lacks, and moves replicas to their targets.
func (a *Applier) revertAssignments(image, first *metadata.Image) []call {
	grow := admin.CreatePartitionsRequest()
	move := &kmsg.AlterPartitionAssignmentsRequest{Version: 1, AllowReplicationFactorChange: true}
	for _, t := range a.State.TopicsOn(a.Config) {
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
				moves.Partitions = append(moves.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{
					Partition: partition.ID.Index, Replicas: metadata.Int32s(target),
				})
			}
		}
		if len(moves.Partitions) > 0 {
			move.Topics = append(move.Topics, moves)
		}
	}
	return slices.Concat(toAnyBroker(grow, len(grow.Topics)), toAnyBroker(move, len(move.Topics)))
}

// targetReplicas returns the replicas that a partition is to have. It starts from those in the first image, or from the
// present ones if that image lacks the partition, and drops or adds brokers to reach the topic's replication factor.
func targetReplicas(t state.Topic, partition *metadata.Partition, image, first *metadata.Image) []ids.Node {
	preferred := partition.Replicas
	if was := first.TopicNamed(t.Name); was != nil && partition.ID.Index < was.Len() {
		preferred = was.Partition(partition.ID.Index).Replicas
	}
	target := slices.DeleteFunc(slices.Clone(preferred), func(id ids.Node) bool { return image.Broker(id) == nil })
	for _, b := range image.Brokers() {
		if !slices.Contains(target, b.ID) {
			target = append(target, b.ID)
		}
	}
	return target[:min(len(target), t.Replicas)]
}

// electPreferredLeaders returns a request until every partition has all its replicas in sync, and the preferred one as
// its leader.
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
