package leader

import (
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/coordinator/share/inflight"
	"github.com/kserve-broker/kserve/protocol/record"
)

// load reads the state. It waits for a coordinator for as long as the group has consumers here.
func (p *partition) load() error {
	for retry := backoff.New(firstRetry, slowestRetry); ; {
		state, err := p.readState()
		if err == nil {
			window := inflight.Load(state, p.rules())
			p.mu.Lock()
			defer p.mu.Unlock()
			p.window, p.stored = window, summarize(state)
			p.wakeFetches()
			return nil
		}
		if !isTransient(err) || !retry.Sleep(p.life) || !p.m.isInUse(p.key.Group) {
			return err
		}
	}
}

func (m *Manager) isInUse(group string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.groups[group]
	return g != nil && g.inUse()
}

// readState returns the stored state, after choosing its start offset if it has none.
func (p *partition) readState() (share.State, error) {
	state, err := p.m.Persister.Read(p.life, p.key, p.claim.Epoch)
	if err != nil || state.StartOffset != share.NoOffset {
		return state, err
	}
	state.StartOffset, err = p.resetOffset(p.m.Settings(p.key.Group).AutoOffsetReset)
	if err != nil {
		return state, err
	}
	// Kafka stores the choice only with the first acknowledgement. A leader that took over before that would choose again,
	// and skip the records in between.
	update := share.Update{StateEpoch: state.StateEpoch, LeaderEpoch: p.claim.Epoch, StartOffset: state.StartOffset}
	return state, p.m.Persister.Write(p.life, p.key, update)
}

// resetOffset returns where a group starts to read.
func (p *partition) resetOffset(reset config.OffsetReset) (record.Offset, error) {
	if reset.Strategy == config.ResetToEarliest {
		return p.findOffset(replica.EarliestOffset)
	}
	latest, err := p.findOffset(replica.LatestOffset)
	if err != nil || reset.Strategy == config.ResetToLatest {
		return latest, err
	}
	recent, err := p.findOffset(max(time.Now().Add(-reset.Duration).UnixMilli(), 0))
	if recent < 0 {
		return latest, err
	}
	return recent, err
}

func (p *partition) findOffset(timestamp int64) (record.Offset, error) {
	found, err := p.claim.Partition.FindOffset(p.life, replica.OffsetQuery{Timestamp: timestamp, LeaderEpoch: p.claim.Epoch})
	return found.Offset, err
}
