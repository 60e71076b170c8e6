package controller

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/backoff"
)

// joinWarningInterval is how long a controller asks for a vote in vain before each warning.
const joinWarningInterval = 30 * time.Second

// autoJoin asks for a vote until this node has one. It then returns, so a voter that an operator removes stays out
// until its next start.
func (c *Controller) autoJoin(ctx context.Context) {
	own := c.Config.QuorumAdvertised
	req := &kmsg.AddRaftVoterRequest{
		VoterID: int32(c.Config.ID), VoterDirectoryID: c.Directory().ID,
		Listeners: []kmsg.AddRaftVoterRequestListener{{Name: c.Config.QuorumListenerName(), Host: own.Host, Port: uint16(own.Port)}},
	}
	client, warned := NewClient(c.quorum), time.Now()
	for retry := backoff.New(10*time.Millisecond, time.Second); ; {
		answer, _, err := client.Forward(ctx, req)
		if err == nil {
			resp := answer.(*kmsg.AddRaftVoterResponse)
			if resp.ErrorCode == 0 || resp.ErrorCode == kerr.DuplicateVoter.Code {
				return
			}
			if resp.ErrorMessage != nil && time.Since(warned) >= joinWarningInterval {
				warned = time.Now()
				c.Logger.Warn("this controller is refused a vote, and will keep asking", "reason", *resp.ErrorMessage)
			}
		}
		if !retry.Sleep(ctx) {
			return
		}
	}
}
