package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/security"
)

const threeVoters = "controller.quorum.voters=1@h1:19092,2@h2:19092,3@h3:19092 "

// machine is a host with a disk, on which fleets run one after another.
type machine struct {
	t    *testing.T
	host *memnet.Host
	disk *vfs.Mem

	mu  sync.Mutex
	log bytes.Buffer
}

func newMachine(t *testing.T, network *memnet.Network, name string) *machine {
	return &machine{t: t, host: network.Host(name), disk: vfs.NewMem()}
}

func onOneMachine(t *testing.T, story func(*testing.T, *machine)) {
	synctest.Test(t, func(t *testing.T) { story(t, newMachine(t, memnet.New(), "h")) })
}

func (m *machine) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.log.Write(p)
}

func (m *machine) logged() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.log.String()
}

func (m *machine) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatalf("%v\n%s", err, m.logged())
	}
}

// options takes the settings as NAME=VALUE pairs parted by spaces.
func (m *machine) options(brokers, controllers int, settings string) Options {
	m.t.Helper()
	var values []source.Value
	for pair := range strings.FieldsSeq("log.dirs=data listeners=PLAINTEXT://h:9092 " + settings) {
		name, text, _ := strings.Cut(pair, "=")
		values = append(values, source.Value{Name: name, Text: text})
	}
	node, _, err := security.Load(values)
	m.check(err)
	return Options{
		Config: node, Brokers: brokers, Controllers: controllers,
		FS: m.disk, Network: m.host, Logger: slog.New(slog.NewTextHandler(m, nil)), HTTPAddr: "localhost:9080",
	}
}

func (m *machine) start(o Options) *Fleet {
	m.t.Helper()
	f, err := Start(o)
	m.check(err)
	m.t.Cleanup(func() { _ = f.Close() })
	return f
}

func (m *machine) await(f *Fleet) *Fleet {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), time.Minute)
	defer cancel()
	m.check(f.AwaitReady(ctx))
	m.check(f.Ready())
	return f
}

func (m *machine) run(brokers, controllers int) *Fleet {
	m.t.Helper()
	return m.await(m.start(m.options(brokers, controllers, "")))
}

// refuses checks that a start fails, changes no directory, and keeps nothing open.
func (m *machine) refuses(o Options, want string) {
	m.t.Helper()
	names, open := m.names(), m.disk.OpenFiles()
	f, err := Start(o)
	if err == nil {
		_ = f.Close()
	}
	if err == nil || !strings.Contains(err.Error(), want) {
		m.t.Errorf("got %v\nwant %s", err, want)
	}
	if !slices.Equal(m.names(), names) || m.disk.OpenFiles() != open {
		m.t.Errorf("the refusal changed %q to %q, or %d open files to %d", names, m.names(), open, m.disk.OpenFiles())
	}
}

func (m *machine) names() (names []string) {
	entries, _ := m.disk.List("data") // a missing directory has no names
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return names
}

func (m *machine) admin(addr string) *kadm.Client {
	m.t.Helper()
	client, err := kadm.NewOptClient(kgo.SeedBrokers(addr), kgo.Dialer(func(ctx context.Context, _, addr string) (net.Conn, error) {
		return m.host.Dial(ctx, addr)
	}))
	m.check(err)
	m.t.Cleanup(client.Close)
	return client
}

func (m *machine) metadata(addr string) kadm.Metadata {
	m.t.Helper()
	metadata, err := m.admin(addr).Metadata(m.t.Context())
	m.check(err)
	return metadata
}

func brokersOf(metadata kadm.Metadata) (brokers []string) {
	for _, b := range metadata.Brokers {
		brokers = append(brokers, fmt.Sprintf("%d@%s:%d", b.NodeID, b.Host, b.Port))
	}
	return brokers
}

func expect(t *testing.T, got []string, want string) {
	t.Helper()
	if strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestEveryBrokerListsTheOthersOnceReady(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		f := m.await(m.start(m.options(3, 3, "node.id=5")))
		expect(t, f.Addrs(), "h:9092 h:9093 h:9094")
		for _, addr := range f.Addrs() {
			expect(t, brokersOf(m.metadata(addr)), "5@h:9092 6@h:9093 7@h:9094")
		}
		expect(t, m.names(), "broker5 broker6 broker7 controller1001 controller1002 controller1003 http-token lock metrics-token")
		m.check(f.Close())
		if err := f.Ready(); !errors.Is(err, errStopping) || m.disk.OpenFiles() != 0 {
			t.Errorf("after Close, Ready gives %v and %d files are open", err, m.disk.OpenFiles())
		}
	})
}

// A controller that outlived a broker would fence it, and the cluster would start again with a smaller ISR.
func TestControllersStopBeforeTheBrokers(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		f := m.run(3, 0)
		synctest.Wait()
		dialled := errors.New("the controller wrote nothing as it stopped")
		m.disk.Intercept(func(_ vfs.Op, path string) error {
			if strings.Contains(path, "controller1001") {
				time.Sleep(time.Second)
				var conn net.Conn
				conn, dialled = m.host.Dial(t.Context(), "h:9092")
				if dialled == nil {
					conn.Close()
				}
			}
			return nil
		})
		m.check(f.Close())
		m.check(dialled)
		if strings.Contains(m.logged(), "level=WARN") {
			t.Error(m.logged())
		}
	})
}

func TestAClusterGrowsButDoesNotShrink(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		f := m.run(0, 0)
		_, err := m.admin("h:9092").CreateTopic(t.Context(), 1, 1, nil, "kept")
		m.check(err)
		cluster := m.metadata("h:9092").Cluster
		m.check(f.Close())

		for _, size := range []struct{ brokers, controllers int }{{2, 0}, {3, 3}, {3, 3}} {
			f = m.run(size.brokers, size.controllers)
			got := m.metadata("h:9093")
			if got.Cluster != cluster || len(got.Brokers) != size.brokers || !got.Topics.Has("kept") {
				t.Fatalf("%+v: got %+v, want cluster %s with its topic", size, got, cluster)
			}
			m.check(f.Close())
		}
		if names := m.names(); slices.Contains(names, "broker1") || !slices.Contains(names, "broker3") {
			t.Errorf("want broker 1 in the directory itself, got %q", names)
		}

		const remedy = "start with --node-id 1 --brokers 3 --controllers 3"
		m.refuses(m.options(2, 3, ""), "leave out broker3: "+remedy)
		m.refuses(m.options(3, 0, ""), "leave out controller1003: "+remedy)
		m.refuses(m.options(0, 0, ""), remedy)
		m.refuses(m.options(0, 0, "controller.quorum.voters=1@h:19092"), remedy+" and no --voters")
	})
}

func TestAWipedNodeRejoinsItsCluster(t *testing.T) {
	for wiped, controllers := range map[string]int{"broker2": 1, "controller1002": 3} {
		onOneMachine(t, func(t *testing.T, m *machine) {
			f := m.run(2, controllers)
			cluster := m.metadata("h:9092").Cluster
			m.check(f.Close())
			m.check(m.disk.RemoveAll(filepath.Join("data", wiped)))
			m.run(2, controllers)
			if got := m.metadata("h:9093").Cluster; got != cluster {
				t.Errorf("without %s the cluster is %s, want %s", wiped, got, cluster)
			}
		})
	}
}

func TestARefusedStartTakesNothing(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		for addr, want := range map[string]string{"h:9094": "broker 3 cannot bind its listener PLAINTEXT", "h:9080": "the console cannot bind"} {
			taken, err := m.host.Listen(addr)
			m.check(err)
			m.refuses(m.options(3, 0, ""), want)
			taken.Close()
		}
		expect(t, m.names(), "")

		f := m.run(2, 0)
		second := m.options(2, 0, "listeners=PLAINTEXT://h:0")
		second.HTTPAddr = ""
		m.refuses(second, "data directory data is locked")
		m.check(f.Close())

		held, err := datadir.Open(m.disk, filepath.Join("data", "controller1001"), 1001)
		m.check(err)
		m.refuses(m.options(3, 0, ""), "controller1001 is locked")
		m.check(held.Close())
		m.run(3, 0) // every port and lock was given back
	})
}

func TestImpossiblePlans(t *testing.T) {
	const two = "listener.security.protocol.map=A:PLAINTEXT,PLAINTEXT:PLAINTEXT listeners=PLAINTEXT://h:10,A://h:12 "
	onOneMachine(t, func(_ *testing.T, m *machine) {
		m.refuses(m.options(65, 0, ""), "--brokers must be between 1 and 64")
		m.refuses(m.options(1, 10, ""), "--controllers must be between 1 and 9")
		m.refuses(m.options(3, 0, threeVoters), "drop one or the other")
		m.refuses(m.options(2, 0, "node.id=1000"), "run into the controllers'")
		m.refuses(m.options(2, 0, "node.id=2147483647"), "run out of ids")
		m.refuses(m.options(2, 0, "listeners=PLAINTEXT://h:65535"), "broker 2 would need port 65536")
		m.refuses(m.options(3, 0, two), "listener A of broker 1 and listener PLAINTEXT of broker 3 would share port 12")
		m.refuses(m.options(2, 0, two+"advertised.listeners=A://h:11"), "would share port 11")
		m.run(2, 0)
	})
}

func TestListenersCountUp(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		f := m.await(m.start(m.options(2, 0, "listener.security.protocol.map=A:PLAINTEXT,PLAINTEXT:PLAINTEXT "+
			"listeners=PLAINTEXT://h:0,A://h:20 advertised.listeners=A://localhost:20")))
		expect(t, brokersOf(m.metadata("h:21")), "1@localhost:20 2@localhost:21")
		expect(t, brokersOf(m.metadata(f.Addrs()[0])), "1@"+f.Addrs()[0]+" 2@"+f.Addrs()[1])
	})
}

func TestATakenOptionalConsoleIsAWarning(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		_, err := m.host.Listen("h:9080")
		m.check(err)
		o := m.options(0, 0, "")
		o.HTTPOptional = true
		if f := m.await(m.start(o)); f.HTTPAddr() != "" || !strings.Contains(m.logged(), "running without HTTP") {
			t.Errorf("the console is at %q, and the log says:\n%s", f.HTTPAddr(), m.logged())
		}
	})
}

func TestVotersWaitForEachOtherAndHandOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := memnet.New()
		var fleets []*Fleet
		start := func(id int) *machine {
			m := newMachine(t, network, fmt.Sprint("h", id))
			fleets = append(fleets, m.start(m.options(0, 0, threeVoters+fmt.Sprintf("node.id=%d listeners=PLAINTEXT://h%[1]d:9092", id))))
			return m
		}
		m := start(1)
		time.Sleep(firstReport + time.Second)
		if err := fleets[0].Ready(); err == nil || !strings.Contains(m.logged(), "not ready yet") {
			t.Fatalf("alone, Ready gives %v and the log says:\n%s", err, m.logged())
		}
		start(2)
		start(3)
		for _, f := range fleets {
			m.await(f)
		}
		time.Sleep(time.Second)
		_, err := m.admin("h2:9092").CreateTopic(t.Context(), 3, 3, nil, "t")
		m.check(err)

		m.check(fleets[0].Close())
		for _, p := range m.metadata("h2:9092").Topics["t"].Partitions {
			if p.Leader != 2 && p.Leader != 3 {
				t.Errorf("after node 1 has stopped, partition %d is led by %d", p.Partition, p.Leader)
			}
		}
	})
}

func TestAFailedNodeEndsTheFleet(t *testing.T) {
	onOneMachine(t, func(t *testing.T, m *machine) {
		m.check(m.run(1, 1).Close())
		o := m.options(0, 0, "log.dirs="+filepath.Join("data", "broker1")) // a member, started without its cluster
		f, err := Start(o)
		if err == nil {
			defer f.Close() //nolint:errcheck // the node has failed already
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			err = f.AwaitReady(ctx)
		}
		if err == nil || !strings.HasPrefix(err.Error(), "node 1: ") || !strings.Contains(err.Error(), "started alone") {
			t.Errorf("got %v", err)
		}
	})
}
