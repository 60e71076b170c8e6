// Package membership keeps one broker in the cluster, as Kafka's BrokerLifecycleManager does. It registers the
// broker, sends its heartbeats and asks for a controlled shutdown. It hands each new metadata image to the replicas
// first and to the request handlers afterwards, so a handler never sees an image that the replicas have not applied.
//
// A run is the life of one broker process. Its incarnation is a random id chosen at the start, by which the broker
// recognizes its own registration and other brokers tell it from a copy.
//
// One goroutine talks to the controller and another follows the metadata, so that a slow disk delays no heartbeat.
//
// The package is internal to the broker and may change in any release.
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

// Options configure a [Member].
type Options struct {
	Config *config.Node
	// Registration is what this run registers with. It must have a new incarnation.
	Registration controller.Registration
	Store        *metadata.Store
	Controller   *controller.Client
	Logger       *slog.Logger
	// Disk returns the condition of the broker's disk.
	Disk func() vfs.Condition
	// SendToVoters sends a request to the controller without waiting for the disk or for a response.
	SendToVoters func(request []byte)
}

// Member maintains one broker's registration and its view of the metadata.
type Member struct {
	Options
	replicas Replicas
	view     atomic.Pointer[view]
	// epoch is NoBrokerEpoch until this run's registration has been seen in the log.
	epoch      atomic.Int64
	registered chan struct{}
	// wake triggers an immediate heartbeat.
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

// CheckActive returns nil if this run of the broker is active in the image, and otherwise an error that says why not.
func (m *Member) CheckActive(image *metadata.Image) error {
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

// followMetadata applies each new image, starting with the first that holds this run's registration. An older image
// may still name this broker as a leader, or may lack a topic that the broker stores.
func (m *Member) followMetadata(ctx context.Context) {
	for {
		select {
		case <-m.Store.Changed():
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
			m.Logger.Error(m.CheckActive(image).Error())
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
