// Package group is part of the broker's insides and may change in any release.
package group

import "github.com/kserve-broker/kserve/coordinator"

// Coordinator is this broker's share of the work.
type Coordinator struct {
	*coordinator.Runtime[*shard]
}

// New returns a coordinator that leads nothing yet.
func New(opts Options) *Coordinator {
	return &Coordinator{coordinator.New(opts.Options, func() *shard { return new(shard) })}
}

// Options are what a coordinator is made from.
type Options struct {
	coordinator.Options
}

type shard struct{ coordinator.Machine }
