package kserve_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/kservetest"
)

// These tests show what a real client sees of each fault, on a topic t of one partition.

func newClient(t *testing.T, c *kserve.Cluster, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Addrs()...), kgo.Dialer(c.Dial), kgo.DefaultProduceTopic("t"), kgo.DisableClientMetrics(), kgo.MetadataMinAge(50 * time.Millisecond),
	}, opts...)...)
	must.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// once is a producer that shows each error, and so writes nothing twice.
func once(t *testing.T, c *kserve.Cluster, acks kgo.Acks) *kgo.Client {
	t.Helper()
	return newClient(t, c, kgo.DisableIdempotentWrite(), kgo.RecordRetries(0), kgo.RequiredAcks(acks), kgo.ProduceRequestTimeout(2*time.Second))
}

func write(t *testing.T, client *kgo.Client, value string) error {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	return client.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr()
}

// wantValues checks all that a consumer can read.
func wantValues(t *testing.T, c *kserve.Cluster, want ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	client := newClient(t, c, kgo.ConsumeTopics("t"))
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, "t")
	must.NoError(t, errors.Join(err, ends.Error()))
	var got []string
	for int64(len(got)) < ends["t"][0].Offset {
		fetches := client.PollFetches(ctx)
		must.NoError(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			got = append(got, string(r.Value))
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("read %q, want %q", got, want)
	}
}

// story is a cluster of three brokers in simulated time. One record has been written.
type story struct {
	*kserve.Cluster
	t                *testing.T
	leader, follower *kserve.Broker
	producer         *kgo.Client // idempotent, with acks=-1, and patient
}

func tell(t *testing.T, minISR string, tale func(t *testing.T, s story)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := kservetest.New(t, kserve.InMemory(), kserve.Brokers(3), kserve.Topic("t", 1, 3, "min.insync.replicas="+minISR))
		p, err := c.Partition("t", 0)
		must.NoError(t, err)
		s := story{c, t, c.Broker(p.Replicas[0]), c.Broker(p.Replicas[1]), newClient(t, c)}
		_, _, err = s.producer.ProducerID(t.Context())
		must.NoError(t, err)
		must.NoError(t, write(t, s.producer, "first"))
		tale(t, s)
	})
}

// wantISR checks the size of the ISR as the controller has it.
func (s story) wantISR(size int) {
	s.t.Helper()
	if p, err := s.Partition("t", 0); err != nil || len(p.ISR) != size {
		s.t.Fatalf("the partition is %+v, %v; want %d in sync", p, err, size)
	}
}

func (s story) wantLeaderMoved(moved bool) {
	s.t.Helper()
	if now, err := s.Leader("t", 0); err != nil || (now != s.leader) != moved {
		s.t.Fatalf("%v leads after %v: %v", now, s.leader, err)
	}
}

// healed ends all faults, and checks that the cluster is whole again and has just those values.
func (s story) healed(values ...string) {
	s.t.Helper()
	must.NoError(s.t, s.HealAll())
	time.Sleep(time.Minute)
	s.wantISR(3)
	if left := s.Faults(); len(left) > 0 {
		s.t.Errorf("still in force: %+v", left)
	}
	wantValues(s.t, s.Cluster, values...)
}

// takes writes a value, and checks how long the producer had to wait.
func (s story) takes(value string, least, most time.Duration) {
	s.t.Helper()
	start := time.Now()
	must.NoError(s.t, write(s.t, s.producer, value))
	if took := time.Since(start); took < least || took > most {
		s.t.Errorf("writing took %v, want %v to %v", took, least, most)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestAStoppedOrKilledLeaderIsReplacedAtOnce(t *testing.T) {
	for name, end := range map[string]func(*kserve.Broker) error{"stop": (*kserve.Broker).Stop, "kill": (*kserve.Broker).Kill} {
		t.Run(name, func(t *testing.T) {
			tell(t, "2", func(t *testing.T, s story) {
				must.NoError(t, end(s.leader))
				if _, err := s.Dial(t.Context(), "tcp", s.leader.Addr()); err == nil {
					t.Error("its port is still open")
				}
				s.takes("second", 0, 3*time.Second)
				s.wantLeaderMoved(true)
				s.wantISR(2)
				if f := s.Faults(); len(f) != 1 || f[0].Kind != name || f[0].Broker != s.leader {
					t.Errorf("the faults are %+v", f)
				}
				must.NoError(t, s.leader.Restart())
				s.healed("first", "second")
			})
		})
	}
}

func TestAPausedLeaderIsReplacedWhenItsSessionEnds(t *testing.T) {
	tell(t, "2", func(t *testing.T, s story) {
		must.NoError(t, s.leader.Pause())
		time.Sleep(5 * time.Second)
		s.wantLeaderMoved(false)
		s.takes("second", time.Second, time.Minute)
		s.wantLeaderMoved(true)
		s.healed("first", "second") // the copy that waited in its socket is not written again
	})
}

func TestALeaderCutFromItsPeersLosesOnlyWritesWithAcks1(t *testing.T) {
	tell(t, "2", func(t *testing.T, s story) {
		careless, careful := once(t, s.Cluster, kgo.LeaderAck()), once(t, s.Cluster, kgo.AllISRAcks())
		must.NoError(t, s.leader.CutFrom())
		must.NoError(t, write(t, careless, "lost"))
		wantError(t, write(t, careful, "unacknowledged"), kgo.ErrRecordRetries) // which is how it reports a timeout
		time.Sleep(15 * time.Second)
		s.wantLeaderMoved(true)
		s.healed("first")
	})
}

func TestALeaderCutFromClientsKeepsItsPlace(t *testing.T) {
	tell(t, "2", func(t *testing.T, s story) {
		must.NoError(t, s.leader.CutFromClients())
		done := make(chan error, 1)
		s.producer.Produce(t.Context(), kgo.StringRecord("second"), func(_ *kgo.Record, err error) { done <- err })
		time.Sleep(15 * time.Second)
		s.wantLeaderMoved(false)
		if len(done) > 0 {
			t.Fatal("the write was answered")
		}
		s.wantISR(3)
		must.NoError(t, s.leader.Heal())
		must.NoError(t, <-done)
		s.healed("first", "second")
	})
}

func TestAHeldFollowerHoldsTheWatermarkUntilItLeavesTheISR(t *testing.T) {
	tell(t, "2", func(t *testing.T, s story) {
		must.NoError(t, s.follower.HoldBack())
		must.NoError(t, write(t, once(t, s.Cluster, kgo.LeaderAck()), "second"))
		wantValues(t, s.Cluster, "first")
		s.takes("third", 25*time.Second, time.Minute)
		s.wantISR(2)
		s.healed("first", "second", "third")
	})
}

func TestTooFewInSyncReplicasRefuseAWrite(t *testing.T) {
	tell(t, "3", func(t *testing.T, s story) {
		must.NoError(t, s.follower.CutFrom(s.leader))
		must.NoError(t, write(t, once(t, s.Cluster, kgo.LeaderAck()), "second"))
		time.Sleep(time.Minute)
		s.wantISR(2)
		wantError(t, write(t, once(t, s.Cluster, kgo.AllISRAcks()), "refused"), kerr.NotEnoughReplicas)
		s.healed("first", "second")
	})
}

func TestAMovedLeaderSendsClientsOn(t *testing.T) {
	tell(t, "2", func(t *testing.T, s story) {
		must.NoError(t, s.MoveLeader("t", 0, s.follower))
		list := kmsg.NewPtrListOffsetsRequest()
		list.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{kmsg.NewListOffsetsRequestTopicPartition()}}}
		resp, err := list.RequestWith(t.Context(), s.producer.Broker(int(s.leader.ID())))
		must.NoError(t, err)
		wantError(t, kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode), kerr.NotLeaderForPartition)
		s.takes("second", 0, time.Second)
		time.Sleep(10 * time.Minute) // past the return to preferred leaders
		if leader, err := s.Leader("t", 0); leader != s.follower {
			t.Errorf("%v leads: %v", leader, err)
		}
		s.healed("first", "second")
	})
}

func TestAFullDiskIsAStorageError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := kservetest.New(t, kserve.InMemory(), kserve.Topic("t", 1, 1))
		must.NoError(t, write(t, once(t, c, kgo.AllISRAcks()), "first"))
		must.NoError(t, c.Broker(1).FillDisk())
		wantError(t, write(t, once(t, c, kgo.AllISRAcks()), "refused"), kerr.KafkaStorageError)
		must.NoError(t, c.HealAll())
		must.NoError(t, write(t, newClient(t, c, kgo.DisableIdempotentWrite()), "second"))
		wantValues(t, c, "first", "second")
	})
}

func TestRulesSpoilAWrite(t *testing.T) {
	for name, tc := range map[string]struct {
		rule  kserve.Rule
		plain []string // what a producer without idempotence leaves behind
	}{
		"an error before": {kserve.Rule{Error: "NOT_LEADER_OR_FOLLOWER"}, []string{"plain"}},
		"an error after":  {kserve.Rule{Error: "REQUEST_TIMED_OUT", After: true}, []string{"plain", "plain"}},
		"a drop before":   {kserve.Rule{Drop: true}, []string{"plain"}},
		"a drop after":    {kserve.Rule{Drop: true, After: true}, []string{"plain", "plain"}},
		"a delay":         {kserve.Rule{Delay: time.Second}, []string{"plain"}},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, "2", func(t *testing.T, s story) {
				tc.rule.API, tc.rule.Topic, tc.rule.Times = "Produce", "t", 1
				inject := func() {
					f, err := s.Inject(tc.rule)
					must.NoError(t, err)
					if *f.Rule != tc.rule || len(s.Faults()) != 1 {
						t.Errorf("in force: %+v", s.Faults())
					}
				}
				inject()
				s.takes("idempotent", tc.rule.Delay, 10*time.Second)
				inject()
				must.NoError(t, write(t, newClient(t, s.Cluster, kgo.DisableIdempotentWrite()), "plain"))
				if left := s.Faults(); len(left) > 0 {
					t.Errorf("the rule has not acted: %+v", left)
				}
				s.healed(append([]string{"first", "idempotent"}, tc.plain...)...)
			})
		})
	}
}

func TestARuleSparesOtherClients(t *testing.T) {
	tell(t, "2", func(t *testing.T, s story) {
		f, err := s.Inject(kserve.Rule{API: "Produce", ClientID: "victim", Error: "TOPIC_AUTHORIZATION_FAILED"})
		must.NoError(t, err)
		victim := newClient(t, s.Cluster, kgo.ClientID("victim"), kgo.DisableIdempotentWrite())
		wantError(t, write(t, victim, "refused"), kerr.TopicAuthorizationFailed)
		s.takes("second", 0, time.Second)
		if hits := s.Faults()[0].Hits; hits != 1 {
			t.Errorf("the rule has acted %d times", hits)
		}
		must.NoError(t, s.Heal(f))
		must.NoError(t, write(t, victim, "third"))
		s.healed("first", "second", "third")
		if _, err := s.Inject(kserve.Rule{Drop: true, Delay: time.Second}); err == nil {
			t.Error("a rule with two actions was taken")
		}
	})
}

func TestAControllerCanFailOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := kservetest.New(t, kserve.InMemory(), kserve.Brokers(2), kserve.Controllers(3))
		admin := kadm.NewClient(newClient(t, c))
		for _, controller := range c.Controllers() {
			must.NoError(t, controller.Kill())
			_, err := admin.CreateTopic(t.Context(), 1, 2, nil, "without-"+controller.String()[len("node "):])
			must.NoError(t, err)
			must.NoError(t, controller.Restart())
		}
		if topics, err := admin.ListTopics(t.Context()); len(topics) != 3 || len(c.Brokers()) != 2 {
			t.Errorf("the topics are %v: %v", topics.Names(), err)
		}
	})
}

func TestAProducerGoesOnAfterAReset(t *testing.T) {
	tell(t, "2", func(t *testing.T, s story) {
		must.NoError(t, s.follower.Kill())
		must.NoError(t, s.Reset())
		s.takes("anew", 0, 10*time.Second)
		s.healed("anew")
	})
}
