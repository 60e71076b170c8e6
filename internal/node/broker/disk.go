package broker

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/vfs"
)

// minDiskTimeout keeps a short session timeout from making an ordinary sync count as a stall.
const minDiskTimeout = 2 * time.Second

// newDiskWatch gives the disk half a session, so that the controller hears of a stall before it misses the heartbeats.
func newDiskWatch(o Options) *vfs.Watch {
	return vfs.NewWatch(o.FS, o.Dir.Path(), max(o.Config.SessionTimeout/2, minDiskTimeout))
}

// watchDisk tells the log, the replicas and the controller of the disk's condition, until ctx ends.
func (n *Node) watchDisk(ctx context.Context) {
	told := vfs.Writable
	n.disk.Run(ctx, func(trouble *vfs.Trouble) {
		condition := n.disk.Condition()
		changed := condition != told
		told = condition
		switch {
		case !changed:
		case trouble == nil:
			n.opts.Logger.Info("the disk takes writes again")
		default:
			n.opts.Logger.Error(trouble.Error())
		}
		if n.member == nil {
			return
		}
		n.roles.SetStalled(condition == vfs.Stalled)
		if changed || condition == vfs.Stalled {
			n.member.ReportDisk()
		}
		if changed && n.isServing() && n.roles.Outdated() {
			n.server.Disconnect() // Requests that wait for the disk are sent again, to the new leaders.
		}
	})
}

// mayBeOutdated reports whether a request asks for leaders or coordinators while this broker's answer may be outdated.
// Its connection is closed after the answer, so that the client asks another broker next time. Closing it without
// an answer would make some clients conclude that they lack a login, and give up.
func (n *Node) mayBeOutdated(req kmsg.Request) bool {
	if !n.roles.Outdated() {
		return false
	}
	switch req := req.(type) {
	case *kmsg.MetadataRequest:
		brokersOnly := req.Version > 0 && req.Topics != nil && len(req.Topics) == 0
		return !brokersOnly
	case *kmsg.FindCoordinatorRequest:
		return true
	}
	return false
}
