package query

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/kserve-broker/kserve/base/ids"
)

// batchSize is how many partitions or topics one query names. The question and its answer then stay well
// below [quorum.MaxQueryBytes].
const batchSize = 2000

// InParallel calls ask for each of some nodes at once, and returns what comes without an error.
func InParallel[Q, A any](questions map[ids.Node]Q, ask func(ids.Node, Q) (A, error)) map[ids.Node]A {
	var (
		mu      sync.Mutex
		asking  sync.WaitGroup
		answers = map[ids.Node]A{}
	)
	for id, question := range questions {
		asking.Go(func() {
			if answer, err := ask(id, question); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[id] = answer
			}
		})
	}
	asking.Wait()
	return answers
}

// AboutEach makes a query that names many things, and has one answer for each, in order.
func AboutEach[K, A any](name string, answer func(*Node, K) A) Query[[]K, []A] {
	return Query[[]K, []A]{Name: name, Answer: func(_ context.Context, n *Node, keys []K) ([]A, error) {
		answers := make([]A, len(keys))
		for i, key := range keys {
			answers[i] = answer(n, key)
		}
		return answers, nil
	}}
}

// Gather puts a query made by [AboutEach] to some nodes at once, each with its own list of any length. A node
// that does not answer for all of its list in time is left out.
func Gather[K comparable, A any](ctx context.Context, p Process, q Query[[]K, []A], keys map[ids.Node][]K) map[ids.Node]map[K]A {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	return InParallel(keys, func(id ids.Node, keys []K) (map[K]A, error) {
		all := make(map[K]A, len(keys))
		for batch := range slices.Chunk(keys, batchSize) {
			answers, err := q.Ask(ctx, p, id, batch)
			if err != nil {
				return nil, err
			} else if len(answers) != len(batch) {
				return nil, fmt.Errorf("node %d gave %d answers to %d questions", id, len(answers), len(batch))
			}
			for i, key := range batch {
				all[key] = answers[i]
			}
		}
		return all, nil
	})
}
