package sim

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
)

var (
	firstSeed  = flag.Uint64("seed", 1, "the simulator's first seed")
	seedCount  = flag.Uint64("seeds", 0, "how many seeds to simulate (default 300, or 20 with -short)")
	allWindows = flag.Bool("windows", false, "give the disks of every seed Windows' rules")
	allQueues  = flag.Bool("queues", false, "give every seed a share group")
	allDynamic = flag.Bool("dynamic", false, "change the voters in every seed that has no rolling upgrade")
)

const (
	// faultTime is how long faults are drawn for, and tick how often the simulator acts and checks.
	faultTime = 15 * time.Second
	tick      = 20 * time.Millisecond
	// windowsEvery is how far apart the seeds are whose disks have Windows' rules.
	windowsEvery = 10
	// queueEvery is how far apart the seeds are that have a share group.
	queueEvery = 4
)

// TestSimulator runs clusters under load and random faults. A seed fixes the cluster and the
// random draws. The scheduling of goroutines and Raft's timeouts still vary, so repeat a failing
// seed with -count.
func TestSimulator(t *testing.T) {
	count := *seedCount
	if count == 0 {
		count = 300
		if testing.Short() {
			count = 20
		}
	}
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // a cluster is small, and short-lived
	var (
		started atomic.Uint64
		workers sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := started.Add(1); n <= count && !t.Failed(); n = started.Add(1) { // one history is enough to read
				seed := *firstSeed + n - 1
				if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { simulate(t, seed) }) {
					t.Logf("repeat with: go test ./internal/sim -run TestSimulator -seed %d -seeds 1 -count 20", seed)
				}
			}
		})
	}
	workers.Wait()
}

// scenario is what a seed decides before the cluster starts.
type scenario struct {
	Layout
	minISR int
	// flush is flush.messages=1, under which a power loss costs no acknowledged record.
	flush bool
	// compacting adds a compactedLoad, and has tombstones and markers expire within faultTime.
	compacting bool
	// latency is the most that a healthy link takes.
	latency time.Duration
	// calm is the mean time between faults.
	calm     time.Duration
	protocol groupProtocol
}

func drawScenario(r *rand.Rand) scenario {
	s := scenario{
		Layout:   Layout{Brokers: pick(r, 3, 3, 4, 5), Controllers: pick(r, 0, 0, 1, 3)},
		minISR:   pick(r, 1, 2, 2, 2, 3),
		flush:    r.IntN(4) == 0,
		latency:  pick(r, 0, time.Millisecond, 10*time.Millisecond, 30*time.Millisecond),
		calm:     pick(r, 300*time.Millisecond, time.Second, 2*time.Second),
		protocol: pick(r, eager, cooperative, serverSide, mixed),
	}
	// The timeouts are short so that many of them expire in a run, and are drawn so that each is sometimes the first.
	s.Settings = []string{
		fmt.Sprint("min.insync.replicas=", s.minISR),
		fmt.Sprint("broker.session.timeout.ms=", pick(r, 2000, 5000)), "broker.heartbeat.interval.ms=500",
		fmt.Sprint("replica.lag.time.max.ms=", pick(r, 600, 3000)), "replica.socket.timeout.ms=3000",
		fmt.Sprint("replica.fetch.max.bytes=", pick(r, 1000, 1<<20)), // with less, a follower on a slow link could never catch up
		fmt.Sprint("replica.high.watermark.checkpoint.interval.ms=", pick(r, 500, 5000)),
		fmt.Sprint("metadata.log.max.record.bytes.between.snapshots=", pick(r, 2000, 1<<20)),
		"leader.imbalance.check.interval.seconds=7", "log.retention.check.interval.ms=2000",
		"offsets.topic.num.partitions=2", "transaction.state.log.num.partitions=1", fmt.Sprint("transaction.state.log.min.isr=", s.minISR),
		"offsets.commit.timeout.ms=1500", "group.min.session.timeout.ms=1000",
		"group.consumer.min.session.timeout.ms=1000", "group.consumer.session.timeout.ms=3000",
		"group.consumer.min.heartbeat.interval.ms=100", "group.consumer.heartbeat.interval.ms=500",
	}
	s.OldRelease = r.IntN(8) == 0
	s.compacting = r.IntN(2) == 0 && !s.OldRelease
	s.Settings = append(s.Settings, compactionSettings(r, s.compacting)...)
	if s.flush {
		s.Settings = append(s.Settings, "log.flush.interval.messages=1")
	}
	s.Tiered = r.IntN(2) == 0
	if s.Tiered {
		s.Settings = append(s.Settings, fmt.Sprint("remote.log.manager.task.interval.ms=", pick(r, 50, 1000)))
	}
	if r.IntN(8) == 0 {
		s.Settings = append(s.Settings, "replica.lag.max.messages=5")
	}
	return s
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// between draws a duration. Short ones are as likely as long ones, as races hide in both.
func between(r *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(r.Int64N(int64(most))) >> r.IntN(5)
}

// simulation is one seed's run. Its fields belong to the test's goroutine, which alone starts and
// stops machines; clients reach only the partition models.
type simulation struct {
	*Cluster
	scenario
	rand     *rand.Rand
	topics   []*topic
	pipeline *pipeline
	table    *compactedLoad
	queue    *queue
	// undos are the ends of the faults in progress.
	undos []undo
	// claimed holds the machines that a fault has stopped or will stop.
	claimed map[*Machine]bool
	// lost holds the machines that may have lost data, until they have recovered.
	lost     map[*Machine]*loss
	checked  checkState
	operator operator
	// copied is the copy of the cluster, if one has been made, and strayOn the disk that was given one of its logs.
	copied  *Cluster
	strayOn *vfs.Mem

	// Requests in the background end with ctx.
	ctx        context.Context
	background sync.WaitGroup
}

type undo struct {
	at time.Time
	do func()
}

func simulate(t *testing.T, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 0))
	plan := drawScenario(r)
	if (*allDynamic || seed%dynamicEvery == 0) && !plan.OldRelease {
		plan.makeDynamic()
	}
	plan.Windows = *allWindows || seed%windowsEvery == 0
	var queued *queueModel
	queueRand := rand.New(rand.NewPCG(seed, 1))
	if (*allQueues || seed%queueEvery == 0) && !plan.OldRelease {
		queued = newQueueModel()
		plan.Intercept, plan.Settings = queued.watch, append(plan.Settings, queueSettings(queueRand, plan.minISR)...)
	}
	Run(t, plan.Layout, func(_ *testing.T, c *Cluster) {
		ctx, cancel := context.WithCancel(context.Background())
		s := &simulation{Cluster: c, scenario: plan, rand: r, ctx: ctx, claimed: map[*Machine]bool{}, lost: map[*Machine]*loss{}}
		defer func() {
			cancel()
			if s.pipeline != nil {
				s.pipeline.stop()
			}
			s.queue.stop()
			s.table.stop()
			for _, t := range s.topics {
				t.stopClients()
			}
			s.background.Wait()
		}()
		c.History.Add("seed %d: %d brokers, %d controllers, links up to %v, group protocol %s, %v",
			seed, plan.Brokers, plan.Controllers, plan.latency, plan.protocol, plan.Settings)
		s.operator.votes = map[ids.Node]bool{}
		s.createTopics()
		s.createPipelineTopics()
		s.table = s.startTable()
		s.queue = s.startQueue(s.topics[0], queued, queueRand)
		s.resetLatencies()
		s.pipeline = s.startPipeline(s.topics[0])

		for end := time.Now().Add(faultTime); time.Now().Before(end); s.step() {
			if r.Int64N(int64(plan.calm)) < int64(tick) {
				s.inject()
			}
			s.changeVoters()
		}
		c.History.Add("no more faults are injected")
		s.until("the faults have ended", func() error { return wantNone("faults in progress", len(s.undos)) })
		s.until("the cluster is upgraded", s.upgraded)
		s.until("the voters have changed", s.votersAgree)
		s.until("the cluster has recovered", s.recovered)
		s.table.stop()
		for _, t := range s.topics {
			t.stopProducing()
		}
		s.until("the clients have finished", s.drained)
		s.until("the queue is empty", s.queue.drained)
		s.queue.stop()
		s.pipeline.stop()
		s.until("every transaction has ended", s.transactionsEnded)
		s.until("the replicas of compacted topics agree", s.compactedAlike)
		s.until("the cluster has recovered", s.recovered)
		s.checkFinalLogs()
		s.must(s.checkCopy())
		if s.Tiered {
			s.checkFinalTier()
		}
	})
}

// step lets one tick pass, checks the cluster, and ends the faults that are due.
func (s *simulation) step() {
	time.Sleep(tick)
	synctest.Wait()
	s.checkInvariants()
	s.must(s.checkTable())
	s.must(s.queue.check())
	s.advanceTopics()
	s.must(s.advanceVoters())
	s.restartRolledBack()
	for i := 0; i < len(s.undos); i++ {
		if u := s.undos[i]; !time.Now().Before(u.at) {
			s.undos = slices.Delete(s.undos, i, i+1)
			i--
			u.do()
		}
	}
}

func (s *simulation) after(d time.Duration, do func()) {
	s.undos = append(s.undos, undo{time.Now().Add(d), do})
}

// until steps until the check passes.
func (s *simulation) until(goal string, check func() error) {
	s.T.Helper()
	for deadline := time.Now().Add(patience); ; s.step() {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			s.T.Fatalf("waited %v in vain until %s: %v", patience, goal, err)
		}
	}
}

func wantNone(what string, n int) error {
	if n > 0 {
		return fmt.Errorf("%d %s", n, what)
	}
	return nil
}

// recovered returns nil once every node serves and every replica is in sync.
func (s *simulation) recovered() error {
	if err := wantNone("nodes have yet to recover from a loss", len(s.lost)); err != nil {
		return err
	}
	for _, m := range s.Machines() {
		if err := m.Ready(); err != nil {
			return fmt.Errorf("node %d: %w", m.ID, err)
		}
	}
	image := s.Metadata()
	for _, t := range s.topics {
		if t.phase != serving {
			return fmt.Errorf("topic %s is being made again", t.name)
		}
	}
	for p := range image.Partitions() {
		if len(p.ISR) < len(p.Replicas) || len(p.Adding)+len(p.Removing) > 0 || p.Leader < 0 {
			return fmt.Errorf("%s is %s", image.Topic(p.ID.Topic).Describe(p.ID.Index), describe(p))
		}
	}
	return nil
}

func (s *simulation) drained() error {
	for _, t := range s.topics {
		if err := t.drained(); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
	}
	var issued []int
	for _, l := range s.pipeline.input.models {
		_, committed, _ := l.promises()
		issued = append(issued, committed)
	}
	return s.pipeline.model.balanced(issued)
}
