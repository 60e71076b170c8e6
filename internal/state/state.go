// Package state describes a cluster.
package state

import (
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// maxUsers bounds a start too: hashing each password takes milliseconds, by design.
	maxUsers = 1000
	// The controller takes no more in one request, and no more ACLs for one principal and pattern.
	maxPartitions, maxACLs, maxLikeACLs = 100_000, 10_000, 1000
)

// State is topics, records, settings, users and ACLs. Its zero value is empty. An Add that fails
// leaves it as it was, and no Add changes a copy made before.
type State struct {
	Topics   []Topic
	Settings []source.Value // defaults for all brokers
	Users    []User
	ACLs     []ACL
}

// Origin is where the user wrote something, such as "seed.yaml:12" or "--topic".
type Origin string

func (o Origin) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", o, fmt.Errorf(format, args...))
}

type Topic struct {
	Origin               Origin
	Name                 string
	Partitions, Replicas int // 0 for the brokers' default
	Configs              config.Overrides
	Records              []Record
}

// Record is a record as written. Its timestamp and its partition may be unset.
type Record struct {
	Origin Origin
	record.Record
	Partition int
}

const Unset = -1

type User struct {
	Origin         Origin
	Name, Password string
	Mechanisms     []metadata.Scram
}

type ACL struct {
	Origin Origin
	metadata.ACL
}

// Empty reports whether there is nothing to apply.
func (s *State) Empty() bool { return len(s.Topics)+len(s.Settings)+len(s.Users)+len(s.ACLs) == 0 }

// HasRecords reports whether any of the seed's topics has records.
func (s *State) HasRecords() bool {
	return slices.ContainsFunc(s.Topics, func(t Topic) bool { return len(t.Records) > 0 })
}

// ScramMechanisms each need a request of their own, as one can change only one credential of a user.
func ScramMechanisms() []metadata.Scram {
	return []metadata.Scram{metadata.ScramSHA256, metadata.ScramSHA512}
}

func (s *State) Add(more State) error {
	for _, t := range more.Topics {
		if err := t.validate(); err != nil {
			return err
		}
	}
	sum := State{
		Topics: slices.Concat(s.Topics, more.Topics), Settings: slices.Concat(s.Settings, more.Settings),
		Users: slices.Concat(s.Users, more.Users), ACLs: slices.Concat(s.ACLs, more.ACLs),
	}
	if err := sum.checkDuplicatesAndLimits(); err != nil {
		return err
	}
	*s = sum
	return nil
}

// Defaults returns the settings for all brokers.
func (s *State) Defaults() config.Overrides {
	all := config.Overrides{}
	for _, v := range s.Settings {
		all[v.Name] = v.Text
	}
	return all
}
