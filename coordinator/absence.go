package coordinator

import "time"

// Absence is the last stretch of time in which a shard that this broker had led may have been another's.
// It is zero if there was none. Until is zero while it lasts.
type Absence struct{ From, Until time.Time }

// LastAbsence returns that of a shard.
func (r *Runtime[M]) LastAbsence(at Shard) Absence {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.absences[int32(at)]
}

// endAbsence notes that this broker leads a shard. The caller holds r.mu.
func (r *Runtime[M]) endAbsence(index int32) {
	a, found := r.absences[index]
	if found && a.Until.IsZero() {
		r.absences[index] = Absence{a.From, time.Now()}
	}
}
