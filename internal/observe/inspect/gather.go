package inspect

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/kserve-broker/kserve/base/ids"
)

// batchSize is how many partitions or topics one query names. With their answers they stay well
// below [quorum.MaxQueryBytes].
const batchSize = 2000

// inParallel calls ask for each of some nodes at once, and returns what comes without an error.
func inParallel[Q, A any](questions map[ids.Node]Q, ask func(ids.Node, Q) (A, error)) map[ids.Node]A {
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

// aboutEach makes a query that names many things, and has one answer for each, in order.
func aboutEach[K, A any](name string, answer func(*Node, K) A) query[[]K, []A] {
	return query[[]K, []A]{name: name, answer: func(_ context.Context, n *Node, keys []K) ([]A, error) {
		answers := make([]A, len(keys))
		for i, key := range keys {
			answers[i] = answer(n, key)
		}
		return answers, nil
	}}
}

// gather is a survey with a query of [aboutEach], for lists of any length.
func gather[K comparable, A any](ctx context.Context, c *Cluster, q query[[]K, []A], keys map[ids.Node][]K) map[ids.Node]map[K]A {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return inParallel(keys, func(id ids.Node, keys []K) (map[K]A, error) {
		all := make(map[K]A, len(keys))
		for batch := range slices.Chunk(keys, batchSize) {
			answers, err := q.ask(ctx, c, id, batch)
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
