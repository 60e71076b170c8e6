// Package seed reads what a cluster is to start with, and puts it there.
//
// A seed is checked in full before anything is applied: its form as it is added, and its fit to the
// brokers by [Seed.Check]. It reaches the cluster through Kafka's own requests.
//
// The format of seed files is offered to users. The Go API is part of the broker's insides and may
// change in any release.
package seed

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/base/textfile"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// maxFileBytes keeps a start short. More data is a producer's job.
	maxFileBytes = 16 << 20
	// maxUsers bounds a start too: hashing each password takes milliseconds, by design.
	maxUsers = 1000
	// The controller takes no more in one request, and no more ACLs for one principal and pattern.
	maxPartitions, maxACLs, maxLikeACLs = 100_000, 10_000, 1000
)

// Seed is topics, records, settings, users and ACLs. Its zero value is empty. An Add that fails
// leaves it as it was, and no Add changes a copy made before.
type Seed struct {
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
func (s *Seed) Empty() bool { return len(s.Topics)+len(s.Settings)+len(s.Users)+len(s.ACLs) == 0 }

// HasRecords reports whether any of the seed's topics has records.
func (s *Seed) HasRecords() bool {
	return slices.ContainsFunc(s.Topics, func(t Topic) bool { return len(t.Records) > 0 })
}

// AddFile adds what a YAML or JSON file holds. An error names the file, the line and the cause.
func (s *Seed) AddFile(path string) error {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return fmt.Errorf("cannot read the seed: %w", err)
	}
	return s.addDocuments(path, []byte(text))
}

// AddText is AddFile for the contents of a file, which errors call name.
func (s *Seed) AddText(name string, contents []byte) error {
	text, err := textfile.ReadAll(name, bytes.NewReader(contents), maxFileBytes)
	if err != nil {
		return err
	}
	return s.addDocuments(name, []byte(text))
}

func (s *Seed) addDocuments(name string, text []byte) error {
	documents, err := parse(name, text)
	if err != nil {
		return err
	}
	r := reader{file: name}
	for _, document := range documents {
		r.readDocument(document)
	}
	if r.err != nil {
		return r.err
	}
	return s.Add(r.seed)
}

// AddFlag adds a topic written as NAME[:PARTITIONS[:REPLICAS]].
func (s *Seed) AddFlag(text string) error {
	t, err := shortTopic("--topic", text)
	if err != nil {
		return err
	}
	return s.Add(Seed{Topics: []Topic{t}})
}

// AddVariable adds an entry of KAFKA_CREATE_TOPICS: NAME:PARTITIONS:REPLICAS[:POLICY].
func (s *Seed) AddVariable(entry string) error {
	const counted = 3
	parts := strings.SplitN(entry, ":", counted+1)
	t, err := shortTopic("$KAFKA_CREATE_TOPICS", strings.Join(parts[:min(len(parts), counted)], ":"))
	if err != nil {
		return err
	}
	if len(parts) > counted {
		t.Configs = map[string]string{"cleanup.policy": parts[counted]}
	}
	return s.Add(Seed{Topics: []Topic{t}})
}

// AddTopic adds a topic. A count of 0 means the brokers' default. Errors name the origin.
func (s *Seed) AddTopic(from, name string, partitions, replicas int, configs map[string]string) error {
	return s.Add(Seed{Topics: []Topic{{Origin: Origin(from), Name: name, Partitions: partitions, Replicas: replicas, Configs: maps.Clone(configs)}}})
}

func shortTopic(from Origin, text string) (Topic, error) {
	var counts [2]int
	parts := strings.SplitN(text, ":", 1+len(counts))
	for i, part := range parts[1:] {
		var err error
		counts[i], err = strconv.Atoi(strings.TrimSpace(part))
		if err != nil || counts[i] < 1 {
			return Topic{}, from.Errorf("%.300q is not NAME[:PARTITIONS[:REPLICAS]] with counts from 1, such as orders:6:3", text)
		}
	}
	return Topic{Origin: from, Name: strings.TrimSpace(parts[0]), Partitions: counts[0], Replicas: counts[1]}, nil
}

func (s *Seed) Add(more Seed) error {
	for _, t := range more.Topics {
		if err := t.validate(); err != nil {
			return err
		}
	}
	sum := Seed{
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
func (s *Seed) Defaults() config.Overrides {
	all := config.Overrides{}
	for _, v := range s.Settings {
		all[v.Name] = v.Text
	}
	return all
}
