package sim

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// longestFault is more than any timeout of a scenario.
const longestFault = 8 * time.Second

// inject starts one fault, or one change by an operator.
func (s *simulation) inject() {
	if s.Tiered && s.rand.IntN(5) == 0 {
		s.breakStore()
	}
	if s.compacting && s.rand.IntN(8) == 0 {
		s.stayAway()
	}
	if s.OldRelease {
		s.upgrade()
	}
	pick(s.rand,
		s.copyCluster, s.putBack, s.putBack,
		s.kill, s.kill, s.stop, s.losePower, s.losePower, s.wipe, s.failAllAtOnce,
		s.pause, s.cutOneWay, s.cutOneWay, s.cutBothWays, s.split, s.slowLink, s.slowLink, s.resetConnections,
		s.fillDisk, s.stallDisk, s.failSyncs, s.failDisk,
		s.reassign, s.cancelReassignment, s.electPreferred, s.deleteRecords, s.remakeTopic,
	)()
}

// pickMachine draws a machine. Half the time it is one that leads a partition.
func (s *simulation) pickMachine() *Machine {
	if p := s.anyPartition(); p != nil && p.Leader != ids.NoNode && s.rand.IntN(2) == 0 {
		return s.Node(p.Leader)
	}
	return pick(s.rand, s.Machines()...)
}

func (s *simulation) anyPartition() *metadata.Partition {
	if partitions := slices.Collect(s.Metadata().Partitions()); len(partitions) > 0 {
		return pick(s.rand, partitions...)
	}
	return nil
}

// takeDown stops a machine in some way, unless it is down already, and starts it again later.
func (s *simulation) takeDown(m *Machine, how func()) {
	s.takeDownFor(m, how, between(s.rand, longestFault))
}

func (s *simulation) takeDownFor(m *Machine, how func(), d time.Duration) {
	if s.claimed[m] {
		return
	}
	s.claimed[m] = true
	how()
	var start func()
	start = func() {
		if err := m.TryStart(); err != nil {
			s.History.Add("node %d does not start: %v", m.ID, err)
			s.repairIfAsked(m, err)
			s.after(time.Second, start) // its disk is full or failing
			return
		}
		delete(s.claimed, m)
	}
	s.after(d, start)
}

func (s *simulation) kill() {
	m := s.pickMachine()
	s.takeDown(m, m.Kill)
}

func (s *simulation) stop() {
	m := s.pickMachine()
	s.takeDown(m, func() { _ = m.Stop() }) // on a failing disk the stop is not clean, and says so
}

// loss is a machine's possible loss of data.
type loss struct {
	// counts says that acknowledged records may be among what was lost. wiped says that all is.
	counts, wiped bool
	// putBack says that files were replaced by older ones, when the metadata was at entry index.
	putBack bool
	index   uint64
	// known is set once the machine's next run has registered, which tells the controller.
	known bool
}

// mayLose applies the fault budget, which is what the settings promise and no more: at any time,
// fewer than min.insync.replicas brokers have lost acknowledged records and are not yet back in
// every ISR, and at most one of three voters has lost its disk and does not vote again yet.
func (s *simulation) mayLose(m *Machine, l loss) bool {
	brokers, wipes := 0, 0
	for other, lost := range s.lost {
		if lost.counts && other != m {
			brokers++
		}
		if lost.wiped && other != m && s.votes(other) {
			wipes++
		}
	}
	if l.counts && brokers+1 >= s.minISR || l.wiped && s.votes(m) && (wipes > 0 || !s.hasSpareVoter()) {
		return false
	}
	if before := s.lost[m]; before != nil {
		l.counts, l.wiped = l.counts || before.counts, l.wiped || before.wiped
		l.putBack = l.putBack || before.putBack
	}
	l.index = s.Metadata().Index
	s.lost[m] = &l
	return true
}

// hasSpareVoter reports whether the quorum survives the loss of a voter's disk.
func (s *simulation) hasSpareVoter() bool { return s.Controllers != 1 || s.operator.redundant }

// votes reports whether the machine is a voter, or may become one at any moment.
func (s *simulation) votes(m *Machine) bool {
	return s.Dynamic || m.ID >= FirstController || s.Controllers == 0 && m.ID <= 3
}

func (s *simulation) losePower() { s.cutPower(s.pickMachine()) }

func (s *simulation) cutPower(m *Machine) {
	if s.claimed[m] || !s.mayLose(m, loss{counts: m.ID < FirstController && !s.flush}) {
		return
	}
	if s.rand.IntN(2) == 0 {
		s.isolate(m, between(s.rand, longestFault/2)) // a machine without power resets no connection
	}
	s.takeDown(m, func() { m.LosePower(pick(s.rand, nil, rand.New(rand.NewPCG(s.rand.Uint64(), 0)))) })
}

func (s *simulation) wipe() {
	if m := s.pickMachine(); !s.claimed[m] && s.mayLose(m, loss{counts: m.ID < FirstController, wiped: true}) {
		s.takeDown(m, m.Wipe)
	}
}

// failAllAtOnce ends every node at once. As many as the budget allows lose power; the rest are killed.
// failAllAtOnce sometimes takes every machine down, with as many power losses as the fault budget allows.
func (s *simulation) failAllAtOnce() {
	if s.rand.IntN(3) > 0 {
		return
	}
	s.cutPower(s.pickMachine())
	for _, m := range s.Machines() {
		s.cutPower(m)
		s.takeDown(m, m.Kill)
	}
}

func (s *simulation) hosts() []string {
	hosts := []string{ClientHost}
	for _, m := range s.Machines() {
		hosts = append(hosts, m.Host)
	}
	return hosts
}

// link draws a direction between two hosts, one of them drawn by pickMachine.
func (s *simulation) link() (from, to string) {
	from = s.pickMachine().Host
	to = pick(s.rand, without(s.hosts(), from)...)
	if s.rand.IntN(2) == 0 {
		return to, from
	}
	return from, to
}

func without(hosts []string, drop ...string) []string {
	return slices.DeleteFunc(slices.Clone(hosts), func(h string) bool { return slices.Contains(drop, h) })
}

// cut holds back what the first hosts send to the second.
func (s *simulation) cut(from, to []string, d time.Duration) {
	each := func(do func(from, to string)) {
		for _, a := range from {
			for _, b := range to {
				do(a, b)
			}
		}
	}
	each(s.Net.Cut)
	s.after(d, func() { each(s.Net.Heal) })
}

func (s *simulation) separate(a, b []string, d time.Duration) {
	s.History.Add("cut %v <-> %v for %v", a, b, d.Round(tick))
	s.cut(a, b, d)
	s.cut(b, a, d)
}

func (s *simulation) isolate(m *Machine, d time.Duration) {
	s.separate([]string{m.Host}, without(s.hosts(), m.Host), d)
}

// pause is a pause as the others see it: nothing goes in or out, and all arrives afterwards.
func (s *simulation) pause() { s.isolate(s.pickMachine(), between(s.rand, longestFault)) }

func (s *simulation) cutOneWay() {
	from, to := s.link()
	d := between(s.rand, longestFault)
	s.History.Add("cut %s -> %s for %v", from, to, d.Round(tick))
	s.cut([]string{from}, []string{to}, d)
}

func (s *simulation) cutBothWays() {
	a, b := s.link()
	s.separate([]string{a}, []string{b}, between(s.rand, longestFault))
}

// split parts the machines in two. Clients reach both halves.
func (s *simulation) split() {
	half := []string{s.pickMachine().Host}
	for _, host := range without(s.hosts(), ClientHost, half[0]) {
		if s.rand.IntN(3) == 0 {
			half = append(half, host)
		}
	}
	s.separate(half, without(s.hosts(), append(half, ClientHost)...), between(s.rand, longestFault))
}

func (s *simulation) slowLink() {
	from, to := s.link()
	delay, d := 5*time.Millisecond+between(s.rand, time.Second), between(s.rand, 2*longestFault)
	s.History.Add("slow %s -> %s by %v for %v", from, to, delay.Round(time.Millisecond), d.Round(tick))
	s.Net.Delay(from, to, delay)
	s.after(d, func() { s.resetLatency(from, to) })
}

func (s *simulation) resetLatency(from, to string) {
	latency := time.Duration(s.rand.Int64N(int64(s.latency) + 1))
	if to == ClientHost {
		// A client that has been pointed to a new leader retries without a pause, and with no
		// latency at all it could do so for ever at one instant.
		latency += 5 * time.Millisecond
	}
	s.Net.Delay(from, to, latency)
}

func (s *simulation) resetLatencies() {
	for _, from := range s.hosts() {
		for _, to := range without(s.hosts(), from) {
			s.resetLatency(from, to)
		}
	}
}

func (s *simulation) resetConnections() {
	a, b := s.link()
	s.History.Add("reset the connections of %s and %s", a, b)
	s.Net.ResetBetween(a, b)
}

func (s *simulation) fillDisk() {
	m, d := s.pickMachine(), between(s.rand, longestFault)
	s.History.Add("fill the disk of %d for %v", m.ID, d.Round(tick))
	disk := m.Disk
	disk.SetCapacity(disk.Used() + s.rand.Int64N(300))
	s.after(d, func() { disk.SetCapacity(-1) })
}

// stallDisk stalls the metadata log alone. A partition's write would hold a mutex, for which simulated time cannot wait.
func (s *simulation) stallDisk() {
	m, d := s.pickMachine(), longestFault/4+between(s.rand, longestFault)
	s.History.Add("stall the metadata log of %d for %v", m.ID, d.Round(tick))
	m.stallMetadata(time.Now().Add(d))
	s.after(d, func() {}) // so that it counts as a fault in progress
}

func (s *simulation) failSyncs() {
	s.failOperations("syncs", func(op vfs.Op) bool { return op == vfs.OpSync || op == vfs.OpSyncDir })
}

func (s *simulation) failDisk() {
	s.failOperations("disk operations", func(vfs.Op) bool { return true })
}

func (s *simulation) failOperations(what string, chosen func(vfs.Op) bool) {
	m, d, every := s.pickMachine(), between(s.rand, longestFault), pick[int64](s.rand, 1, 2, 7, 30)
	s.History.Add("fail one in %d %s of %d for %v", every, what, m.ID, d.Round(tick))
	var count atomic.Int64
	disk := m.Disk
	disk.Intercept(func(op vfs.Op, _ string) error {
		if chosen(op) && !s.checked.reading.Load() && count.Add(1)%every == 0 {
			return syscall.EIO
		}
		return nil
	})
	s.after(d, func() { disk.Intercept(nil) })
}
