package handlers_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestAFormerVoterIsRegisteredUntilItIsUnregistered(t *testing.T) {
	sim.Run(t, dynamicTrio, func(t *testing.T, c *sim.Cluster) {
		m, gone := c.Node(1), c.Node(103)
		unregister := func(id int32) int16 {
			return sim.Ask[*kmsg.UnregisterControllerResponse](m, &kmsg.UnregisterControllerRequest{ControllerID: id}).ErrorCode
		}
		gone.Kill()
		wantCode(t, "the active controller", unregister(quorumOf(m, 2).LeaderID), kerr.InvalidRequest)
		wantCode(t, "an unknown node", unregister(9), kerr.ControllerIDNotRegistered)
		wantCode(t, "a voter", unregister(103), nil)
		equal(t, "the voters", len(c.Voters()), 3)

		wantCode(t, "removing", removeVoter(m, gone.RemoveVoterRequest()), nil)
		time.Sleep(time.Minute)
		wantCode(t, "a former voter", unregister(103), nil)
		wantCode(t, "again", unregister(103), kerr.ControllerIDNotRegistered)
		equal(t, "the observers", memberIDs(quorumOf(m, 2).Observers), []int32{1})
	})
}
