// Package state describes what a cluster holds, as plain data: topics with their records, settings, users and ACLs.
// Package seed reads a state from files and flags, and package reset brings a running cluster to one.
//
// A state is checked in full before any of it is applied. [State.Add] checks what holds on any cluster, and
// [State.Check] whether particular brokers can take it.
//
// It is part of the broker's insides and may change in any release.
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
	// maxUsers keeps a start short: hashing each password takes milliseconds, by design.
	maxUsers = 1000
	// These are the controller's limits: partitions and ACLs in one request, and ACLs for one principal and pattern.
	maxPartitions, maxACLs, maxACLsPerPattern = 100_000, 10_000, 1000
)

// State is topics, records, settings, users and ACLs. Its zero value is empty.
type State struct {
	Topics   []Topic
	Settings []source.Value // defaults for all brokers
	Users    []User
	ACLs     []ACL
}

// Origin is where the user wrote something, such as "seed.yaml:12" or "--topic".
type Origin string

// Errorf returns an error that begins with the origin.
func (o Origin) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", o, fmt.Errorf(format, args...))
}

// Topic is a topic with the records that it starts with.
type Topic struct {
	Origin               Origin
	Name                 string
	Partitions, Replicas int // 0 for the brokers' default
	Configs              config.Overrides
	Records              []Record
}

// Record is a record as the user gave it. Its timestamp and its partition may be [Unset].
type Record struct {
	Origin Origin
	record.Record
	Partition int
}

// Unset stands for a timestamp or a partition that the user has left out.
const Unset = -1

// User is a SCRAM user, which gets a credential for each of its mechanisms.
type User struct {
	Origin         Origin
	Name, Password string
	Mechanisms     []metadata.Scram
}

// ACL is an access control entry with its origin.
type ACL struct {
	Origin Origin
	metadata.ACL
}

// Empty reports whether there is nothing to apply.
func (s *State) Empty() bool { return len(s.Topics)+len(s.Settings)+len(s.Users)+len(s.ACLs) == 0 }

// HasRecords reports whether any topic has records.
func (s *State) HasRecords() bool {
	return slices.ContainsFunc(s.Topics, func(t Topic) bool { return len(t.Records) > 0 })
}

// ScramMechanisms lists the mechanisms that a user can have.
func ScramMechanisms() []metadata.Scram {
	return []metadata.Scram{metadata.ScramSHA256, metadata.ScramSHA512}
}

// Add checks another state and adds it to this one. If it fails, s is unchanged. It never changes a copy of s.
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
