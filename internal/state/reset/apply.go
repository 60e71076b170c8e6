package reset

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/state"
)

// scramIterations is the least that clients accept, and what Kafka's tools choose.
const scramIterations = 4096

// Apply adds to the cluster what it lacks of the state, and changes nothing that exists.
func (a *Applier) Apply(ctx context.Context) error {
	topics := a.State.TopicsOn(a.Config)
	if err := a.awaitBrokers(ctx, topics); err != nil {
		return err
	}
	if err := a.State.CheckAges(a.Config, a.Cluster.Metadata(), time.Now()); err != nil {
		return err
	}
	err := a.converge(ctx, func(image *metadata.Image) []call {
		// ACLs come before the users and the topics that they restrict.
		return slices.Concat(a.addDefaults(image), a.addACLs(image), a.addUsers(image), addTopics(image, topics))
	})
	if err != nil {
		return err
	}
	image := a.Cluster.Metadata()
	for _, t := range topics {
		if existing := image.TopicNamed(t.Name); existing != nil && !matches(t, existing) {
			a.Logger.Warn("a topic differs from the seed, and is left as it is", "topic", t.Name, "seed", t.Origin,
				"partitions", existing.Len(), "replicas", existing.Partition(0).Factor())
		}
	}
	a.addLoads(topics)
	ctx, cancel := context.WithTimeoutCause(ctx, recordsTimeout, ErrRecordsPending)
	defer cancel()
	return a.WriteRecords(ctx)
}

// matches reports whether an existing topic has the partition count, the replication factor and the settings of t.
func matches(t state.Topic, existing *metadata.Topic) bool {
	return int(existing.Len()) == t.Partitions && existing.Partition(0).Factor() == t.Replicas && maps.Equal(existing.Overrides, t.Configs)
}

// awaitBrokers waits until the topics that are missing can have all their replicas in sync.
func (a *Applier) awaitBrokers(ctx context.Context, topics []state.Topic) error {
	return a.retry(ctx, func() error {
		image, active := a.Cluster.Metadata(), 0
		for _, b := range image.Brokers() {
			if b.IsActive() {
				active++
			}
		}
		for _, t := range topics {
			if t.Replicas > active && image.TopicNamed(t.Name) == nil {
				// This wait has no limit, so the topics that exist get their records now, and clients can write to them.
				a.addLoads(topics)
				_ = a.tryWriteRecords(ctx) // A failure is retried and reported once the brokers are there.
				return retriableError{t.Origin.Errorf("topic %s needs %d brokers, and %d are running: start more",
					t.Name, t.Replicas, active)}
			}
		}
		return nil
	})
}

func addTopics(image *metadata.Image, topics []state.Topic) []call {
	var missing []admin.TopicSpec
	for _, t := range topics {
		if image.TopicNamed(t.Name) == nil {
			missing = append(missing,
				admin.TopicSpec{Name: t.Name, Partitions: int32(t.Partitions), ReplicationFactor: int16(t.Replicas), Configs: t.Configs})
		}
	}
	return toAnyBroker(admin.CreateTopicsRequest(missing...), len(missing))
}

func (a *Applier) addDefaults(image *metadata.Image) []call {
	stored := image.Overrides(ids.NoNode)
	return alterConfigs(ids.NoNode, configChanges(kmsg.ConfigResourceTypeBroker, "", stored, a.State.Defaults().With(stored)))
}

type configChange = kmsg.IncrementalAlterConfigsRequestResource

// configChanges returns the change from a resource's stored settings to the wanted ones, or none if they are the same.
func configChanges(kind kmsg.ConfigResourceType, name string, stored, wanted config.Overrides) []configChange {
	if maps.Equal(stored, wanted) {
		return nil
	}
	var replacement []kmsg.AlterConfigsRequestResourceConfig
	for name, value := range wanted {
		replacement = append(replacement, kmsg.AlterConfigsRequestResourceConfig{Name: name, Value: &value})
	}
	return []configChange{{ResourceType: kind, ResourceName: name, Configs: config.Replacing(stored, replacement)}}
}

func alterConfigs(broker ids.Node, changes []configChange) []call {
	if len(changes) == 0 {
		return nil
	}
	return []call{{broker, &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: changes}}}
}

func (a *Applier) addACLs(image *metadata.Image) []call {
	req := &kmsg.CreateACLsRequest{Version: 3}
	for _, acl := range a.State.ACLs {
		if !image.ACLs.Has(acl.ACL) {
			req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: acl.Resource, ResourceName: acl.Name, ResourcePatternType: acl.Type,
				Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
			})
		}
	}
	return toAnyBroker(req, len(req.Creations))
}

// addUsers skips the users that the settings define, since [state.State.Check] has found that their passwords agree.
// Each mechanism needs a request of its own, because a request can change only one credential of a user.
func (a *Applier) addUsers(image *metadata.Image) (calls []call) {
	for _, scram := range state.ScramMechanisms() {
		req := &kmsg.AlterUserSCRAMCredentialsRequest{}
		for _, u := range a.State.Users {
			_, exists := image.Credentials.Get(metadata.CredentialID{User: u.Name, Mechanism: scram})
			if exists || !slices.Contains(u.Mechanisms, scram) || a.Config.HasStaticUser(u.Name) {
				continue
			}
			salt := []byte(rand.Text())
			salted := scram.Salt(u.Password, salt, scramIterations)
			req.Upsertions = append(req.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
				Name: u.Name, Mechanism: int8(scram), Iterations: scramIterations, Salt: salt, SaltedPassword: salted,
			})
		}
		calls = append(calls, toAnyBroker(req, len(req.Upsertions))...)
	}
	return calls
}
