package handlers

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
)

// topicRef is a topic as a request names it: by name or by id.
type topicRef struct {
	name string
	id   [16]byte
}

// joinTopics moves the partitions of a topic that a request lists again to its first entry, in
// place. Kafka answers for each topic once, and clients look its answer up by name.
func joinTopics[T, P any](topics []T, parts func(*T) (topicRef, *[]P)) []T {
	return joinBy(topics, parts)
}

// joinBy moves the list of each entry whose key has come before to the first entry of that key, in place.
func joinBy[T, P any, K comparable](entries []T, parts func(*T) (K, *[]P)) []T {
	if len(entries) < 2 {
		return entries
	}
	joined, first := entries[:0], map[K]int{}
	for i := range entries {
		key, list := parts(&entries[i])
		if at, again := first[key]; again {
			_, all := parts(&joined[at])
			*all = append(*all, *list...)
		} else {
			first[key], joined = len(joined), append(joined, entries[i])
		}
	}
	return joined
}

// distinct keeps the first of equal elements, in place.
func distinct[T comparable](list []T) []T {
	return distinctBy(list, func(v T) T { return v })
}

// distinctBy keeps the first of the elements that have equal keys, in place.
func distinctBy[T any, K comparable](list []T, key func(T) K) []T {
	seen := make(map[K]bool, len(list))
	return slices.DeleteFunc(list, func(v T) bool {
		repeated := seen[key(v)]
		seen[key(v)] = true
		return repeated
	})
}

// countByKey counts the items that have each key.
func countByKey[T any, K comparable](items []T, key func(T) K) map[K]int {
	counts := make(map[K]int, len(items))
	for _, item := range items {
		counts[key(item)]++
	}
	return counts
}

// checkNamedOnce refuses a resource that an admin request names more than once. As with every fault in a
// request's form, Kafka reports this before it looks at the caller's rights.
func checkNamedOnce(mentions int) error {
	if mentions > 1 {
		return errcode.New(kerr.InvalidRequest, "The request names this resource more than once.")
	}
	return nil
}
