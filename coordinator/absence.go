package coordinator

import "time"

// Absence is the last period in which another broker may have led a shard that this broker had led before. It is the zero
// value if there was no such period. Until is zero while the period lasts.
type Absence struct{ From, Until time.Time }

// LastAbsence returns this broker's last absence from a shard.
func (r *Runtime[M]) LastAbsence(at Shard) Absence {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.absences[at]
}

// endAbsence notes that this broker leads a shard. The caller holds r.mu.
func (r *Runtime[M]) endAbsence(at Shard) {
	a, found := r.absences[at]
	if found && a.Until.IsZero() {
		r.absences[at] = Absence{a.From, time.Now()}
	}
}
