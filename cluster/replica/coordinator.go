package replica

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// scanBytes is how much of a log Scan holds at once, unless a single batch is larger.
const scanBytes = 1 << 20

// Codecs returns the broker's record codecs.
func (m *Manager) Codecs() *record.Codecs { return m.codecs }

// IsRoleError reports whether an error means that the replica does not lead in the epoch expected,
// or is offline.
func IsRoleError(err error) bool {
	return slices.ContainsFunc([]error{
		kerr.NotLeaderForPartition, kerr.FencedLeaderEpoch, kerr.UnknownLeaderEpoch, kerr.UnknownTopicID, log.ErrOffline,
	}, func(target error) bool { return errors.Is(err, target) })
}

// AppendOwn appends a batch that a coordinator of this broker has built, as with acks=-1. The guard matters only for a
// transactional batch.
func (p *Partition) AppendOwn(epoch record.Epoch, b record.Batch, guard VerificationGuard) (AppendResult, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkWritable(epoch, true); err != nil {
		return AppendResult{}, err
	}
	if cfg := p.cfg.Load(); len(b) > cfg.MaxMessageBytes || int64(len(b)) > cfg.SegmentBytes {
		return AppendResult{}, kerr.MessageTooLarge
	}
	if b.Transactional() {
		if err := p.verifyBatch(b, guard); err != nil {
			return AppendResult{}, err
		}
	}
	return p.write(b, true, time.Now())
}

// Scan passes every batch of the leader's log to visit, committed or not. The result waits for all of them to be
// committed. A batch is valid only during its call.
func (p *Partition) Scan(epoch record.Epoch, visit func(record.Batch) error) (AppendResult, error) {
	p.countScan(1)
	defer p.countScan(-1)
	p.mu.Lock()
	if err := p.checkRole(epoch, true); err != nil {
		p.mu.Unlock()
		return AppendResult{}, err
	}
	l, bounds := p.log, p.log.Bounds()
	all := p.resultUpTo(bounds.End, true)
	p.mu.Unlock()

	var buffer []byte
	for from := bounds.Start; from < bounds.End; {
		records, err := l.Read(from, bounds.End, scanBytes, true)
		if err != nil || records == nil {
			return all, err
		}
		if err := p.checkRecords(l, records); err != nil {
			return AppendResult{}, err
		}
		buffer, from = slices.Grow(buffer[:0], records.Len())[:records.Len()], records.Next()
		_, err = records.ReadAt(buffer, 0)
		records.Release()
		for rest := buffer; err == nil && len(rest) > 0; {
			var b record.Batch
			b, rest, err = record.Split(rest)
			if err == nil {
				if err = b.Verify(); err == nil {
					err = visit(b)
				}
			}
		}
		if err != nil {
			return AppendResult{}, err
		}
	}
	return all, nil
}

// Beyond reports whether a result covers more of the log than an earlier result of the same leader epoch.
func (r *AppendResult) Beyond(earlier AppendResult) bool { return r.next > earlier.next }

// Rival is another replica of a partition that this broker leads.
type Rival struct {
	ID ids.Node
	// Electable says that the controller may know the replica as in sync or eligible. Electing any other takes an
	// unclean election.
	Electable bool
}

// Rivals lists the replicas that could succeed this one, if it leads in the given epoch.
func (p *Partition) Rivals(epoch record.Epoch) (rivals []Rival, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkRole(epoch, true); err != nil {
		return nil, err
	}
	for _, f := range p.lead.Followers {
		rivals = append(rivals, Rival{f.ID, f.Joining || p.state.Trusted(f.ID)})
	}
	return rivals, nil
}

// SyncIfAlone syncs the leader's log, unless another replica is in sync.
func (p *Partition) SyncIfAlone(epoch record.Epoch) error {
	p.mu.Lock()
	err := p.checkRole(epoch, true)
	l, alone := p.log, err == nil && len(p.state.ISR) == 1
	p.mu.Unlock()
	if !alone {
		return err
	}
	err = l.Sync()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.log == l {
		return p.handleLogError(err)
	}
	return err
}
