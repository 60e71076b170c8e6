package replica

import (
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// LostStart returns the first records that this replica has lost, rather than deleted.
func (p *Partition) LostStart() (log.LostStart, error) {
	p.mu.Lock()
	l, err := p.log, p.check(record.NoEpoch, false)
	p.mu.Unlock()
	if err != nil {
		return log.LostStart{}, err
	}
	return l.LostStart()
}
