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
	topics   []topic
	settings []source.Value // defaults for all brokers
	users    []user
	acls     []acl
}

// origin is where the user wrote something, such as "seed.yaml:12" or "--topic".
type origin string

func (o origin) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", o, fmt.Errorf(format, args...))
}

type topic struct {
	origin               origin
	name                 string
	partitions, replicas int // 0 for the brokers' default
	configs              config.Overrides
	records              []entry
}

// entry is a record as written. Its timestamp and its partition may be unset.
type entry struct {
	origin origin
	record.Record
	partition int
}

const unset = -1

type user struct {
	origin         origin
	name, password string
	mechanisms     []metadata.Scram
}

type acl struct {
	origin origin
	metadata.ACL
}

// Empty reports whether there is nothing to apply.
func (s *Seed) Empty() bool { return len(s.topics)+len(s.settings)+len(s.users)+len(s.acls) == 0 }

// HasRecords reports whether any of the seed's topics has records.
func (s *Seed) HasRecords() bool {
	return slices.ContainsFunc(s.topics, func(t topic) bool { return len(t.records) > 0 })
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
	return s.add(r.seed)
}

// AddFlag adds a topic written as NAME[:PARTITIONS[:REPLICAS]].
func (s *Seed) AddFlag(text string) error {
	t, err := shortTopic("--topic", text)
	if err != nil {
		return err
	}
	return s.add(Seed{topics: []topic{t}})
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
		t.configs = map[string]string{"cleanup.policy": parts[counted]}
	}
	return s.add(Seed{topics: []topic{t}})
}

// AddTopic adds a topic. A count of 0 means the brokers' default. Errors name the origin.
func (s *Seed) AddTopic(from, name string, partitions, replicas int, configs map[string]string) error {
	return s.add(Seed{topics: []topic{{origin: origin(from), name: name, partitions: partitions, replicas: replicas, configs: maps.Clone(configs)}}})
}

func shortTopic(from origin, text string) (topic, error) {
	var counts [2]int
	parts := strings.SplitN(text, ":", 1+len(counts))
	for i, part := range parts[1:] {
		var err error
		counts[i], err = strconv.Atoi(strings.TrimSpace(part))
		if err != nil || counts[i] < 1 {
			return topic{}, from.errorf("%.300q is not NAME[:PARTITIONS[:REPLICAS]] with counts from 1, such as orders:6:3", text)
		}
	}
	return topic{origin: from, name: strings.TrimSpace(parts[0]), partitions: counts[0], replicas: counts[1]}, nil
}

func (s *Seed) add(more Seed) error {
	for _, t := range more.topics {
		if err := t.checkForm(); err != nil {
			return err
		}
	}
	sum := Seed{
		topics: slices.Concat(s.topics, more.topics), settings: slices.Concat(s.settings, more.settings),
		users: slices.Concat(s.users, more.users), acls: slices.Concat(s.acls, more.acls),
	}
	if err := sum.checkTogether(); err != nil {
		return err
	}
	*s = sum
	return nil
}

// defaults returns the settings for all brokers.
func (s *Seed) defaults() config.Overrides {
	all := config.Overrides{}
	for _, v := range s.settings {
		all[v.Name] = v.Text
	}
	return all
}
