package admin_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/relay"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol/record"
)

// subject is one transport to three brokers, which have a topic t of two partitions.
type subject struct {
	*sim.Server
	cluster admin.Cluster
}

// overBothTransports runs a story once in-process and once over a client, each time on a new cluster.
func overBothTransports(t *testing.T, story func(*testing.T, *subject)) {
	for name, transport := range map[string]func(*sim.Server) admin.Cluster{
		"in-process": func(s *sim.Server) admin.Cluster { return relay.Admin(s.Fleet.Inspect()) },
		"client":     func(s *sim.Server) admin.Cluster { return admin.Client{Client: s.Client()} },
	} {
		t.Run(name, func(t *testing.T) {
			sim.RunServer(t, sim.ServerLayout{Brokers: 3}, func(t *testing.T, s *sim.Server) {
				cluster := transport(s)
				must.NoError(t, admin.CreateTopic(t.Context(), cluster, admin.NewTopic{Name: "t", Partitions: new(int32(2)), Factor: new(int32(3))}))
				time.Sleep(time.Second) // for all brokers to take up their replicas
				story(t, &subject{s, cluster})
			})
		})
	}
}

func (s *subject) partitions() []admin.Partition {
	s.T.Helper()
	topic, err := s.cluster.Topic(s.T.Context(), "t")
	must.NoError(s.T, err)
	return topic.Partitions
}

// write appends one batch to t-0.
func (s *subject) write(records int) admin.Produced {
	s.T.Helper()
	produced, err := admin.Produce(s.T.Context(), s.cluster,
		admin.Production{Topic: "t", Partition: new(int32(0)), Record: record.Record{Value: []byte("v")}, Acks: -1, Count: records})
	must.NoError(s.T, err)
	return produced
}

// beginTransaction leaves one record of an open transaction in t-0.
func (s *subject) beginTransaction() {
	s.T.Helper()
	client := s.Client(kgo.TransactionalID("writer"))
	must.NoError(s.T, client.BeginTransaction())
	must.NoError(s.T, client.ProduceSync(s.T.Context(), &kgo.Record{Topic: "t"}).FirstErr())
}
