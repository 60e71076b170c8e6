// Package seed reads what a cluster is to start with, and puts it there.
//
// The format of seed files is offered to users. The Go API is part of the broker's insides and may
// change in any release.
package seed

// Seed is topics, records, settings, users and ACLs. Its zero value is empty.
type Seed struct{}

// AddFile adds what a YAML or JSON file holds. An error names the file, the line and the cause.
func (s *Seed) AddFile(path string) error { return nil }

// AddText is AddFile for the contents of a file, which errors call name.
func (s *Seed) AddText(name string, text []byte) error { return nil }

// AddFlag adds a topic written as NAME[:PARTITIONS[:REPLICAS]].
func (s *Seed) AddFlag(text string) error { return nil }

// AddTopic adds a topic. A count of 0 means the brokers' default. Errors name the origin.
func (s *Seed) AddTopic(origin, name string, partitions, replicas int, configs map[string]string) error {
	return nil
}
