package cli

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/internal/admin"
)

// maxShareRecords is how many records a share consumer acquires at a time, as in the Java client.
const maxShareRecords = 500

// checkShareGroup refuses the flags that choose a position or an isolation level, both of which belong to a share group.
func (c *Consume) checkShareGroup() error {
	switch {
	case c.ShareGroup == "":
		return nil
	case c.Group != "" || c.Partition != nil || c.ExitAtEnd:
		return errors.New("--share-group gets whichever records the group has left: drop --group, --partition and --exit-at-end")
	case c.FromBeginning || c.Offset != nil:
		return errors.New("a share group has a position of its own: drop --from-beginning and --offset, and use kserve groups reset")
	case c.ReadCommitted:
		return errors.New("a share group has an isolation level of its own: drop --read-committed, and set its share.isolation.level")
	}
	return nil
}

// checkGroupType refuses a --share-group that names a group of another type, which the client would try to join for ever.
func (c *Consume) checkGroupType(ctx context.Context, s *Session) error {
	if c.ShareGroup == "" {
		return nil
	}
	ctx, cancel := s.step(ctx)
	defer cancel()
	if g, err := s.Group(ctx, c.ShareGroup); err == nil && g.Type != admin.ShareGroup {
		return fmt.Errorf("%q is a %s group: give --share-group another name", c.ShareGroup, g.Type)
	}
	return nil
}

// shareOptions is Options for a share consumer. It acquires no more records at a time than it may print, because each record
// that it gives back has used up a delivery.
func (c *Consume) shareOptions() []kgo.Opt {
	most := maxShareRecords
	if c.MaxMessages != nil {
		most = min(most, *c.MaxMessages)
	}
	return []kgo.Opt{
		kgo.ShareGroup(c.ShareGroup), kgo.ConsumeTopics(c.Topic), kgo.FetchMaxWait(2 * idleCheck),
		kgo.ShareMaxRecords(int32(most)), kgo.ShareMaxRecordsStrict(),
	}
}

// acknowledgements notes whether a share consumer's acknowledgements have failed.
type acknowledgements struct{ failure atomic.Pointer[error] }

func (a *acknowledgements) option() kgo.Opt {
	return kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
		if err := results.Error(); err != nil {
			a.failure.Store(&err)
		}
	})
}

// accept acknowledges the records even after an interrupt, since they have been printed.
func (r *reader) accept(ctx context.Context, records []*kgo.Record) error {
	ctx, cancel := r.s.step(context.WithoutCancel(ctx))
	defer cancel()
	r.client.MarkAcks(kgo.AckAccept, records...)
	err := r.client.FlushAcks(ctx)
	if failure := r.acks.failure.Swap(nil); failure != nil {
		err = *failure
	}
	if err != nil && !r.done() {
		r.s.Note("The last records are not acknowledged and may be read again: " + err.Error())
		return nil
	}
	return Refused("acknowledge the printed records for share group", r.ShareGroup, err, "")
}
