package admin_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/node/fleet"
	"github.com/kserve-broker/kserve/internal/observe/relay"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol/record"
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
				must.NoError(t, admin.CreateTopic(t.Context(), r.cluster, admin.NewTopic{Name: "t", Partitions: new(int32(2)), Factor: new(int32(3))}))
				time.Sleep(time.Second) // for all brokers to take up their replicas
				story(t, r)
			})
		})
	}
}

func start(t *testing.T) *rig {
	p := sim.NewProcess(t, memnet.New(), "h", "offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1")
	p.Options.Brokers = 3
	p.Start()
	must.NoError(t, p.AwaitReady())
	client := sim.NewClient(t, p, kgo.TransactionalID("writer"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	return &rig{t: t, fleet: p.Fleet, client: client}
}

func (r *rig) partitions() []admin.Partition {
	r.t.Helper()
	topic, err := r.cluster.Topic(r.t.Context(), "t")
	must.NoError(r.t, err)
	return topic.Partitions
}

// write appends one batch to t-0.
func (r *rig) write(records int) admin.Produced {
	r.t.Helper()
	produced, err := admin.Produce(r.t.Context(), r.cluster,
		admin.Production{Topic: "t", Partition: new(int32(0)), Record: record.Record{Value: []byte("v")}, Acks: -1, Count: records})
	must.NoError(r.t, err)
	return produced
}

// beginTransaction leaves one record of an open transaction in t-0.
func (r *rig) beginTransaction() {
	r.t.Helper()
	must.NoError(r.t, r.client.BeginTransaction())
	must.NoError(r.t, r.client.ProduceSync(r.t.Context(), &kgo.Record{Topic: "t"}).FirstErr())
}
