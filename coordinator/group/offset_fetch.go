package group

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

// NoPosition returns the position of a partition that has no offset. An offset of 0 would bypass the client's reset policy.
func NoPosition() Position { return Position{Offset: -1, LeaderEpoch: -1} }

// FetchRequest reads a group's offsets.
type FetchRequest struct {
	Group string
	// MemberID is nil, and MemberEpoch -1, unless a member of the consumer protocol asks.
	MemberID    *string
	MemberEpoch int32
	// All asks for every offset instead of Targets. ByID says that Targets name their topics by id.
	All, ByID bool
	Targets   []Target
	// RequireStable refuses a partition for which a transaction has an undecided offset.
	RequireStable bool
}

// Fetch answers each request with one offset for each target, in order, or with all in order of name.
func (c *Coordinator) Fetch(ctx context.Context, reqs []FetchRequest) []Outcome[[]Offset] {
	ids := make([]string, len(reqs))
	for i, req := range reqs {
		ids[i] = req.Group
	}
	return runEach(ctx, c, ids, func(s *shard, e *coordinator.Event, i int) ([]Offset, error) { return s.fetch(e.Image, reqs[i]) })
}

func (s *shard) fetch(image *metadata.Image, req FetchRequest) ([]Offset, error) {
	if g := s.groups[req.Group]; g != nil {
		if err := g.validateFetch(req.MemberID, req.MemberEpoch); err != nil {
			return nil, err
		}
	}
	held, targets := s.offsets.of(req.Group), req.Targets
	if req.All {
		for _, p := range slices.SortedFunc(maps.Keys(held.committed), Partition.compare) {
			if id := held.committed[p].topicID; (topicRef{p.Topic, id}).existsIn(image) {
				targets = append(targets, Target{p, id})
			}
		}
	}
	offsets := make([]Offset, len(targets))
	for i, target := range targets {
		o := Offset{Target: target, Position: NoPosition()}
		switch err := o.resolve(image, req.ByID); {
		case errors.Is(err, kerr.UnknownTopicID):
			o.Err = err
		case err != nil: // A partition that does not exist has no offset, which is not an error.
		case req.RequireStable && held.pending[o.Partition] != nil:
			o.Err = kerr.UnstableOffsetCommit
		case held.committed[o.Partition].topicID == o.TopicID: // Otherwise the offset belongs to an earlier topic of the name.
			o.Position = held.committed[o.Partition].Position
		}
		offsets[i] = o
	}
	return offsets, nil
}
