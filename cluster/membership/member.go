// Package membership keeps one broker in the cluster: it registers, sends heartbeats, hands each
// new metadata image to the replicas and then to the request handlers, and asks to leave.
//
// One goroutine talks to the controller and another follows the metadata, so that a slow disk
// delays no heartbeat.
//
// It is part of the broker's insides and may change in any release.
package membership

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

// Replicas is the part of the broker that acts on metadata.
type Replicas interface {
	Apply(*metadata.Image, metadata.Changes)
	ResignAll()
	LogReports() []controller.LogReport
	ReportsChanged() <-chan struct{}
}

// Options are what a member is made from.
type Options struct {
	Config *config.Node
	// Registration is this run's, with a fresh incarnation.
	Registration controller.Registration
	Store        *metadata.Store
	Controller   *controller.Client
	Logger       *slog.Logger
	// Disk returns the condition of the broker's disk.
	Disk func() vfs.Condition
	// Tell takes a request to the controller without waiting for anything, the disk included.
	Tell func(request []byte)
}

// Member is a broker's place in the cluster.
type Member struct {
	Options
	replicas Replicas
	view     atomic.Pointer[view]
	// epoch is NoBrokerEpoch until this run's registration has been seen in the log.
	epoch      atomic.Int64
	registered chan struct{}
	// wake asks for a heartbeat now.
	wake        chan struct{}
	producerIDs producerIDs
	endpoints   atomic.Pointer[[]metadata.Endpoint] // nil while they are those of the registration

	stop context.CancelFunc
	done sync.WaitGroup
}

// view is an image that the replicas have acted on.
type view struct {
	*metadata.Image
	// superseded is closed when there is a newer one.
	superseded chan struct{}
}

// New returns a member that has yet to join.
func New(opts Options) *Member {
	m := &Member{
		Options: opts, registered: make(chan struct{}), wake: make(chan struct{}, 1),
		producerIDs: producerIDs{lock: make(chan struct{}, 1)},
	}
	m.view.Store(&view{metadata.Empty(), make(chan struct{})})
	m.epoch.Store(int64(metadata.NoBrokerEpoch))
	return m
}

// Start begins to join the cluster, on behalf of the given replicas.
func (m *Member) Start(replicas Replicas) {
	ctx, stop := context.WithCancel(context.Background())
	m.replicas, m.stop = replicas, stop
	m.done.Go(func() { m.followMetadata(ctx) })
	m.done.Go(func() { m.sendHeartbeats(ctx) })
}

// Close stops following the cluster, without telling it.
func (m *Member) Close() {
	m.stop()
	m.done.Wait()
}

// Image returns the newest image that this broker has acted on.
func (m *Member) Image() *metadata.Image { return m.view.Load().Image }

// Epoch returns this run's broker epoch, or NoBrokerEpoch if it has none yet.
func (m *Member) Epoch() metadata.BrokerEpoch { return metadata.BrokerEpoch(m.epoch.Load()) }

// Await blocks until this broker has acted on an image for which the condition holds.
func (m *Member) Await(ctx context.Context, condition func(*metadata.Image) bool) error {
	for {
		v := m.view.Load()
		if condition(v.Image) {
			return nil
		}
		select {
		case <-v.superseded:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Standing returns nil if the image has this run of the broker as active, and else why not.
func (m *Member) Standing(image *metadata.Image) error {
	switch b := m.self(image); {
	case image.Index == 0:
		return errors.New("the broker has not registered with the controller yet")
	case b == nil:
		return fmt.Errorf("broker %d has been unregistered or replaced: restart it to join again", m.Config.ID)
	case !b.IsActive():
		return fmt.Errorf("the controller has this broker as %v", b.State)
	}
	return nil
}

// self returns this run's registration, or nil.
func (m *Member) self(image *metadata.Image) *metadata.Broker {
	if b := image.Broker(m.Config.ID); b != nil && b.Incarnation == m.Registration.Broker.Incarnation {
		return b
	}
	return nil
}

// followMetadata applies each new image. It starts with the first that holds this run's registration: any
// older one may name this broker as a leader that it no longer is, or lack a topic that it stores.
func (m *Member) followMetadata(ctx context.Context) {
	for {
		select {
		case <-m.Store.Moved():
		case <-ctx.Done():
			return
		}
		if m.Epoch() == metadata.NoBrokerEpoch {
			b := m.self(m.Store.Image())
			if b == nil {
				continue
			}
			m.epoch.Store(int64(b.Epoch))
			close(m.registered)
		}
		image, changes := m.Store.Take()
		if m.self(image) == nil {
			m.Logger.Error(m.Standing(image).Error())
			m.replicas.ResignAll()
			m.publish(image)
			m.stop()
			return
		}
		m.replicas.Apply(image, changes)
		m.publish(image)
		m.heartbeatNow()
	}
}

func (m *Member) publish(image *metadata.Image) {
	close(m.view.Swap(&view{image, make(chan struct{})}).superseded)
}
