package replica

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// verify checks records that were read from a log, and releases them if it returns an error. It may wait for the
// disk, so the caller does not hold the partition's mutex.
//
// A damaged replica gives way to another that is in sync, and is copied again. The only one goes on serving all but
// the damaged batch, so the records may end sooner than they did.
func (p *Partition) verify(l *log.Log, records *log.Range) error {
	err := records.Check()
	if err == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	other := func(id ids.Node) bool { return id != p.m.Config.ID }
	damage, damaged := errors.AsType[*log.DamageError](err)
	switch {
	case p.log != l:
		err = kerr.NotLeaderForPartition
	case !damaged || slices.ContainsFunc(p.state.ISR, other):
		err = p.note(err)
	default:
		p.noteCorrupt(records.Next())
		if records.Len() > 0 {
			return nil
		}
		p.m.complain("a damaged batch is not served", p, err)
		err = errcode.New(kerr.CorruptMessage, "%s", damage.Fault())
	}
	records.Release()
	return err
}
