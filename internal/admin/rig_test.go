package admin_test

import (
	"context"
	"log/slog"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/vfs"
	configsource "github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/node/fleet"
	"github.com/kserve-broker/kserve/internal/observe/relay"
	"github.com/kserve-broker/kserve/protocol/record"
	"github.com/kserve-broker/kserve/security"
)

// rig is three brokers in simulated time, with a topic t of two partitions.
type rig struct {
	t     *testing.T
	fleet *fleet.Fleet
	// cluster is the transport under test. The client is for what a test does beside it.
	cluster admin.Cluster
	client  *kgo.Client
}

// overBothTransports runs a story once in-process and once over a client, each time on a new cluster.
func overBothTransports(t *testing.T, story func(*testing.T, *rig)) {
	for name, transport := range map[string]func(*rig) admin.Cluster{
		"in-process": func(r *rig) admin.Cluster { return relay.Admin(r.fleet.Inspect()) },
		"client":     func(r *rig) admin.Cluster { return admin.Client{Client: r.client} },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := start(t)
				r.cluster = transport(r)
				check(t, admin.CreateTopic(t.Context(), r.cluster, admin.NewTopic{Name: "t", Partitions: new(int32(2)), Factor: new(int32(3))}))
				time.Sleep(time.Second) // for all brokers to take up their replicas
				story(t, r)
			})
		})
	}
}

func start(t *testing.T) *rig {
	node, _, err := security.Load([]configsource.Value{
		{Name: "log.dirs", Text: "/data"},
		{Name: "offsets.topic.num.partitions", Text: "1"},
		{Name: "transaction.state.log.num.partitions", Text: "1"},
	})
	check(t, err)
	host := memnet.New().Host("127.0.0.1")
	r := &rig{t: t}
	r.fleet, err = fleet.Start(fleet.Options{Config: node, Brokers: 3, FS: vfs.NewMem(), Network: host, Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	t.Cleanup(func() { _ = r.fleet.Close() })
	check(t, r.fleet.AwaitReady(t.Context()))
	r.client, err = kgo.NewClient(kgo.SeedBrokers(r.fleet.Addrs()...), kgo.DisableClientMetrics(), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.TransactionalID("writer"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.Dialer(func(ctx context.Context, _, addr string) (net.Conn, error) { return host.Dial(ctx, addr) }))
	check(t, err)
	t.Cleanup(r.client.Close)
	return r
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) partitions() []admin.Partition {
	r.t.Helper()
	topic, err := r.cluster.Topic(r.t.Context(), "t")
	check(r.t, err)
	return topic.Partitions
}

// write appends one batch to t-0.
func (r *rig) write(records int) admin.Produced {
	r.t.Helper()
	produced, err := admin.Produce(r.t.Context(), r.cluster,
		admin.Production{Topic: "t", Partition: new(int32(0)), Record: record.Record{Value: []byte("v")}, Acks: -1, Count: records})
	check(r.t, err)
	return produced
}

// beginTransaction leaves one record of an open transaction in t-0.
func (r *rig) beginTransaction() {
	r.t.Helper()
	check(r.t, r.client.BeginTransaction())
	check(r.t, r.client.ProduceSync(r.t.Context(), &kgo.Record{Topic: "t"}).FirstErr())
}
