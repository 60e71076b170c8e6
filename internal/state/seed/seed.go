// Package seed reads the [state.State] that a cluster is to start with, from YAML or JSON files, flags and variables.
// An Add method that fails leaves the seed unchanged.
//
// The format of seed files is offered to users, and docs/seeding.md describes it. The Go API is part of the broker's
// insides and may change in any release.
package seed

import (
	"bytes"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/base/textfile"
	"github.com/kserve-broker/kserve/internal/state"
)

// maxFileBytes keeps a start short. More data is a producer's job.
const maxFileBytes = 16 << 20

// Seed is the state that a user has asked for in files, flags and variables. Its zero value is empty.
type Seed struct{ state.State }

// AddFile adds what a YAML or JSON file holds. An error names the file, the line and the cause.
func (s *Seed) AddFile(path string) error {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return fmt.Errorf("cannot read the seed: %w", err)
	}
	return s.addDocuments(path, []byte(text))
}

// AddText is like AddFile for the contents of a file. Errors use name as the file's name.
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
	return s.Add(r.state)
}

// AddFlag adds a topic written as NAME[:PARTITIONS[:REPLICAS]].
func (s *Seed) AddFlag(text string) error {
	t, err := parseTopicShorthand("--topic", text)
	if err != nil {
		return err
	}
	return s.Add(state.State{Topics: []state.Topic{t}})
}

// AddVariable adds an entry of KAFKA_CREATE_TOPICS: NAME:PARTITIONS:REPLICAS[:POLICY].
func (s *Seed) AddVariable(entry string) error {
	const counted = 3
	parts := strings.SplitN(entry, ":", counted+1)
	t, err := parseTopicShorthand("$KAFKA_CREATE_TOPICS", strings.Join(parts[:min(len(parts), counted)], ":"))
	if err != nil {
		return err
	}
	if len(parts) > counted {
		t.Configs = map[string]string{"cleanup.policy": parts[counted]}
	}
	return s.Add(state.State{Topics: []state.Topic{t}})
}

// AddTopic adds a topic. A count of 0 means the brokers' default. Errors name the origin.
func (s *Seed) AddTopic(from, name string, partitions, replicas int, configs map[string]string) error {
	return s.Add(state.State{Topics: []state.Topic{{
		Origin: state.Origin(from), Name: name, Partitions: partitions, Replicas: replicas, Configs: maps.Clone(configs),
	}}})
}

func parseTopicShorthand(from state.Origin, text string) (state.Topic, error) {
	var counts [2]int
	parts := strings.SplitN(text, ":", 1+len(counts))
	for i, part := range parts[1:] {
		var err error
		counts[i], err = strconv.Atoi(strings.TrimSpace(part))
		if err != nil || counts[i] < 1 {
			return state.Topic{}, from.Errorf("%.300q is not NAME[:PARTITIONS[:REPLICAS]] with counts from 1, such as orders:6:3", text)
		}
	}
	return state.Topic{Origin: from, Name: strings.TrimSpace(parts[0]), Partitions: counts[0], Replicas: counts[1]}, nil
}
