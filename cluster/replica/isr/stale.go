package isr

import (
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Compaction ends by removing tombstones and transaction markers, which is called a purge. A follower that had not copied
// them by then is stale: it would keep a deleted key, or give a transaction the wrong outcome. So the leader tells its
// [log.Purge] to the followers that are short of it, and a stale follower discards its log and copies again. The leader
// purges nothing that such a copy still needs, or the copy would never end.

// purgePatience is how long a follower that makes no progress holds back the leader's purge.
const purgePatience = 10 * time.Minute

// PurgeLimit returns the offset from which the leader keeps its tombstones and markers: the least log end among the
// followers that are catching up. The followers in the ISR already have all that may be compacted.
func (l *Leader) PurgeLimit(image *metadata.Image, now time.Time) record.Offset {
	limit := log.NoPurgeLimit
	for _, f := range l.Followers {
		copying := now.Sub(f.progressed) < purgePatience || now.Sub(l.began) < purgePatience
		if !f.InSync && copying && image.Broker(f.ID).IsActive() {
			limit = min(limit, max(f.End, 0))
		}
	}
	return limit
}

// PurgeToTell returns what followers are told of the purge in the leader's log. A replica that was elected in the middle of
// a copy carries its former leader's purge, but has removed nothing from what it has written since.
func (l *Leader) PurgeToTell(own log.Purge) log.Purge {
	own.Below = min(own.Below, max(l.epochStart, l.HighWatermark))
	return own
}

// MustCopyAgain is the leader's guess, in format 1, of whether a fetch comes from a stale follower. A follower of format 1
// ignores the purge, so the leader has to send it back to the start of the partition.
func (f *Follower) MustCopyAgain(at Position, start record.Offset, purge log.Purge, state *metadata.Partition) bool {
	f.copiesFromStart = f.copiesFromStart || at.Offset == start || at.LastEpoch == record.NoEpoch
	return at.Offset < purge.Below && !f.copiesFromStart && !state.Trusted(f.ID)
}

// CountedOn reports whether the controller may elect a replica, or judge a recovery by its log. Such a replica must not
// discard its log, even a stale one, until the controller has committed that it no longer counts on it.
func CountedOn(state *metadata.Partition, id ids.Node) bool {
	return state.Trusted(id) || slices.Contains(state.LastKnown, id)
}
