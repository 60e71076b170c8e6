package group

import (
	"context"
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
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

// Describe describes classic groups. Any other group gets GROUP_ID_NOT_FOUND.
func (c *Coordinator) Describe(ctx context.Context, ids []string) []Outcome[Description] {
	return runEach(ctx, c, ids, func(s *shard, _ *coordinator.Event, i int) (Description, error) {
		g, err := groupAs[*classicGroup](s.find(ids[i]), ids[i], "classic")
		if err != nil {
			return Description{}, err
		}
		return g.describe(), nil
	})
}

func (g *classicGroup) describe() Description {
	d := Description{Listing: g.summary().Listing}
	for _, m := range sortedValues(g.members) {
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

func (g *classicGroup) snapshot(image *metadata.Image) *Snapshot {
	snapshot := &Snapshot{Assignor: g.protocol}
	for _, m := range g.describe().Members {
		member := MemberSnapshot{ID: m.ID, InstanceID: m.InstanceID, Client: m.Client}
		if g.protocolType == consumerProtocolType {
			member.Assignment, _ = decodeClassicAssignment(image, m.Assignment)
		}
		snapshot.Members = append(snapshot.Members, member)
	}
	return snapshot
}

func (g *classicGroup) wantedTopics(*metadata.Image) []string {
	return slices.Collect(maps.Keys(g.subscriptions()))
}
