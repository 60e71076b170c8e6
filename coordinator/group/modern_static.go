package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
)

// memberOrStatic returns the member that a request comes from. If the request has an instance id, that must be the
// member's. static has the group's static members by instance id.
func (g *modernGroup[M, T]) memberOrStatic(id, instanceID string, static map[string]M) (none M, _ error) {
	if instanceID == "" {
		return g.member(id)
	}
	m, found := static[instanceID]
	switch {
	case !found:
		return none, errcode.New(kerr.UnknownMemberID, "No member of group %s has the instance id %s: join again.", g.id, instanceID)
	case m.core().id != id:
		return none, errcode.New(kerr.FencedInstanceID, "Member %s has taken over the instance id %s.", m.core().id, instanceID)
	}
	return m, nil
}

func unreleasedInstance(holder, instanceID string) error {
	return errcode.New(kerr.UnreleasedInstanceID,
		"Member %s still has the instance id %s: stop it, or wait for its session to end.", holder, instanceID)
}
