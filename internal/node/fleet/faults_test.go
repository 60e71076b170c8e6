package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/protocol"
)

// patient is a fleet with one partition, t-0, that is on all its brokers and led by the first.
type patient struct {
	*machine
	*Fleet
}

func admit(m *machine, o Options) patient {
	m.t.Helper()
	o.HTTPAddr = ""
	p := patient{m, m.await(m.start(o))}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 1, ReplicationFactor: int16(o.Brokers)}}
	_, err := p.Ask(m.t.Context(), ids.NoNode, req)
	m.check(err)
	m.check(p.MoveLeader(m.t.Context(), "t", 0, 1))
	return p
}

func withPatient(t *testing.T, brokers, controllers int, story func(*testing.T, patient)) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(t, memnet.New(), "127.0.0.1")
		p := admit(m, m.options(brokers, controllers, "listeners=PLAINTEXT://127.0.0.1:0 auto.leader.rebalance.enable=false"))
		story(t, p)
		m.check(p.Err())
		m.check(p.Close())
		if open := m.disk.OpenFiles(); open != 0 {
			t.Errorf("%d files are left open", open)
		}
	})
}

func (p patient) must(err error) {
	p.t.Helper()
	p.machine.check(err)
}

func (p patient) suffer(kind fault.Kind, node int32, from ...int32) fault.Fault {
	p.t.Helper()
	f, err := p.Inject(p.t.Context(), fault.Fault{Kind: kind, Broker: &node, From: from})
	p.must(err)
	return f
}

func (p patient) state() *metadata.Partition { return p.Metadata().TopicNamed("t").Partition(0) }

// after lets simulated time pass, and checks who is in sync then.
func (p patient) after(d time.Duration, isr ...ids.Node) {
	p.t.Helper()
	time.Sleep(d)
	if got := slices.Sorted(slices.Values(p.state().ISR)); !slices.Equal(got, isr) {
		p.t.Fatalf("after %v the ISR is %v, want %v\n%s", d, got, isr, p.logged())
	}
}

func (p patient) client(opts ...kgo.Opt) *kgo.Client {
	p.t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(p.Addrs()...), kgo.DefaultProduceTopic("t"), kgo.DisableIdempotentWrite(),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.DisableClientMetrics(),
		kgo.Dialer(func(ctx context.Context, _, addr string) (net.Conn, error) { return p.opts.Network.Dial(ctx, addr) }))...)
	p.must(err)
	return client
}

func (p patient) produce(value string, opts ...kgo.Opt) (offset int64, err error) {
	client := p.client(opts...)
	defer client.Close()
	r, err := client.ProduceSync(p.t.Context(), kgo.StringRecord(value)).First()
	return r.Offset, err
}

func (p patient) appends(value string, want int64) {
	p.t.Helper()
	if got, err := p.produce(value); err != nil || got != want {
		p.t.Fatalf("produced at %d (%v), want %d\n%s", got, err, want, p.logged())
	}
}

// request sends a request to the first broker over a new connection, and returns where its outcome arrives.
func (p patient) request(req kmsg.Request) (<-chan kmsg.Response, <-chan error) {
	client := protocol.NewClient(p.opts.Network, p.Addrs()[0], "test")
	answered, failed := make(chan kmsg.Response, 1), make(chan error, 1)
	go func() {
		defer client.Close()
		if resp, err := client.Do(p.t.Context(), req); err != nil {
			failed <- err
		} else {
			answered <- resp
		}
	}()
	return answered, failed
}

func fetchFromStart(wait time.Duration) *kmsg.FetchRequest {
	req, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = 1 << 20
	req.Version, req.MinBytes, req.MaxWaitMillis = 12, 1, int32(wait.Milliseconds())
	req.Topics = []kmsg.FetchRequestTopic{{Topic: "t", Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return req
}

func batchesOf(resp kmsg.Response) []byte {
	return resp.(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches
}

func TestABrokerGoesAndReturns(t *testing.T) {
	for kind, unclean := range map[fault.Kind]bool{fault.Kill: true, fault.Stop: false} {
		withPatient(t, 3, 0, func(t *testing.T, p patient) {
			p.appends("a", 0)
			f := p.suffer(kind, 1)
			p.after(100*time.Millisecond, 2, 3)
			if _, err := p.host.Dial(t.Context(), p.Addrs()[0]); !protocol.Refused(err) {
				t.Errorf("%s: a dial gives %v, want a refusal", kind, err)
			}
			if err := p.Ready(); err == nil || !strings.Contains(err.Error(), "ed by fault 1") {
				t.Errorf("%s: Ready gives %v", kind, err)
			}
			if again := p.suffer(kind, 1); again.ID != f.ID {
				t.Errorf("%s: the same fault has ids %d and %d", kind, f.ID, again.ID)
			}
			p.appends("b", 1)
			p.must(p.Heal(t.Context(), f.ID))
			p.must(p.Ready())
			p.after(time.Second, 1, 2, 3)
			p.must(p.MoveLeader(t.Context(), "t", 0, 1))
			resp, err := p.Ask(t.Context(), 1, fetchFromStart(0))
			p.must(err)
			if len(batchesOf(resp)) == 0 || p.state().Leader != 1 {
				t.Errorf("%s: broker 1 does not serve the records: %+v", kind, resp)
			}
			if log := p.logged(); strings.Contains(log, "unclean stop") != unclean || strings.Contains(log, vfs.ErrCut.Error()) {
				t.Errorf("%s: the log is\n%s", kind, log)
			}
		})
	}
}

func TestEveryNodeIsKilledAndRestarted(t *testing.T) {
	for _, size := range [][2]int{{1, 0}, {3, 1}, {3, 3}} {
		withPatient(t, size[0], size[1], func(t *testing.T, p patient) {
			p.appends("a", 0)
			for _, n := range p.Nodes() {
				p.suffer(fault.Kill, int32(n.ID))
			}
			if p.state() == nil {
				t.Error("the metadata is forgotten")
			}
			began := time.Now()
			for _, n := range p.Nodes() {
				p.must(p.Restart(t.Context(), n.ID))
			}
			if took := time.Since(began); took > 10*time.Second || len(p.Faults()) > 0 {
				t.Errorf("%v: the restarts took %v and left %v", size, took, p.Faults())
			}
			p.must(p.Ready())
			p.appends("b", 1)
			p.must(p.Restart(t.Context(), 1))
			p.appends("c", 2)
		})
	}
}

func TestSilenceHoldsRequestsAndAnswers(t *testing.T) {
	for kind, isr := range map[fault.Kind][]ids.Node{fault.Pause: {2, 3}, fault.CutClients: {1, 2, 3}} {
		withPatient(t, 3, 0, func(t *testing.T, p patient) {
			parked, parkedFailed := p.request(fetchFromStart(time.Second))
			synctest.Wait()
			f := p.suffer(kind, 1)
			fresh, freshFailed := p.request(kmsg.NewPtrApiVersionsRequest())
			p.after(25*time.Second, isr...)
			if len(parked)+len(parkedFailed)+len(fresh)+len(freshFailed) > 0 {
				t.Fatalf("%s: a client has heard from the broker", kind)
			}
			p.must(p.Heal(t.Context(), f.ID))
			p.must(p.Ready())
			p.after(2*time.Second, 1, 2, 3)
			if len(parked)+len(fresh) != 2 {
				t.Errorf("%s: %d and %d answers have come since the healing", kind, len(parked), len(fresh))
			}
		})
	}
}

func TestAFollowerFallsBehind(t *testing.T) {
	for name, tc := range map[string]struct {
		kind   fault.Kind
		node   int32
		from   []int32
		active bool
	}{
		"held":                   {fault.Hold, 3, nil, true},
		"cut from its leader":    {fault.Cut, 3, []int32{1}, true},
		"its leader cut from it": {fault.Cut, 1, []int32{3}, true},
		"cut from all":           {fault.Cut, 3, nil, false},
	} {
		withPatient(t, 3, 0, func(t *testing.T, p patient) {
			p.appends("a", 0)
			p.suffer(tc.kind, tc.node, tc.from...)
			_, err := p.produce("b", kgo.RequiredAcks(kgo.LeaderAck()))
			p.must(err)
			p.after(time.Second, 1, 2, 3)
			p.after(time.Minute, 1, 2)
			if got := p.Metadata().Broker(3).IsActive(); got != tc.active {
				t.Errorf("%s: active is %t", name, got)
			}
			if err := p.MoveLeader(t.Context(), "t", 0, 3); !errors.Is(err, apierr.ErrConflict) {
				t.Errorf("%s: making it the leader gives %v", name, err)
			}
			p.must(p.HealAll(t.Context()))
			p.must(p.Ready())
			p.after(5*time.Second, 1, 2, 3)
		})
	}
}

func TestAFullDiskRefusesRecordsUntilItIsHealed(t *testing.T) {
	withPatient(t, 1, 0, func(t *testing.T, p patient) {
		for next := range int64(2) { // without a log, and with one
			f := p.suffer(fault.FillDisk, 1)
			if _, err := p.produce("lost", kgo.RecordRetries(0)); !errors.Is(err, kerr.KafkaStorageError) {
				t.Errorf("got %v, want a storage error", err)
			}
			time.Sleep(time.Minute)
			p.must(p.Heal(t.Context(), f.ID))
			p.appends("kept", next)
		}
	})
}

func TestCloseWithAnyFaultInForce(t *testing.T) {
	for _, kind := range []fault.Kind{fault.Stop, fault.Kill, fault.Pause, fault.Cut, fault.CutClients, fault.Hold, fault.FillDisk} {
		withPatient(t, 3, 0, func(_ *testing.T, p patient) {
			p.appends("a", 0)
			p.suffer(kind, 2)
			if kind != fault.CutClients && kind != fault.Hold {
				p.suffer(kind, 1001)
			}
			time.Sleep(20 * time.Second)
		})
	}
}

func TestRestartEmpty(t *testing.T) {
	for _, size := range [][2]int{{1, 0}, {3, 1}, {3, 3}} {
		withPatient(t, size[0], size[1], func(t *testing.T, p patient) {
			for _, kind := range []fault.Kind{fault.CutClients, fault.Kill, fault.Pause, fault.FillDisk} {
				p.appends("a", 0)
				before := p.state()
				p.suffer(kind, 1)
				time.Sleep(20 * time.Second)
				began := time.Now()
				p.must(p.exclusively(t.Context(), func() error {
					defer p.holdClients()()
					return p.restartEmpty(t.Context())
				}))
				if took := time.Since(began); took > 100*time.Millisecond {
					t.Errorf("%v after %s: it waited for timers for %v", size, kind, took)
				}
				if now := p.state(); now.ID != before.ID || now.LeaderEpoch <= before.LeaderEpoch || len(now.ISR) != size[0] || len(p.Faults()) > 0 {
					t.Fatalf("%v after %s: %+v became %+v, with faults %v", size, kind, before, now, p.Faults())
				}
			}
			p.appends("a", 0)
		})
	}
}

func TestAnySequenceOfFaultsHeals(t *testing.T) {
	kinds := []fault.Kind{fault.Stop, fault.Kill, fault.Pause, fault.Cut, fault.CutClients, fault.Hold, fault.FillDisk}
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			size := [][2]int{{1, 0}, {3, 1}, {3, 3}}[seed%3]
			withPatient(t, size[0], size[1], func(t *testing.T, p patient) {
				r, nodes := rand.New(rand.NewPCG(seed, 0)), p.Nodes()
				p.appends("a", 0)
				for range 25 {
					node, inForce := nodes[r.IntN(len(nodes))].ID, p.Faults()
					var err error
					switch step := r.IntN(6); {
					case step == 0:
						err = p.Restart(t.Context(), node)
					case step < 3 && len(inForce) > 0:
						err = p.Heal(t.Context(), inForce[r.IntN(len(inForce))].ID)
					default:
						want := fault.Fault{Kind: kinds[r.IntN(len(kinds))], Broker: new(int32(node))}
						if want.Kind == fault.Cut && r.IntN(2) == 0 {
							want.From = []int32{int32(nodes[r.IntN(len(nodes))].ID)}
						}
						_, err = p.Inject(t.Context(), want)
					}
					if err != nil && !errors.Is(err, apierr.ErrConflict) && !errors.Is(err, apierr.ErrInvalid) {
						t.Fatalf("%v\n%s", err, p.logged())
					}
					time.Sleep(time.Duration(r.IntN(3)) * time.Duration(r.IntN(3000)) * time.Millisecond)
				}
				p.must(p.HealAll(t.Context()))
				p.must(p.Ready())
				p.appends("b", 1)
			})
		})
	}
}

func TestANodeWithPeersInOtherProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := memnet.New()
		var nodes []patient
		for id := 1; id <= 3; id++ {
			m := newMachine(t, network, fmt.Sprint("h", id))
			nodes = append(nodes, patient{m, m.start(m.options(0, 0, threeVoters+fmt.Sprintf("node.id=%d listeners=PLAINTEXT://h%[1]d:9092", id)))})
		}
		for _, p := range nodes {
			p.await(p.Fleet)
		}
		first := nodes[0]
		_, err := first.Inject(t.Context(), fault.Fault{Kind: fault.Cut, Broker: new(int32(1))})
		if emptied := first.Reset(t.Context()); !errors.Is(err, apierr.ErrConflict) || !errors.Is(emptied, apierr.ErrConflict) {
			t.Errorf("a cut gives %v, and a reset %v", err, emptied)
		}
		for i, p := range nodes {
			p.suffer(fault.Kill, int32(i+1))
		}
		for _, p := range nodes {
			p.must(p.HealAll(t.Context()))
		}
		time.Sleep(10 * time.Second)
		for _, p := range nodes {
			p.must(p.Ready())
		}
	})
}

func TestFaultsAreRefused(t *testing.T) {
	withPatient(t, 2, 0, func(t *testing.T, p patient) {
		p.suffer(fault.Kill, 2)
		inject := func(f fault.Fault) error {
			_, err := p.Inject(t.Context(), f)
			return err
		}
		node := func(id int32) *int32 { return &id }
		for _, tc := range []struct {
			err, class error
			text       string
		}{
			{inject(fault.Fault{Kind: "melt"}), apierr.ErrInvalid, "choose one of [stop kill"},
			{inject(fault.Fault{Kind: fault.Kill}), apierr.ErrInvalid, "needs a broker"},
			{inject(fault.Fault{Kind: fault.Kill, Broker: node(7)}), apierr.ErrNotFound, "runs [1 2 1001]"},
			{inject(fault.Fault{Kind: fault.Kill, Broker: node(1), Topic: "t"}), apierr.ErrInvalid, "takes no topic"},
			{inject(fault.Fault{Kind: fault.Drop, From: []int32{1}}), apierr.ErrInvalid, "takes no from"},
			{inject(fault.Fault{Kind: fault.Cut, Broker: node(1), From: []int32{1}}), apierr.ErrInvalid, "from itself"},
			{inject(fault.Fault{Kind: fault.Cut, Broker: node(1), From: []int32{9}}), apierr.ErrNotFound, "no node 9"},
			{inject(fault.Fault{Kind: fault.Hold, Broker: node(1001)}), apierr.ErrInvalid, "only a controller"},
			{inject(fault.Fault{Kind: fault.Pause, Broker: node(2)}), apierr.ErrConflict, "killed by fault 1"},
			{p.Heal(t.Context(), 2), apierr.ErrNotFound, "no fault 2"},
			{p.MoveLeader(t.Context(), "u", 0, 1), apierr.ErrNotFound, `no topic "u"`},
			{p.MoveLeader(t.Context(), "t", 1, 1), apierr.ErrNotFound, "no partition 1"},
			{p.MoveLeader(t.Context(), "t", 0, 3), apierr.ErrInvalid, "no replica"},
		} {
			if !errors.Is(tc.err, tc.class) || !strings.Contains(tc.err.Error(), tc.text) {
				t.Errorf("got %v, want %q as %q", tc.err, tc.text, tc.class)
			}
		}
		for i := 1; i < maxFaults; i++ {
			p.must(inject(fault.Fault{Kind: fault.Drop, ClientID: fmt.Sprint(i)}))
		}
		p.must(inject(fault.Fault{Kind: fault.Drop, ClientID: "1"})) // in force already
		if err := inject(fault.Fault{Kind: fault.Drop, ClientID: "more"}); !errors.Is(err, apierr.ErrConflict) {
			t.Errorf("past the limit, got %v", err)
		}
	})
}

func TestFaultsOnRealSocketsAndFiles(t *testing.T) {
	m := &machine{t: t}
	o := m.options(3, 0, "listeners=PLAINTEXT://127.0.0.1:0")
	o.Config.DataDir, o.FS, o.Network = t.TempDir(), vfs.Ephemeral(), protocol.TCP{}
	p := admit(m, o)
	large := strings.Repeat("x", 500<<10) // for sendfile
	p.appends(large, 0)

	pause := p.suffer(fault.Pause, 1)
	answered, failed := p.request(fetchFromStart(0))
	p.must(p.Heal(t.Context(), pause.ID))
	select {
	case resp := <-answered:
		if !bytes.Contains(batchesOf(resp), []byte(large)) {
			t.Error("the fetch lacks the record")
		}
	case err := <-failed:
		t.Fatal(err)
	}

	p.suffer(fault.Kill, 1)
	if _, err := o.Network.Dial(t.Context(), p.Addrs()[0]); !protocol.Refused(err) {
		t.Errorf("a dial gives %v, want a refusal", err)
	}
	p.must(p.awaitServing(t.Context(), func(image *metadata.Image) bool { return !image.Broker(1).Live() }))
	p.appends("b", 1)
	p.must(p.Restart(t.Context(), 1))
	began := time.Now()
	p.must(p.exclusively(t.Context(), func() error { return p.restartEmpty(t.Context()) }))
	t.Logf("emptied in %v", time.Since(began))
	p.appends("c", 0)
	p.must(p.Close())
}
