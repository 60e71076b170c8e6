package membership

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// Forward sends an admin request to the controller. It waits until this broker has applied the resulting metadata, so
// that the client's next request sees the change.
func (m *Member) Forward(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	resp, index, err := m.Controller.Forward(ctx, req)
	if err := m.awaitOutcome(ctx, index, err); err != nil {
		return nil, err
	}
	return resp, nil
}

// ChangeToken is [Member.Forward] for a request about a delegation token. It returns the token as the request has left it.
func (m *Member) ChangeToken(ctx context.Context, req controller.TokenRequest) (*metadata.DelegationToken, error) {
	token, index, err := m.Controller.ChangeToken(ctx, req)
	if err := m.awaitOutcome(ctx, index, err); err != nil {
		return nil, err
	}
	return token, nil
}

// awaitOutcome explains the controller's error or, if there is none, waits until this broker has applied an index.
func (m *Member) awaitOutcome(ctx context.Context, index uint64, err error) error {
	if errors.Is(err, kerr.KafkaStorageError) {
		return errcode.New(kerr.KafkaStorageError,
			"The controller's disk has no room for more metadata: delete topics or records, or grow the file system.")
	}
	if err != nil {
		return err
	}
	// The change is committed, so the answer stands even if this broker is slow to apply it, or has
	// been unregistered and never will.
	_ = m.Await(ctx, func(image *metadata.Image) bool { return image.Index >= index || m.self(image) == nil })
	return nil
}

// producerIDs is the unused part of the block that the controller last gave this broker.
type producerIDs struct {
	// lock is a channel and not a mutex, because it is held while waiting for the controller.
	lock      chan struct{}
	next, end int64
}

// NextProducerID returns an id that no producer in the cluster has had.
func (m *Member) NextProducerID(ctx context.Context) (int64, error) {
	ids := &m.producerIDs
	select {
	case ids.lock <- struct{}{}:
		defer func() { <-ids.lock }()
	case <-ctx.Done():
		return -1, ctx.Err()
	}
	if ids.next == ids.end {
		if m.Disk() == vfs.Stalled { // The call would wait for the disk, and another broker can answer at once.
			return -1, errors.New("the broker's disk is stalled")
		}
		first, count, err := m.Controller.AllocateProducerIDs(ctx)
		if err != nil {
			return -1, err
		}
		ids.next, ids.end = first, first+count
	}
	ids.next++
	return ids.next - 1, nil
}
