// Package limits finds out how much memory and how many descriptors the system allows this process, and shares
// them out among its nodes. It is part of the broker's insides and may change in any release.
package limits

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime/debug"

	"github.com/kserve-broker/kserve/config"
)

// Process is what a process may use. Zero stands for no limit.
type Process struct {
	Descriptors int
	// Cgroup is the memory above which the kernel kills or throttles the process, and Go the runtime's soft limit.
	Cgroup, Go int64
	// Heap tells the nodes when memory is short. [Process.Own] sets it.
	Heap config.Heap
}

// Detect returns the limits of this process.
func Detect() Process {
	p := Process{Descriptors: descriptorLimit(), Cgroup: cgroupLimit(os.DirFS("/"))}
	if soft := debug.SetMemoryLimit(-1); soft != math.MaxInt64 {
		p.Go = max(soft, 1)
	}
	return p
}

const (
	// fixedBytes is what a process takes before it has a client: its code, the runtime and the kernel's tables.
	fixedBytes = 32 << 20
	// leastBrokerBytes is the least that a broker's budgets are sized for.
	leastBrokerBytes = 16 << 20
	// connectionBytes is what a connection may cost beside the budgets, with its buffers in the kernel.
	connectionBytes = 128 << 10
)

// Memory returns the limit that the budgets follow from, or 0.
func (p Process) Memory() int64 {
	if p.Go == 0 {
		return p.Cgroup
	}
	// This is the cgroup limit from which Own would derive the runtime's soft limit.
	implied := (min(p.Go, math.MaxInt64/8) + fixedBytes/4) * 4 / 3
	return min(cmp.Or(p.Cgroup, implied), implied)
}

// usable returns the memory that is left for budgets and state, or 0 if there is no limit.
func (p Process) usable() int64 {
	if p.Memory() == 0 {
		return 0
	}
	return max(p.Memory()-fixedBytes, leastBrokerBytes)
}

// Layout is what a process runs.
type Layout struct {
	// Nodes counts all nodes. Brokers and Voters count those that have each role. A lone node does not count
	// as a voter, because it has no quorum listener.
	Nodes, Brokers, Voters int
	// MultiProcess says that the cluster has nodes in other processes.
	MultiProcess bool
	Tiered       bool
}

// Shares are the limits of each node, and the number of connections to the process's HTTP port. Zero stands for no limit.
type Shares struct {
	Node config.Limits
	HTTP int
}

const (
	// These descriptors are kept from clients. The process has its standard streams, the poller, and files that it reads
	// for a moment. A node has its lock, its listeners, its links to the voters and its metadata log. A broker has its
	// checkpoint, and the files that it creates, compacts or recovers, and with a tier its requests to the store.
	processDescriptors, nodeDescriptors, brokerDescriptors, tierDescriptors = 16, 12, 20, 48
	// linkDescriptors is how many connections a broker opens to another: for fetches, coordinators and transactions.
	linkDescriptors = 6
	// leastShared is the fewest descriptors for each node, beyond those above, with which serving makes sense.
	leastShared = 32
	// mostConnections bounds the connections to the HTTP port and to a quorum listener, however high the process's limits are.
	mostConnections = 4096
)

// Share divides the limits among the nodes. It fails if they are too low to run at all.
func (p Process) Share(l Layout) (Shares, error) {
	var s Shares
	brokers := max(l.Brokers, 1)
	if least := int64(fixedBytes + brokers*leastBrokerBytes); p.Cgroup > 0 && p.Cgroup < least {
		return s, fmt.Errorf("the memory limit of the process's cgroup is %d MiB, but %s at least %d MiB: "+
			"raise it (docker run --memory, MemoryMax in systemd)", p.Cgroup>>20, l.needs(), least>>20)
	}
	if p.Descriptors > 0 {
		own := processDescriptors + l.Nodes*nodeDescriptors + l.Brokers*brokerDescriptors
		if l.Tiered {
			own += l.Brokers * tierDescriptors
		}
		if least := own + l.Nodes*leastShared; p.Descriptors < least {
			return s, fmt.Errorf("the process may open %d files, but %s at least %d: %s", p.Descriptors, l.needs(), least, moreDescriptors)
		}
		s = l.shareDescriptors(p.Descriptors - own)
	}
	if p.Memory() > 0 {
		memory := max(p.usable()/int64(brokers), leastBrokerBytes)
		s.Node.Memory, s.Node.Heap = config.Memory(memory), p.Heap
		s.limitConnections(int(min(memory/connectionBytes, math.MaxInt32)), l)
	}
	return s, nil
}

const (
	moreDescriptors = "raise the limit on open files (ulimit -n, LimitNOFILE in systemd, docker run --ulimit nofile)"
	moreMemory      = "raise the memory limit (docker run --memory, MemoryMax in systemd, GOMEMLIMIT)"
)

func (l Layout) needs() string {
	if l.Brokers > 1 {
		return fmt.Sprintf("%d brokers need", l.Brokers)
	}
	return "kserve needs"
}

// shareDescriptors divides the descriptors that the nodes do not keep for themselves.
func (l Layout) shareDescriptors(shared int) Shares {
	s := Shares{HTTP: min(max(shared/16, 4), mostConnections), Node: config.Limits{Remedy: moreDescriptors}}
	left := shared - s.HTTP
	if l.Voters > 0 {
		// A link that is being replaced lives on for a moment beside the new one.
		s.Node.Links = min(max(shared/16/l.Voters, l.Nodes+4), mostConnections)
		if l.Brokers == 0 {
			s.Node.Links = min(left, mostConnections)
		}
		left -= l.Voters * s.Node.Links
	}
	if l.Brokers == 0 {
		return s
	}
	each := left / l.Brokers
	s.Node.Files = each / 4
	s.Node.Peers = min(l.peers(each/16), each/5)
	// A broker opens as many connections to the others as it accepts from them, and may have half as many
	// more that have yet to prove that they come from a broker.
	s.Node.Clients = each - s.Node.Files - s.Node.Peers*5/2
	return s
}

// peers returns how many connections the other brokers need, given a guess for a cluster whose size is not known.
func (l Layout) peers(guess int) int {
	if l.MultiProcess {
		return max(guess, 2*linkDescriptors)
	}
	return (l.Brokers - 1) * linkDescriptors
}

// limitConnections lowers the limits to what the memory of a node allows.
func (s *Shares) limitConnections(most int, l Layout) {
	if s.Node.Clients == 0 && l.Brokers > 0 {
		s.Node.Peers = l.peers(most / 8)
	}
	if s.Node.Clients == 0 || most < s.Node.Clients {
		s.Node.Clients, s.Node.Remedy = most, moreMemory
		s.Node.Peers = min(s.Node.Peers, l.peers(most/8))
	}
	s.HTTP = min(cmp.Or(s.HTTP, mostConnections), most/4)
	s.Node.Links = min(cmp.Or(s.Node.Links, mostConnections), most)
}
