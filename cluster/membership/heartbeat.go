package membership

import (
	"context"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// sendHeartbeats registers the broker and then renews its session. It also sends a heartbeat after each new image,
// which tells the controller that the broker has applied a change.
func (m *Member) sendHeartbeats(ctx context.Context) {
	if !m.register(ctx) {
		return
	}
	// Send at least three heartbeats per session, so that a short session timeout does not fence a healthy broker.
	interval := min(m.Config.HeartbeatInterval, m.Config.SessionTimeout/3)
	timer := time.NewTimer(interval)
	defer timer.Stop()
	for {
		select {
		case <-m.wake:
		case <-m.replicas.ReportsChanged():
		case <-timer.C:
		case <-ctx.Done():
			return
		}
		timer.Reset(interval)
		attempt, cancel := context.WithTimeout(ctx, m.Config.SessionTimeout)
		if err := m.Controller.Heartbeat(attempt, m.heartbeat()); err != nil && ctx.Err() == nil {
			m.Logger.Warn("a heartbeat failed; leaders and ISRs cannot change until the quorum is back", "error", err)
		}
		cancel()
	}
}

func (m *Member) register(ctx context.Context) bool {
	retry := backoff.New(100*time.Millisecond, 5*time.Second)
	for {
		attempt, cancel := context.WithTimeout(ctx, m.Config.SessionTimeout)
		err := m.Controller.Register(attempt, m.Registration)
		cancel()
		if err == nil {
			break
		}
		m.Logger.Debug("the registration failed", "error", err)
		if !retry.Sleep(ctx) {
			return false
		}
	}
	select {
	case <-m.registered:
		return true
	case <-ctx.Done():
		return false
	}
}

func (m *Member) heartbeat() controller.Heartbeat {
	h := m.bareHeartbeat(m.Disk())
	if h.Disk != vfs.Stalled { // The stalled operation may hold a partition's lock.
		h.Logs = m.replicas.LogReports()
	}
	return h
}

// bareHeartbeat returns a heartbeat that reports no logs.
func (m *Member) bareHeartbeat(disk vfs.Condition) controller.Heartbeat {
	h := controller.Heartbeat{Sender: controller.Sender{ID: m.Config.ID, Epoch: m.Epoch()}, Applied: m.Image().Index, Disk: disk}
	h.InternalTopics = controller.InternalTopicSettingsOf(m.Config)
	if endpoints := m.endpoints.Load(); endpoints != nil {
		h.Endpoints = *endpoints
	}
	return h
}

func (m *Member) heartbeatNow() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// Advertise has the controller record other endpoints for this broker. It does not wait for that.
func (m *Member) Advertise(endpoints []metadata.Endpoint) {
	m.endpoints.Store(&endpoints)
	m.heartbeatNow()
}

// Leave performs a controlled shutdown: the controller moves this broker's leaderships away and removes it from every
// ISR. It returns once this broker and the others have applied that change.
func (m *Member) Leave(ctx context.Context) error {
	if m.Epoch() == metadata.NoBrokerEpoch || m.self(m.Store.Image()) == nil {
		return nil
	}
	h := m.heartbeat()
	h.Leaving = true
	if err := m.Controller.Heartbeat(ctx, h); err != nil {
		return err
	}
	return m.Await(ctx, func(image *metadata.Image) bool { return !m.self(image).Live() })
}
