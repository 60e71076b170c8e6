package protocol

import (
	"cmp"
	"math"
	"math/bits"
)

// limits are a Server's bounds on memory, in bytes.
type limits struct {
	// frame bounds the size of one request, and cost bounds the estimated memory of its decoded lists.
	// A request whose estimate is at most free draws on no budget for them.
	frame, cost, free int64
	// memoryLimited says that the broker has a memory limit.
	memoryLimited bool
	// These are the sizes of the budgets, which the constants in server.go describe.
	frames, unauthenticated, nonParking, listings, unsent, parked int64
	// smallSockets keeps the kernel's buffers small, since a cgroup may be charged for them.
	smallSockets bool
}

// limitsFor lowers the usual limits to fractions of the broker's memory limit, if there is one.
func limitsFor(o ServerOptions) limits {
	memory := cmp.Or(o.MemoryBytes, math.MaxInt64)
	// Frames are held in buffers whose sizes are powers of two. The smallest limit has room for a batch of the usual maximum.
	frame := max(int64(1)<<(bits.Len64(uint64(memory/8))-1), 2<<20)
	return limits{
		frame:           min(int64(cmp.Or(o.MaxFrameBytes, defaultMaxFrameBytes)), frame),
		cost:            memory / 4,
		free:            min(freeCost, memory/4096),
		frames:          cmp.Or(o.BudgetBytes, defaultBudgetBytes),
		unauthenticated: min(unauthenticatedBudgetBytes, memory/64),
		nonParking:      min(nonParkingBudgetBytes, memory/64),
		listings:        min(listingsBudgetBytes, memory/24),
		unsent:          min(unsentBytes, memory/12),
		parked:          min(parkedBytes, memory/12),
		smallSockets:    memory < 512<<20,
		memoryLimited:   o.MemoryBytes > 0,
	}
}
