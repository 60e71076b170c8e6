package cli

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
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
