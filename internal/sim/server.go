package sim

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/node/fleet"
)

// clientLatency is how long bytes take between a client and a server. Without any, a client that is always
// busy would keep simulated time from moving.
const clientLatency = 500 * time.Microsecond

// ServerLayout says what a [Server] is made of. The zero value is one broker without topics.
type ServerLayout struct {
	// Brokers and Controllers mean what --brokers and --controllers do.
	Brokers, Controllers int
	// Topics are written as for --topic: NAME[:PARTITIONS[:REPLICAS]].
	Topics []string
	// Seed is the text of a seed file, for what Topics cannot say.
	Seed string
	// Settings are NAME=VALUE pairs. Unless they say otherwise, each internal topic has one partition.
	Settings []string
	// HTTPToken, if set, guards the HTTP API and is sent with each of its requests. A secured cluster needs one.
	HTTPToken string
	// Disk, if set, is used instead of an empty disk.
	Disk *vfs.Mem
}

// Server is one process that runs a whole cluster, with clients of its HTTP API and of its brokers.
type Server struct {
	*Process
	*API
	Admin *kadm.Client
}

// RunServer starts a server in a new bubble, and calls the test. Afterwards the server must stop cleanly.
func RunServer(t *testing.T, layout ServerLayout, test func(t *testing.T, s *Server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := StartServer(t, layout)
		t.Cleanup(func() { must.NoError(t, s.Stop()) })
		test(t, s)
	})
}

// StartServer starts a server in the caller's bubble, for a test that needs more than one, and waits until it
// is ready. The server is killed when the test ends.
func StartServer(t *testing.T, layout ServerLayout) *Server {
	t.Helper()
	const host = "127.0.0.1" // On a loopback address, the HTTP API of an unsecured cluster needs no token.
	p := NewProcess(t, memnet.New(), host,
		"listeners="+host+":9092", "offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1",
		"share.coordinator.state.topic.num.partitions=1")
	p.Set(layout.Settings...)
	p.Disk = cmp.Or(layout.Disk, p.Disk)
	p.Options = fleet.Options{Brokers: layout.Brokers, Controllers: layout.Controllers, HTTPAddr: host + ":9080", HTTPToken: layout.HTTPToken}
	for _, topic := range layout.Topics {
		must.NoError(t, p.Options.Seed.AddFlag(topic))
	}
	must.NoError(t, p.Options.Seed.AddText("the test", []byte(layout.Seed)))
	p.Net.Guest(ClientHost, host)
	p.Net.Delay(ClientHost, host, clientLatency)
	p.Net.Delay(host, ClientHost, clientLatency)
	p.Start()
	must.NoError(t, p.AwaitReady())
	return &Server{Process: p, API: newAPI(p), Admin: kadm.NewClient(NewClient(t, p))}
}

// Client returns a franz-go client that is closed with the test. It writes a record to the partition that the
// record names, and to the topic t if the record names no topic.
func (s *Server) Client(opts ...kgo.Opt) *kgo.Client {
	return NewClient(s.T, s, append(opts, kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
}

// Partition returns the newest metadata of a partition, which must exist.
func (s *Server) Partition(topic string, partition int32) *metadata.Partition {
	return s.Fleet.Metadata().TopicNamed(topic).Partition(partition)
}

// Inject puts a fault in force, and returns its id.
func (s *Server) Inject(f fault.Fault) int {
	s.T.Helper()
	ctx, cancel := context.WithTimeout(s.T.Context(), patience)
	defer cancel()
	f, err := s.Fleet.Inject(ctx, f)
	must.NoError(s.T, err)
	return f.ID
}

// InjectInto is [Server.Inject] for a fault of one node.
func (s *Server) InjectInto(node ids.Node, kind fault.Kind) int {
	s.T.Helper()
	return s.Inject(fault.Fault{Kind: kind, Broker: new(int32(node))})
}

// Equal checks that got, as fmt.Sprint prints it, is want.
func Equal(t *testing.T, what string, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s: got %.600s, want %s", what, fmt.Sprint(got), want)
	}
}
