package seed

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
)

// scramIterations is the least that clients accept, and what Kafka's tools choose.
const scramIterations = 4096

// Apply adds to the cluster what it lacks of the seed, and leaves alone what exists.
func (p *Applier) Apply(ctx context.Context) error {
	topics := p.Seed.TopicsOn(p.Config)
	if err := p.awaitBrokers(ctx, topics); err != nil {
		return err
	}
	if err := p.Seed.CheckAges(p.Config, p.Cluster.Metadata(), time.Now()); err != nil {
		return err
	}
	err := p.converge(ctx, func(image *metadata.Image) []call {
		// ACLs come before the users and the topics that they restrict.
		return slices.Concat(p.Seed.addDefaults(image), p.Seed.addACLs(image), p.addUsers(image), addTopics(image, topics))
	})
	if err != nil {
		return err
	}
	image := p.Cluster.Metadata()
	for _, t := range topics {
		if existing := image.TopicNamed(t.Name); existing != nil && !t.describes(existing) {
			p.Logger.Warn("a topic differs from the seed, and is left as it is", "topic", t.Name, "seed", t.Origin,
				"partitions", existing.Len(), "replicas", existing.Partition(0).Factor())
		}
	}
	p.addLoads(topics)
	ctx, cancel := context.WithTimeoutCause(ctx, recordsTimeout, ErrRecordsPending)
	defer cancel()
	return p.WriteRecords(ctx)
}

// describes reports whether an existing topic has this one's counts and settings.
func (t *Topic) describes(existing *metadata.Topic) bool {
	return int(existing.Len()) == t.Partitions && existing.Partition(0).Factor() == t.Replicas && maps.Equal(existing.Overrides, t.Configs)
}

// awaitBrokers waits until the topics that are missing can have all their replicas in sync.
func (p *Applier) awaitBrokers(ctx context.Context, topics []Topic) error {
	return p.retry(ctx, func() error {
		image, active := p.Cluster.Metadata(), 0
		for _, b := range image.Brokers() {
			if b.IsActive() {
				active++
			}
		}
		for _, t := range topics {
			if t.Replicas > active && image.TopicNamed(t.Name) == nil {
				// The wait has no limit, so writes to the other topics must not depend on its end.
				p.addLoads(topics)
				_ = p.tryWriteRecords(ctx) // it is tried again, and reported, once the brokers are there
				return retriableError{t.Origin.Errorf("topic %s needs %d brokers, and %d are running: start more", t.Name, t.Replicas, active)}
			}
		}
		return nil
	})
}

func addTopics(image *metadata.Image, topics []Topic) []call {
	var missing []admin.TopicSpec
	for _, t := range topics {
		if image.TopicNamed(t.Name) == nil {
			missing = append(missing,
				admin.TopicSpec{Name: t.Name, Partitions: int32(t.Partitions), ReplicationFactor: int16(t.Replicas), Configs: t.Configs})
		}
	}
	return toAnyBroker(admin.CreateTopicsRequest(missing...), len(missing))
}

func (s *Seed) addDefaults(image *metadata.Image) []call {
	stored, wanted := image.Overrides(ids.NoNode), s.Defaults()
	maps.Copy(wanted, stored)
	return alterSettings(ids.NoNode, settingsChange(kmsg.ConfigResourceTypeBroker, "", stored, wanted))
}

// settingsChange returns what leads from a resource's stored settings to those wanted, which is
// nothing if they are the same.
func settingsChange(kind kmsg.ConfigResourceType, name string, stored, wanted config.Overrides) []kmsg.IncrementalAlterConfigsRequestResource {
	if maps.Equal(stored, wanted) {
		return nil
	}
	var replacement []kmsg.AlterConfigsRequestResourceConfig
	for name, value := range wanted {
		replacement = append(replacement, kmsg.AlterConfigsRequestResourceConfig{Name: name, Value: &value})
	}
	return []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: name, Configs: config.Replacing(stored, replacement)}}
}

func alterSettings(broker ids.Node, changes []kmsg.IncrementalAlterConfigsRequestResource) []call {
	if len(changes) == 0 {
		return nil
	}
	return []call{{broker, &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: changes}}}
}

func (s *Seed) addACLs(image *metadata.Image) []call {
	req := &kmsg.CreateACLsRequest{Version: 3}
	for _, a := range s.ACLs {
		if !image.ACLs.Has(a.ACL) {
			req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: a.Resource, ResourceName: a.Name, ResourcePatternType: a.Type,
				Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
			})
		}
	}
	return toAnyBroker(req, len(req.Creations))
}

// ScramMechanisms each need a request of their own, as one can change only one credential of a user.
func ScramMechanisms() []metadata.Scram {
	return []metadata.Scram{metadata.ScramSHA256, metadata.ScramSHA512}
}

// addUsers leaves out the users of the settings, which [Seed.Check] has found to have the seed's password.
func (p *Applier) addUsers(image *metadata.Image) (calls []call) {
	for _, scram := range ScramMechanisms() {
		req := &kmsg.AlterUserSCRAMCredentialsRequest{}
		for _, u := range p.Seed.Users {
			_, exists := image.Credentials.Get(metadata.CredentialID{User: u.Name, Mechanism: scram})
			if exists || !slices.Contains(u.Mechanisms, scram) || p.Config.HasStaticUser(u.Name) {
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
