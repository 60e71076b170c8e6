package group

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// Description is a classic group as DescribeGroups shows it. The protocol and the members' metadata
// are given only while the group is stable.
type Description struct {
	Listing
	Protocol string
	Members  []DescribedMember
}

// DescribedMember is a member of a classic group.
type DescribedMember struct {
	JoinedMember
	Client     Client
	Assignment []byte
}

// List returns the groups that this broker coordinates. It fails rather than leave any out.
func (c *Coordinator) List(ctx context.Context) (all []Listing, _ error) {
	outcomes := coordinator.RunOnAll(ctx, c.Runtime, func(s *shard, _ *coordinator.Event) (some []Listing, _ error) {
		ids := s.ids()
		slices.Sort(ids)
		for _, id := range ids {
			some = append(some, s.find(id).listing())
		}
		return some, nil
	})
	for _, o := range outcomes {
		if errors.Is(o.Err, kerr.NotCoordinator) { // it has just moved, perhaps to a broker that has answered already
			return nil, kerr.CoordinatorLoadInProgress
		}
		if o.Err != nil {
			return nil, o.Err
		}
		all = append(all, o.Value...)
	}
	return all, nil
}

// Describe describes classic groups. Any other gets GROUP_ID_NOT_FOUND.
func (c *Coordinator) Describe(ctx context.Context, ids []string) []Outcome[Description] {
	return runEach(ctx, c, ids, func(s *shard, _ *coordinator.Event, i int) (Description, error) {
		switch g := s.find(ids[i]).(type) {
		case nil:
			return Description{}, errcode.New(kerr.GroupIDNotFound, "Group %s not found.", ids[i])
		case *classicGroup:
			return g.describe(), nil
		default:
			return Description{}, errcode.New(kerr.GroupIDNotFound, "Group %s is not a classic group.", ids[i])
		}
	})
}

func (g *classicGroup) describe() Description {
	d := Description{Listing: g.listing()}
	for _, m := range g.sortedMembers() {
		described := DescribedMember{JoinedMember: JoinedMember{ID: m.id, InstanceID: m.instanceID}, Client: m.client}
		if g.state == classicStable {
			d.Protocol = g.protocol
			described.Metadata, _ = m.metadata(g.protocol)
		}
		if !g.interrupted {
			described.Assignment = m.assignment
		}
		d.Members = append(d.Members, described)
	}
	return d
}
