package cli

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A firstJoin limits how long a consumer tries to get into a group whose coordinator fails it. A rebalance that
// merely takes long is waited for, and so is a coordinator that fails once the consumer has been a member.
type firstJoin struct {
	deadline time.Time
	joined   atomic.Bool
	failure  error // of the last attempt
}

// options has the client report a failure within the timeout, where it would go on trying for a whole session.
func (j *firstJoin) options(timeout time.Duration) []kgo.Opt {
	assigned := func(context.Context, *kgo.Client, map[string][]int32) { j.joined.Store(true) }
	return []kgo.Opt{kgo.RetryTimeout(timeout), kgo.OnPartitionsAssigned(assigned)}
}

// holdsBack reports whether an error is a failure of the first join. If so, it keeps the error for when the join is overdue.
func (j *firstJoin) holdsBack(err error) bool {
	session, ok := errors.AsType[*kgo.ErrGroupSession](err)
	if !ok || j.joined.Load() {
		return false
	}
	j.failure = session.Err
	return true
}

func (j *firstJoin) overdue() bool {
	return j.failure != nil && !j.joined.Load() && time.Now().After(j.deadline)
}
