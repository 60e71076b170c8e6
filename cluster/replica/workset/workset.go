// Package workset hands work to a background goroutine without ever blocking the sender.
package workset

import (
	"context"
	"sync"
)

// Set holds the items that one goroutine has yet to work on. Adding an item twice is the same as adding it once, so a set
// of partitions cannot outgrow their number.
type Set[T comparable] struct {
	// Added receives a value after items have been added.
	Added chan struct{}

	mu    sync.Mutex
	items map[T]struct{}
}

// New returns an empty set.
func New[T comparable]() *Set[T] { return &Set[T]{Added: make(chan struct{}, 1)} }

// Add adds an item and wakes the goroutine.
func (s *Set[T]) Add(item T) {
	s.mu.Lock()
	if s.items == nil {
		s.items = map[T]struct{}{}
	}
	s.items[item] = struct{}{}
	s.mu.Unlock()
	Signal(s.Added)
}

// Take returns the items and empties the set.
func (s *Set[T]) Take() map[T]struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	items := s.items
	s.items = nil
	return items
}

// Await blocks until something may have been added. It reports false if the context has ended.
func (s *Set[T]) Await(ctx context.Context) bool {
	select {
	case <-s.Added:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Signal wakes the receiver of a channel that has a buffer of one, now or when it next receives.
func Signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
