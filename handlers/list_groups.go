package handlers

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// listGroups serves ListGroups 0-5. Each broker lists the groups that it coordinates.
//
//	4: states, and a filter for them
//	5: types, and a filter for them
func (b *Broker) listGroups(ctx context.Context, c *protocol.Call, req *kmsg.ListGroupsRequest) protocol.Reply {
	c.Release()
	groups, err := b.Groups.List(ctx)
	resp := kmsg.NewPtrListGroupsResponse()
	resp.ErrorCode = errcode.Of(err)
	for i, state := range req.StatesFilter {
		req.StatesFilter[i] = strings.TrimSpace(state) // Kafka ignores white space around states, but not around types.
	}
	hasState, hasType := nameFilter(req.StatesFilter), nameFilter(req.TypesFilter)
	rights := b.rightsOf(c)
	seesAll := rights.SeesCluster(kmsg.ACLOperationDescribe)
	for _, g := range groups {
		if hasState(g.State) && hasType(g.Type) && (seesAll || rights.Sees(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, g.ID)) {
			resp.Groups = append(resp.Groups, kmsg.ListGroupsResponseGroup{
				Group: g.ID, ProtocolType: g.ProtocolType, GroupState: g.State, GroupType: g.Type,
			})
		}
	}
	return protocol.Reply{Body: resp}
}

// nameFilter accepts the given names in any case, or every name if there are none.
func nameFilter(names []string) func(string) bool {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[strings.ToLower(name)] = true
	}
	return func(name string) bool { return len(wanted) == 0 || wanted[strings.ToLower(name)] }
}
