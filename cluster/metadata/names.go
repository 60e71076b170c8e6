package metadata

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// maxTopicName leaves room for a partition's number in a directory name of 255 bytes.
const maxTopicName = 249

// QuorumTopic is the name by which Kafka's tools know the metadata log. No topic may have it.
const QuorumTopic = "__cluster_metadata"

// CheckTopicName returns INVALID_TOPIC_EXCEPTION for a name that no topic may have. The rule is
// also what makes a name safe to use in a path.
func CheckTopicName(name string) error {
	illegal := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
	}
	switch {
	case name == "" || name == "." || name == "..":
		return errcode.New(kerr.InvalidTopicException, "%q cannot be a topic's name.", name)
	case len(name) > maxTopicName:
		return errcode.New(kerr.InvalidTopicException, "The topic's name has %d bytes; use at most %d.", len(name), maxTopicName)
	case strings.ContainsFunc(name, illegal):
		return errcode.New(kerr.InvalidTopicException,
			"The topic name %q is not allowed: use only ASCII letters, digits, '.', '_' and '-'.", name)
	}
	return nil
}

// The topics in which the coordinators keep their state.
const (
	OffsetsTopic      = config.OffsetsTopicName
	TransactionsTopic = config.TransactionsTopicName
	ShareStateTopic   = config.ShareStateTopicName
)

// IsInternal reports whether the topic is one that Kafka reserves for its coordinators.
func IsInternal(name string) bool {
	return slices.ContainsFunc(policies.internalTopics, func(t topicPolicy) bool { return t.name == name })
}

// nameHasher treats '.' and '_' as one character, because Kafka lets only one of two topics exist
// whose names differ in nothing else.
type nameHasher struct{}

func unify(c byte) byte {
	if c == '.' {
		return '_'
	}
	return c
}

func (nameHasher) Hash(name string) uint32 {
	hash := uint32(2166136261) // FNV-1a
	for i := range len(name) {
		hash = (hash ^ uint32(unify(name[i]))) * 16777619
	}
	return hash
}

func (nameHasher) Equal(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if unify(a[i]) != unify(b[i]) {
			return false
		}
	}
	return true
}
