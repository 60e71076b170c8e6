package config

// Limits are a node's share of the memory and descriptors that the system allows its process. The zero value limits
// nothing.
type Limits struct {
	Memory Memory
	// Heap is nil unless the process is kserve's alone, and has a memory limit.
	Heap Heap
	// Files is how many descriptors a broker's logs may use.
	Files int
	// Clients and Peers bound the connections to a broker's listeners, and Links those to a voter's.
	Clients, Peers, Links int
	// Remedy says how to make room for more connections.
	Remedy string
}

// Memory is how many bytes a node's budgets and state may take together, or 0 if there is no limit.
type Memory int64

// Part returns the memory divided by parts, or the usual amount if that is less or there is no limit.
func (m Memory) Part(parts, usual int64) int64 {
	if m == 0 {
		return usual
	}
	return min(int64(m)/parts, usual)
}

// Growth is a way in which clients add to the state that a broker keeps in memory.
type Growth int

const (
	// NewState is a topic, an ACL, a group or a transactional id that did not exist. It is refused first.
	NewState Growth = iota
	// MoreState is a new member, offset or producer of a group or topic that exists.
	MoreState
)

// Heap reports whether the process has too little memory left for a kind of growth.
type Heap func(Growth) bool

// Refuses calls h, unless it is nil.
func (h Heap) Refuses(g Growth) bool { return h != nil && h(g) }

// Within gives a node that does not run yet its limits, and lowers the settings that size its buffers to fit.
func (n *Node) Within(l Limits) {
	n.Limits = l
	n.RequestBudgetBytes = l.Memory.Part(16, n.RequestBudgetBytes)
	n.Tier.CacheBytes = l.Memory.Part(8, n.Tier.CacheBytes)
	n.ReplicaFetchResponseMaxBytes = int32(l.Memory.Part(32, int64(n.ReplicaFetchResponseMaxBytes)))
}
