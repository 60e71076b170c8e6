package group

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

const (
	// firstWithDescriptions is the first version of StreamsGroupHeartbeat that can ask for a description.
	firstWithDescriptions = 1
	// descriptionPatience is how long a member has to send the description before the group asks again.
	descriptionPatience = 30 * time.Second
)

// The types of a description's nodes.
const (
	sourceNode = 1 + iota
	processorNode
	sinkNode
)

// topologyDescription is the graph of processors behind a topology, for people to read (KIP-1331). It is in no record:
// a new coordinator asks for it again.
type topologyDescription struct {
	// encoded is the request that brought it, which is far smaller than its decoded form. It is nil while there is none.
	encoded []byte
	askedAt time.Time
}

// asksForDescription picks the member that is to send the description.
func (g *streamsGroup) asksForDescription(e *coordinator.Event, m *streamsMember) bool {
	d := &g.description
	wanted := g.shard.config.StreamsGroups.KeepDescriptions && d.encoded == nil
	if !wanted || m.topologyEpoch != g.topology.Epoch || e.Now.Sub(d.askedAt) < descriptionPatience {
		return false
	}
	d.askedAt = e.Now
	return true
}

// UpdateTopologyDescription keeps the description that a member gives of its group's topology.
func (c *Coordinator) UpdateTopologyDescription(ctx context.Context, req *kmsg.StreamsGroupTopologyDescriptionUpdateRequest) error {
	switch {
	case !c.Config.StreamsGroups.KeepDescriptions:
		return errcode.New(kerr.UnsupportedVersion,
			"This broker keeps no descriptions: set group.streams.topology.description.plugin.class to %s.", config.InMemoryDescriptions)
	case strings.TrimSpace(req.MemberID) == "" || strings.TrimSpace(req.Group) == "":
		return errcode.New(kerr.InvalidRequest, "The member id and the group id must not be empty.")
	}
	wellFormed, encoded := isWellFormed(&req.TopologyDescription), req.AppendTo(nil)
	_, err := run(ctx, c, req.Group, func(s *shard, _ *coordinator.Event) (none struct{}, _ error) {
		g, err := s.streamsGroup(req.Group)
		if err == nil {
			_, err = g.member(req.MemberID)
		}
		switch {
		case err != nil:
			return none, err
		case req.TopologyEpoch != g.topology.Epoch:
			return none, errcode.New(kerr.InvalidRequest, "The topology's epoch is %d, not %d.", g.topology.Epoch, req.TopologyEpoch)
		case !wellFormed:
			return none, errcode.New(kerr.InvalidRequest,
				"Every node must be a source, a processor or a sink, and a global store must have a source and a processor.")
		case !s.reserveReported(len(encoded) - len(g.description.encoded)):
			return none, errcode.New(kerr.StreamsTopologyDescriptionUpdateFailed,
				"The coordinator has no room for the description: delete streams groups that are not in use.")
		}
		g.description.encoded = encoded
		return none, nil
	})
	return err
}

func isWellFormed(d *kmsg.TopologyDescription) bool {
	unknown := func(n kmsg.TopologyDescriptionNode) bool { return n.NodeType < sourceNode || n.NodeType > sinkNode }
	for _, s := range d.Subtopologies {
		if slices.ContainsFunc(s.Nodes, unknown) {
			return false
		}
	}
	return !slices.ContainsFunc(d.GlobalStores, func(s kmsg.TopologyDescriptionGlobalStore) bool {
		return s.Source.NodeType != sourceNode || s.Processor.NodeType != processorNode
	})
}

// TopologyDescription returns the description that a member has sent, or nil.
func (d *StreamsDescription) TopologyDescription() *kmsg.TopologyDescription {
	var req kmsg.StreamsGroupTopologyDescriptionUpdateRequest
	if d.encodedDescription == nil || req.ReadFrom(d.encodedDescription) != nil {
		return nil
	}
	return &req.TopologyDescription
}
