package sim

import (
	"fmt"
	"sync"

	"github.com/kserve-broker/kserve/base/ids"
)

// pipelineModel is what the pipeline's clients have done and seen.
type pipelineModel struct {
	mu       sync.Mutex
	attempts []attempt
	// copies holds, for each output and input partition, the input offsets read there so far.
	copies [outputPartitions][]map[int64]bool
	// owners holds who was given a partition in a generation, or in a member epoch.
	owners  map[ownership]string
	failure error
}

type ownership struct {
	generation, partition int32
}

// attempt is one transaction.
type attempt struct {
	wrote, read int
	commit      commitState
}

type commitState int

const (
	unasked commitState = iota // so it must end aborted
	asked                      // with no answer, so it may end either way
	confirmed
)

func newPipelineModel(inputPartitions int32) *pipelineModel {
	b := &pipelineModel{owners: map[ownership]string{}}
	for out := range b.copies {
		for range inputPartitions {
			b.copies[out] = append(b.copies[out], map[int64]bool{})
		}
	}
	return b
}

func (b *pipelineModel) fail(format string, args ...any) {
	if b.failure == nil {
		b.failure = fmt.Errorf(format, args...)
	}
}

func (b *pipelineModel) check() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failure
}

func (b *pipelineModel) assigned(member string, generation int32, partitions []int32) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range partitions {
		if other, taken := b.owners[ownership{generation, p}]; taken && other != member {
			b.fail("in generation %d, partition %d was given to both %s and %s", generation, p, other, member)
		}
		b.owners[ownership{generation, p}] = member
	}
}

func (b *pipelineModel) begin(records int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.attempts = append(b.attempts, attempt{wrote: records})
	return len(b.attempts) - 1
}

func (b *pipelineModel) decide(attempt int, state commitState) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.attempts[attempt].commit = state
}

func (b *pipelineModel) read(out int32, c copied) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := &b.attempts[c.attempt]
	a.read++
	if a.commit == unasked {
		b.fail("a record of attempt %d was read, which nobody has asked to commit", c.attempt)
	}
	seen := b.copies[out][c.partition]
	if seen[c.n] {
		b.fail("attempt %d copied offset %d of partition %d again: a committed offset was lost", c.attempt, c.n, c.partition)
	}
	seen[c.n] = true
}

func (b *pipelineModel) reread(c copied) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.attempts[c.attempt].commit == unasked {
		b.fail("reading again, a record of attempt %d came, which nobody has asked to commit", c.attempt)
	}
}

func (b *pipelineModel) readBack(group string, broker ids.Node, committed, got int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if got != committed {
		b.fail("%s committed offset %d, and reads back %d from broker %d", group, committed, got, broker)
	}
}

// copiedBelow returns an offset of an input partition below which all has been copied for good.
func (b *pipelineModel) copiedBelow(partition int32) (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.copies[0][partition][int64(n)] {
		n++
	}
	return n
}

// balanced returns nil if each input record has been read once in every output partition, and each
// transaction wholly or not at all.
func (b *pipelineModel) balanced(issued []int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, a := range b.attempts {
		if a.read != a.wrote && (a.read > 0 || a.commit == confirmed) {
			return fmt.Errorf("attempt %d wrote %d records, of which %d were read", i, a.wrote, a.read)
		}
	}
	for out, inputs := range b.copies {
		for in, seen := range inputs {
			if len(seen) != issued[in] {
				return fmt.Errorf("%s-%d has %d of the %d records of input partition %d", outputTopic, out, len(seen), issued[in], in)
			}
		}
	}
	return nil
}
