package limits

import (
	"log/slog"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/kserve-broker/kserve/config"
)

// Own may be called by a process that runs nothing but kserve. If there is a memory limit, it sets the runtime's
// soft limit below that, and has the nodes refuse more state when the heap is nearly full.
func (p Process) Own(logger *slog.Logger) Process {
	if p.Memory() == 0 {
		return p
	}
	// The rest is for what the runtime does not count: the program's code, sockets and pages that wait for the disk.
	soft := p.Cgroup/4*3 - fixedBytes/4
	if soft > 0 && (p.Go == 0 || soft < p.Go) {
		debug.SetMemoryLimit(soft)
	}
	h := &heap{usable: p.usable(), live: liveBytes, logger: logger}
	h.collect = func() { go runtime.GC() }
	p.Heap = h.refuses
	logger.Info("budgets follow the memory limit", "mib", p.Memory()>>20)
	return p
}

// recheckInterval is how often a full heap is collected and logged.
const recheckInterval = 5 * time.Second

// heap decides whether there is room for more state. It goes by the live bytes of the last garbage collection,
// which count every kind of state at its real size.
type heap struct {
	usable    int64
	live      func() int64
	collect   func()
	logger    *slog.Logger
	checkedAt atomic.Int64 // in Unix nanoseconds
}

func (h *heap) refuses(g config.Growth) bool {
	most := h.usable / 2
	if g == config.NewState {
		most = h.usable / 8 * 3
	}
	live := h.live()
	if live <= most {
		return false
	}
	// A broker that refuses makes little garbage, so without this it would be slow to notice that there is room again.
	now, last := time.Now().UnixNano(), h.checkedAt.Load()
	if time.Duration(now-last).Abs() >= recheckInterval && h.checkedAt.CompareAndSwap(last, now) {
		h.collect()
		h.logger.Warn("memory is short, so new topics, groups, members and producers may be refused: "+
			"delete some that are not in use, or "+moreMemory, "live_mib", live>>20)
	}
	return true
}

func liveBytes() int64 {
	sample := [1]metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample[:])
	return int64(sample[0].Value.Uint64())
}
