package replica

import (
	"context"
	"sync"
)

// workSet hands things to the one goroutine that sees to them. Adding never blocks, and adding
// twice is as adding once, so a set is bounded by the number of partitions.
type workSet[T comparable] struct {
	mu    *sync.Mutex
	items map[T]struct{}
	added chan struct{}
}

func newWorkSet[T comparable]() workSet[T] {
	return workSet[T]{mu: new(sync.Mutex), added: make(chan struct{}, 1)}
}

func (s *workSet[T]) add(item T) {
	s.mu.Lock()
	if s.items == nil {
		s.items = map[T]struct{}{}
	}
	s.items[item] = struct{}{}
	s.mu.Unlock()
	signal(s.added)
}

// take empties the set.
func (s *workSet[T]) take() map[T]struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	items := s.items
	s.items = nil
	return items
}

// await blocks until something may have been added. It reports false if the context ended.
func (s *workSet[T]) await(ctx context.Context) bool {
	select {
	case <-s.added:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// signal wakes the receiver of a channel with a buffer of one, now or when it next looks.
func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
