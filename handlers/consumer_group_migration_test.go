package handlers_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

// classicConsumer is a cooperative member of the classic protocol in a [consumerStory].
type classicConsumer struct {
	*consumerStory
	id         string
	instance   *string
	generation int32
}

func (m *classicConsumer) join(owned ...int32) string {
	subscription := kmsg.ConsumerMemberMetadata{
		Version: 1, Topics: []string{"t"}, OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "t", Partitions: owned}},
	}
	return m.joinWith("consumer", "cooperative-sticky", subscription.AppendTo(nil))
}

func (m *classicConsumer) joinWith(protocolType, protocol string, metadata []byte) string {
	resp := sim.Ask[*kmsg.JoinGroupResponse](m.coordinator(), &kmsg.JoinGroupRequest{
		Version: 9, Group: "g", MemberID: m.id, InstanceID: m.instance, SessionTimeoutMillis: 30_000, RebalanceTimeoutMillis: 10_000,
		ProtocolType: protocolType, Protocols: []kmsg.JoinGroupRequestProtocol{{Name: protocol, Metadata: metadata}},
	})
	m.id, m.generation = resp.MemberID, resp.Generation
	if resp.ErrorCode == kerr.MemberIDRequired.Code {
		return m.joinWith(protocolType, protocol, metadata)
	}
	if resp.ErrorCode != 0 {
		return codeText(resp.ErrorCode)
	}
	return fmt.Sprint(resp.Generation)
}

// sync returns the member's partitions. If it leads, it gives itself those named.
func (m *classicConsumer) sync(userData []byte, partitions ...int32) string {
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "t", Partitions: partitions}}, UserData: userData}
	resp := sim.Ask[*kmsg.SyncGroupResponse](m.coordinator(), &kmsg.SyncGroupRequest{
		Version: 4, Group: "g", MemberID: m.id, InstanceID: m.instance, Generation: m.generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.id, MemberAssignment: assignment.AppendTo(nil)}},
	})
	var got kmsg.ConsumerMemberAssignment
	if resp.ErrorCode != 0 || got.ReadFrom(resp.MemberAssignment) != nil {
		return codeText(resp.ErrorCode)
	}
	return fmt.Sprint(got.Topics)
}

func (m *classicConsumer) heartbeat() string {
	req := &kmsg.HeartbeatRequest{Version: 4, Group: "g", MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
	return codeText(sim.Ask[*kmsg.HeartbeatResponse](m.coordinator(), req).ErrorCode)
}

// classicOwner starts a classic group whose one member has both partitions in generation 1.
func (s *consumerStory) classicOwner() *classicConsumer {
	m := &classicConsumer{consumerStory: s}
	m.join()
	s.want("the classic member's assignment", m.sync(nil, 0, 1), "[{t [0 1]}]")
	return m
}

func TestAGroupUpgradesAndDowngradesWithAClassicMemberInIt(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		old := s.classicOwner()
		wantCode(s.t, "describing a classic group", s.described(1).ErrorCode, kerr.GroupIDNotFound)
		s.want("a heartbeat to a classic group", s.beat("a", 1), "GROUP_ID_NOT_FOUND")
		s.want("a joins", s.beat("a", 0), "2 {}")
		s.restart()
		s.want("the classic member is called", old.heartbeat(), "REBALANCE_IN_PROGRESS")
		s.want("it commits", s.commit(8, old.id, 1, 0), "no error")
		s.want("it joins with both", old.join(0, 1), "1")
		s.want("it is to keep one", old.sync(nil), "[{t [0]}]")
		s.want("a waits", s.beat("a", 2), "2")
		s.want("it joins with one", old.join(0), "2")
		s.want("it keeps that", old.sync(nil), "[{t [0]}]")
		s.want("it is at rest", old.heartbeat(), "no error")
		s.want("a takes over", s.beat("a", 2), "2 {t[1]}")
		s.want("upgraded", s.listed(), "consumer Stable")

		s.want("another assignor", (&classicConsumer{consumerStory: s}).joinWith("consumer", "range", make([]byte, 10)), "INCONSISTENT_GROUP_PROTOCOL")
		s.want("a malformed subscription", (&classicConsumer{consumerStory: s}).joinWith("consumer", "cooperative-sticky", []byte{0}), "INCONSISTENT_GROUP_PROTOCOL")
		s.want("a's id in the classic protocol", (&classicConsumer{consumerStory: s, id: "a", generation: 2}).heartbeat(), "UNKNOWN_MEMBER_ID")

		s.beat("a", -1)
		s.restart()
		s.want("downgraded", s.listed(), "classic PreparingRebalance")
		s.want("the classic member is called again", old.heartbeat(), "REBALANCE_IN_PROGRESS")
		s.want("it joins a classic generation", old.join(0), "3")
		s.want("it assigns", old.sync(nil, 0, 1), "[{t [0 1]}]")
		s.want("the offset", s.fetch(nil, -1), "7")
	})
}

func TestAnUpgradeBetweenCooperativeRoundsWaitsForTheRevocation(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		old := s.classicOwner()
		old.join(0, 1)
		old.sync(nil, 0)
		s.want("a joins while partition 1 is being revoked", s.beat("a", 0), "3 {}")
		s.want("the classic member is called", old.heartbeat(), "REBALANCE_IN_PROGRESS")
		time.Sleep(11 * time.Second)
		s.want("it has not come in time", old.heartbeat(), "UNKNOWN_MEMBER_ID")
		s.want("a gets all", s.beat("a", 3), "4 {t[0 1]}")
	})
}

func TestAStaticMemberChangesProtocolInItsPlace(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		old := &classicConsumer{consumerStory: s, instance: new("i")}
		old.join()
		old.sync(nil, 0, 1)
		s.want("it returns with the new protocol", s.beat("a", 0, asInstance("i")), "1 {t[0 1]}")
		s.want("its former self", old.heartbeat(), "FENCED_INSTANCE_ID")
		old.id = ""
		s.want("it returns with the classic protocol", old.join(), "1")
		s.want("its partitions", old.sync(nil), "[{t [0 1]}]")
		s.want("the group", s.listed(), "classic PreparingRebalance")
	})
}

func TestAnUpgradeAssignsWhatTheClassicLeaderLeftOut(t *testing.T) {
	runConsumerStory(t, oneBroker, func(s *consumerStory) {
		old := &classicConsumer{consumerStory: s, instance: new("i")}
		old.join()
		old.sync(nil, 0)
		s.want("it returns with the new protocol", s.beat("a", 0, asInstance("i")), "2 {t[0 1]}")
	})
}

func TestMigrationPolicies(t *testing.T) {
	for policy, want := range map[string][2]string{
		"upgrade":   {"2 {}", "consumer Assigning"},
		"downgrade": {"GROUP_ID_NOT_FOUND", "classic Stable"},
		"DISABLED":  {"GROUP_ID_NOT_FOUND", "classic Stable"},
	} {
		runConsumerStory(t, oneBroker, func(s *consumerStory) {
			s.classicOwner()
			s.want(policy+": joining", s.beat("a", 0), want[0])
			s.beat("a", -1)
			s.want(policy+": after leaving", s.listed(), want[1])

			time.Sleep(time.Minute)
			s.commit(9, "", -1, 0)
			wantCode(s.t, policy+": joining the empty group", s.rawBeat("b", 0).ErrorCode, nil)
			s.beat("b", -1)
			s.classicOwner()
			s.restart()
			s.want(policy+": converted twice", s.listed()+" "+s.fetch(nil, -1), "classic Stable 7")
		}, "group.consumer.migration.policy="+policy)
	}
}

func TestOnlyPlainConsumersAreUpgraded(t *testing.T) {
	for protocolType, userData := range map[string][]byte{"connect": nil, "consumer": []byte("tasks")} {
		runConsumerStory(t, oneBroker, func(s *consumerStory) {
			old := &classicConsumer{consumerStory: s}
			old.joinWith(protocolType, "own", make([]byte, 10))
			old.sync(userData)
			s.want(protocolType, s.beat("a", 0), "GROUP_ID_NOT_FOUND")
			s.want(protocolType+" goes on", old.heartbeat(), "no error")
		})
	}
}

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
