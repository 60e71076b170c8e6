package handlers_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// consumerFleet runs real consumers of the topic "wide", and fails if two own a partition at once.
type consumerFleet struct {
	*consumerStory
	mu     sync.Mutex
	owners map[int32]int
	// read counts how often each value was consumed.
	read    map[string]int
	started int
}

const fleetPartitions = 6

// start runs a consumer until the function returned is called.
func (f *consumerFleet) start(opts ...kgo.Opt) (stop func()) {
	f.started++
	me := f.started
	move := func(gained bool) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			if !gained {
				time.Sleep(7 * time.Second) // longer than it takes the next owner to ask
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			for _, p := range partitions["wide"] {
				switch owner := f.owners[p]; {
				case !gained:
					delete(f.owners, p)
				case owner != 0 && owner != me:
					f.t.Errorf("consumer %d got partition %d, which %d owns", me, p, owner)
				default:
					f.owners[p] = me
				}
			}
		}
	}
	client := f.c.Client(append(opts, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("wide"), kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(move(true)), kgo.OnPartitionsRevoked(move(false)), kgo.OnPartitionsLost(move(false)))...)
	ctx, cancel := context.WithCancel(context.Background())
	var polling sync.WaitGroup
	polling.Go(func() {
		for ctx.Err() == nil {
			records := client.PollFetches(ctx).Records()
			if err := client.CommitRecords(context.Background(), records...); err != nil {
				f.t.Errorf("consumer %d commits: %v", me, err)
			}
			f.mu.Lock()
			for _, r := range records {
				f.read[string(r.Value)]++
			}
			f.mu.Unlock()
		}
	})
	stop = sync.OnceFunc(func() {
		cancel()
		polling.Wait()
		client.Close()
	})
	f.t.Cleanup(stop)
	return stop
}

// settle waits until three consumers share the topic evenly, and has them read one new record
// from each partition, and nothing twice.
func (f *consumerFleet) settle(listed string) {
	f.c.Eventually(func() error {
		state := f.listed()
		f.mu.Lock()
		defer f.mu.Unlock()
		loads := map[int]int{}
		for _, owner := range f.owners {
			loads[owner]++
		}
		if state != listed || loads[f.started] != 2 || loads[f.started-1] != 2 || loads[f.started-2] != 2 {
			return fmt.Errorf("the group is %s, and the owners are %v", state, f.owners)
		}
		return nil
	})
	f.mu.Lock()
	before := len(f.read)
	f.mu.Unlock()
	producer := f.c.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for p := range fleetPartitions {
		r := &kgo.Record{Topic: "wide", Partition: int32(p), Value: fmt.Append(nil, before+p)}
		if err := producer.ProduceSync(context.Background(), r).FirstErr(); err != nil {
			f.t.Fatal(err)
		}
	}
	f.c.Eventually(func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		for value := range before + fleetPartitions {
			if n := f.read[fmt.Sprint(value)]; n != 1 {
				return fmt.Errorf("record %d was read %d times", value, n)
			}
		}
		return nil
	})
}

func TestARollingRestartChangesProtocolAndBack(t *testing.T) {
	for name, balancer := range map[string]kgo.GroupBalancer{"eager": kgo.RangeBalancer(), "cooperative": kgo.CooperativeStickyBalancer()} {
		t.Run(name, func(t *testing.T) {
			runConsumerStory(t, threeBrokers, func(s *consumerStory) {
				s.create("wide", fleetPartitions)
				f := &consumerFleet{consumerStory: s, owners: map[int32]int{}, read: map[string]int{}}
				classic, modern := []kgo.Opt{kgo.Balancers(balancer)}, []kgo.Opt{kgo.Balancers(balancer), kgo.ServerSideBalancer()}
				running := []func(){f.start(classic...), f.start(classic...), f.start(classic...)}
				f.settle("classic Stable")
				for i, opts := range [][]kgo.Opt{modern, modern, modern, classic, classic, classic} {
					running = append(running, f.start(opts...))
					time.Sleep(30 * time.Second) // the newcomer takes a partition from a live owner
					running[i]()
					if i < 5 {
						f.settle("consumer Stable")
					} else {
						f.settle("classic Stable")
					}
					if i%2 == 0 {
						s.restart()
					}
				}
			})
		})
	}
}
