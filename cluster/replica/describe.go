package replica

import (
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// onlineLog returns the log, or an error if the replica is offline or has been removed. The log may be closed at any time
// afterwards, which its methods tolerate.
func (p *Partition) onlineLog() (*log.Log, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log, p.checkRole(record.NoEpoch, false)
}

// Size returns the bytes in the replica's log.
func (p *Partition) Size() (int64, error) {
	l, err := p.onlineLog()
	if err != nil {
		return 0, err
	}
	return l.Size(), nil
}

// Producers describes the replica's idempotent and transactional producers.
func (p *Partition) Producers() ([]log.Producer, error) {
	l, err := p.onlineLog()
	if err != nil {
		return nil, err
	}
	return l.Producers(), nil
}

// Aborted lists the aborted transactions that have records from one offset up to another.
func (p *Partition) Aborted(from, to record.Offset) ([]log.AbortedTxn, error) {
	l, err := p.onlineLog()
	if err != nil {
		return nil, err
	}
	return l.Aborted(from, to)
}

// LostStart describes the records at the start of the log that this replica has lost, as opposed to deleted.
func (p *Partition) LostStart() (log.LostStart, error) {
	l, err := p.onlineLog()
	if err != nil {
		return log.LostStart{}, err
	}
	return l.LostStart()
}
