package replica

import (
	"sync/atomic"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// Volume is what has passed through a broker's logs since it started. Bytes are those of record
// batches as stored, so compressed if the producer compressed them.
type Volume struct {
	// BytesIn and RecordsIn were appended as the leader. Retries that were already in the log do
	// not count, and transaction markers count as bytes only.
	BytesIn, RecordsIn int64
	// BytesOut were sent to consumers.
	BytesOut int64
	// ReplicationBytesIn were copied from leaders, and ReplicationBytesOut sent to followers.
	ReplicationBytesIn, ReplicationBytesOut int64
}

// flow is one of the counts of a Volume.
type flow int

const (
	bytesIn flow = iota
	recordsIn
	bytesOut
	replicationBytesIn
	replicationBytesOut
	flows
)

// volumeCounter counts a Volume.
type volumeCounter [flows]atomic.Int64

func (c *volumeCounter) read() Volume {
	return Volume{
		BytesIn: c[bytesIn].Load(), RecordsIn: c[recordsIn].Load(), BytesOut: c[bytesOut].Load(),
		ReplicationBytesIn: c[replicationBytesIn].Load(), ReplicationBytesOut: c[replicationBytesOut].Load(),
	}
}

// count adds to the topic's counter and to the broker's, which outlives topics.
func (p *Partition) count(f flow, n int) {
	p.volume[f].Add(int64(n))
	p.m.volume[f].Add(int64(n))
}

// Volume returns the broker's volume, which includes that of deleted topics.
func (m *Manager) Volume() Volume { return m.volume.read() }

// TopicVolumes returns the volume of each topic that has, or has had, a replica here, by name.
func (m *Manager) TopicVolumes() map[string]Volume {
	m.mu.RLock()
	defer m.mu.RUnlock()
	volumes := make(map[string]Volume, len(m.topicVolumes))
	for name, counter := range m.topicVolumes {
		volumes[name] = counter.read()
	}
	return volumes
}

// host starts keeping a topic. The caller holds applyMu.
func (m *Manager) host(id metadata.UUID, t *hostedTopic) {
	m.topics[id] = t
	m.mu.Lock()
	defer m.mu.Unlock()
	m.topicVolumes[t.name] = &t.volume
}

// unhost stops keeping a topic. The caller holds applyMu.
func (m *Manager) unhost(id metadata.UUID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.topicVolumes, m.topics[id].name)
	delete(m.topics, id)
}
