package clients_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
)

// The settings that a story may ask for, by their Java names.
const (
	consumerProtocol = "group.protocol=consumer"
	readCommitted    = "isolation.level=read_committed"
)

// An app is one instance of an application, written with one client library. Its consumers start
// at the earliest offset, and otherwise keep the library's defaults, which commit unasked.
type app interface {
	// join starts a consumer, which notes each record in the app's transcript as "PARTITION VALUE".
	join(group, topic string, settings ...string)
	// leave closes that consumer.
	leave()
}

// A copier is an app whose library has transactions.
type copier interface {
	app
	// copyTwo reads two records from the only partition of a topic, as a member of the group. It
	// gives each a transaction, which writes the value to the first copyPartitions partitions of
	// another topic and commits the offset. It commits the first transaction and aborts the second.
	copyTwo(group, from, to string, settings ...string)
}

// copyPartitions is enough for a transaction to span all three brokers. The programs in testdata
// have the same number.
const copyPartitions = 3

// A library starts apps that last until the end of the test.
type library func(t *testing.T, brokers []string, out *transcript) app

// A transcript collects lines from any goroutine.
type transcript struct {
	mu    sync.Mutex
	lines []string
}

func (s *transcript) note(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, line)
}

func (s *transcript) noteRecord(partition int32, value []byte) {
	s.note(fmt.Sprintf("%d %s", partition, value))
}

func (s *transcript) len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.lines)
}

// take returns the lines since the last take.
func (s *transcript) take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := s.lines
	s.lines = nil
	return lines
}

// takeRecords is take in the order of partitions, of which there are at most ten.
func (s *transcript) takeRecords() []string {
	lines := s.take()
	slices.SortStableFunc(lines, func(a, b string) int { return int(a[0]) - int(b[0]) })
	return lines
}
