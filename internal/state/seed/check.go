package seed

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// checkForm finds what is wrong with a topic on any cluster.
func (t *topic) checkForm() error {
	switch err := metadata.CheckTopicName(t.name); {
	case err != nil:
		return t.origin.errorf("%s", *errcode.Message(err))
	case metadata.IsInternal(t.name) || t.name == metadata.QuorumTopic:
		return t.origin.errorf("the name %s is reserved for the brokers: choose another", t.name)
	case t.partitions < 0 || t.partitions > maxPartitions:
		return t.origin.errorf("topic %s cannot have %d partitions: give 1 to %d", t.name, t.partitions, maxPartitions)
	case t.replicas < 0 || t.replicas > math.MaxInt16:
		return t.origin.errorf("topic %s cannot have %d replicas: give from 1 to the number of brokers", t.name, t.replicas)
	}
	if err := config.ValidateTopic(t.configs); err != nil {
		return t.origin.errorf("topic %s: %w", t.name, err)
	}
	return nil
}

// checkTogether finds what is given twice, or in too great a number.
func (s *Seed) checkTogether() error {
	topics := map[string]topic{}
	for _, t := range s.topics {
		unified := strings.ReplaceAll(t.name, ".", "_")
		switch first, taken := topics[unified]; {
		case taken && first.name == t.name:
			return t.origin.errorf("topic %s is already given by %s: keep one", t.name, first.origin)
		case taken:
			return t.origin.errorf("topic %s collides with %s (%s), as '.' and '_' count as one character: rename one", t.name, first.name, first.origin)
		}
		topics[unified] = t
	}
	settings := map[string]string{}
	for _, v := range s.settings {
		if first, taken := settings[v.Name]; taken {
			return origin(v.Origin).errorf("the setting %s is already given by %s: keep one", v.Name, first)
		}
		settings[v.Name] = v.Origin
	}
	users := map[string]origin{}
	for i, u := range s.users {
		if first, taken := users[u.name]; taken {
			return u.origin.errorf("the user %q is already given by %s: keep one", u.name, first)
		}
		users[u.name] = u.origin
		if i == maxUsers {
			return u.origin.errorf("a seed has at most %d users: add the others once the cluster runs", maxUsers)
		}
	}
	alike := map[metadata.ACL]int{}
	for i, a := range s.acls {
		like := metadata.ACL{ACLPattern: a.ACLPattern, Principal: a.Principal}
		alike[like]++
		if i == maxACLs || alike[like] > maxLikeACLs {
			return a.origin.errorf("a seed has at most %d ACLs, and %d for one principal and resource: use prefixes and ranges of hosts", maxACLs, maxLikeACLs)
		}
	}
	return nil
}

// Check refuses a seed that brokers with these settings could not take now. The number of brokers
// is 0 if it is not known, as other processes may bring more.
func (s *Seed) Check(node *config.Node, brokers int, now time.Time) error {
	if len(s.acls) > 0 && !node.Security.Authorizer {
		return s.acls[0].origin.errorf("ACLs need an authorizer: start with --set authorizer.class.name=%s, or leave them out", standardAuthorizer)
	}
	for _, v := range s.settings {
		err := node.CheckDefaultListener(v.Name, v.Text)
		if err != nil {
			return origin(v.Origin).errorf("%v", err)
		}
	}
	static := node.StaticUsers()
	for _, u := range s.users {
		if passwords, hidden := static[u.name]; hidden && !slices.Contains(passwords, u.password) {
			return u.origin.errorf("the user %q has another password in the settings (--user or %sNAME), which would hide this one: keep one",
				u.name, config.UserPrefix)
		}
	}
	codecs, total := record.NewCodecs(), 0
	for _, t := range s.topicsOn(node) {
		total += t.partitions
		if total > maxPartitions {
			return t.origin.errorf("a seed has at most %d partitions in all: ask for fewer", maxPartitions)
		}
		if brokers > 0 && t.replicas > brokers {
			return t.origin.errorf("topic %s needs %d brokers for its replicas, but the cluster has %d: ask for fewer replicas, or start with --brokers %[2]d",
				t.name, t.replicas, brokers)
		}
		if len(t.records) == 0 {
			continue
		}
		if _, err := t.batches(codecs, node.Topic(config.Dynamic{Cluster: s.defaults()}, t.configs), now); err != nil {
			return err
		}
	}
	return nil
}

// CheckAges refuses records that retention would delete as soon as they are written. It passes over the
// topics that exist in an image: a seed grows old, and that must not keep its cluster from starting again.
func (s *Seed) CheckAges(node *config.Node, image *metadata.Image, now time.Time) error {
	defaults := s.defaults()
	maps.Copy(defaults, image.Overrides(ids.NoNode))
	for _, t := range s.topics {
		if len(t.records) == 0 || image.TopicNamed(t.name) != nil {
			continue
		}
		if err := t.checkAges(node.Topic(config.Dynamic{Cluster: defaults}, t.configs), now); err != nil {
			return err
		}
	}
	return nil
}

func (t *topic) checkAges(cfg *config.Topic, now time.Time) error {
	for _, e := range t.records {
		if e.Timestamp == unset {
			continue
		}
		if err := cfg.CheckAge(e.Timestamp, now); err != nil {
			return e.origin.errorf("topic %s: %w", t.name, err)
		}
	}
	return nil
}

const standardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

// topicsOn returns the topics with a node's defaults in place of the counts that were left out.
func (s *Seed) topicsOn(node *config.Node) []topic {
	topics := make([]topic, len(s.topics))
	for i, t := range s.topics {
		t.partitions, t.replicas = cmp.Or(t.partitions, int(node.NumPartitions)), cmp.Or(t.replicas, int(node.DefaultReplicationFactor))
		topics[i] = t
	}
	return topics
}
