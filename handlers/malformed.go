package handlers

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
)

// mentions counts how often a request names each key.
func mentions[T any, K comparable](items []T, key func(T) K) map[K]int {
	counts := make(map[K]int, len(items))
	for _, item := range items {
		counts[key(item)]++
	}
	return counts
}

// checkNamedOnce refuses what an admin request names repeatedly. Like all that is wrong with a
// request's form, Kafka reports this before it looks at the caller's rights.
func checkNamedOnce(mentions int) error {
	if mentions > 1 {
		return errcode.New(kerr.InvalidRequest, "The request names this resource more than once.")
	}
	return nil
}
