package state

import (
	"cmp"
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

// validate refuses a topic that no cluster would accept.
func (t *Topic) validate() error {
	switch err := metadata.CheckTopicName(t.Name); {
	case err != nil:
		return t.Origin.Errorf("%s", *errcode.Message(err))
	case metadata.IsInternal(t.Name) || t.Name == metadata.QuorumTopic:
		return t.Origin.Errorf("the name %s is reserved for the brokers: choose another", t.Name)
	case t.Partitions < 0 || t.Partitions > maxPartitions:
		return t.Origin.Errorf("topic %s cannot have %d partitions: give 1 to %d", t.Name, t.Partitions, maxPartitions)
	case t.Replicas < 0 || t.Replicas > math.MaxInt16:
		return t.Origin.Errorf("topic %s cannot have %d replicas: give from 1 to the number of brokers", t.Name, t.Replicas)
	}
	if err := config.ValidateTopicOfAnyRelease(t.Configs); err != nil {
		return t.Origin.Errorf("topic %s: %w", t.Name, err)
	}
	return nil
}

// checkDuplicatesAndLimits refuses what is given twice, and too many users or ACLs.
func (s *State) checkDuplicatesAndLimits() error {
	topics := map[string]Topic{}
	for _, t := range s.Topics {
		unified := strings.ReplaceAll(t.Name, ".", "_")
		switch first, taken := topics[unified]; {
		case taken && first.Name == t.Name:
			return t.Origin.Errorf("topic %s is already given by %s: keep one", t.Name, first.Origin)
		case taken:
			return t.Origin.Errorf("topic %s collides with %s (%s), as '.' and '_' count as one character: rename one",
				t.Name, first.Name, first.Origin)
		}
		topics[unified] = t
	}
	settings := map[string]string{}
	for _, v := range s.Settings {
		if first, taken := settings[v.Name]; taken {
			return Origin(v.Origin).Errorf("the setting %s is already given by %s: keep one", v.Name, first)
		}
		settings[v.Name] = v.Origin
	}
	users := map[string]Origin{}
	for i, u := range s.Users {
		if first, taken := users[u.Name]; taken {
			return u.Origin.Errorf("the user %q is already given by %s: keep one", u.Name, first)
		}
		users[u.Name] = u.Origin
		if i == maxUsers {
			return u.Origin.Errorf("a seed has at most %d users: add the others once the cluster runs", maxUsers)
		}
	}
	counts := map[metadata.ACL]int{}
	for i, a := range s.ACLs {
		key := metadata.ACL{ACLPattern: a.ACLPattern, Principal: a.Principal}
		counts[key]++
		if i == maxACLs || counts[key] > maxACLsPerPattern {
			return a.Origin.Errorf("a seed has at most %d ACLs, and %d for one principal and resource: "+
				"use prefixes and ranges of hosts", maxACLs, maxACLsPerPattern)
		}
	}
	return nil
}

// Check refuses a state that brokers with these settings could not take now. The number of brokers is 0 if it is not
// known, because other processes may run more of them.
func (s *State) Check(node *config.Node, brokers int, now time.Time) error {
	if len(s.ACLs) > 0 && !node.Security.Authorizer {
		return s.ACLs[0].Origin.Errorf("ACLs need an authorizer: start with --set authorizer.class.name=%s, or leave them out",
			standardAuthorizer)
	}
	for _, v := range s.Settings {
		err := node.CheckDefaultListener(v.Name, v.Text)
		if err != nil {
			return Origin(v.Origin).Errorf("%v", err)
		}
	}
	static := node.StaticUsers()
	for _, u := range s.Users {
		if passwords, hidden := static[u.Name]; hidden && !slices.Contains(passwords, u.Password) {
			return u.Origin.Errorf("the user %q has another password in the settings (--user or %sNAME), which would hide this one: "+
				"keep one",
				u.Name, config.UserPrefix)
		}
	}
	codecs, total := record.NewCodecs(), 0
	for _, t := range s.TopicsOn(node) {
		if err := node.ValidateTopic(t.Configs); err != nil {
			return t.Origin.Errorf("topic %s: %w", t.Name, err)
		}
		total += t.Partitions
		if total > maxPartitions {
			return t.Origin.Errorf("a seed has at most %d partitions in all: ask for fewer", maxPartitions)
		}
		if brokers > 0 && t.Replicas > brokers {
			return t.Origin.Errorf("topic %s needs %d brokers for its replicas, but the cluster has %d: "+
				"ask for fewer replicas, or start with --brokers %[2]d",
				t.Name, t.Replicas, brokers)
		}
		if len(t.Records) == 0 {
			continue
		}
		if _, err := t.Batches(codecs, node.Topic(config.Dynamic{Cluster: s.Defaults()}, t.Configs), now); err != nil {
			return err
		}
	}
	return nil
}

// CheckAges refuses records that retention would delete as soon as they are written. It skips the topics that exist in
// the image, because a seed's timestamps grow old, and that must not keep its cluster from starting again.
func (s *State) CheckAges(node *config.Node, image *metadata.Image, now time.Time) error {
	defaults := s.Defaults().With(image.Overrides(ids.NoNode))
	for _, t := range s.Topics {
		if len(t.Records) == 0 || image.TopicNamed(t.Name) != nil {
			continue
		}
		if err := t.CheckAges(node.Topic(config.Dynamic{Cluster: defaults}, t.Configs), now); err != nil {
			return err
		}
	}
	return nil
}

// CheckAges refuses the topic's records if retention would delete one of them as soon as it is written.
func (t *Topic) CheckAges(cfg *config.Topic, now time.Time) error {
	for _, e := range t.Records {
		if e.Timestamp == Unset {
			continue
		}
		if err := cfg.CheckAge(e.Timestamp, now); err != nil {
			return e.Origin.Errorf("topic %s: %w", t.Name, err)
		}
	}
	return nil
}

const standardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

// TopicsOn returns the topics, with a node's defaults in place of the counts that were left out.
func (s *State) TopicsOn(node *config.Node) []Topic {
	topics := slices.Clone(s.Topics)
	for i, t := range s.Topics {
		topics[i].Partitions = cmp.Or(t.Partitions, int(node.NumPartitions))
		topics[i].Replicas = cmp.Or(t.Replicas, int(node.DefaultReplicationFactor))
	}
	return topics
}
