package browse_test

import (
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/kservetest"
)

// rig is three brokers in simulated time, seen through the JSON API.
type rig struct {
	*kserve.Cluster
	*sim.API
	t *testing.T
}

func run(t *testing.T, story func(*rig), options ...kserve.Option) {
	synctest.Test(t, func(t *testing.T) {
		c := kservetest.New(t, append(options, kserve.Brokers(3), kserve.InMemory(), kserve.HTTP("localhost:9080"),
			kserve.Logger(slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))),
			kserve.Set("offsets.topic.num.partitions", "1"), kserve.Set("transaction.state.log.num.partitions", "1"))...)
		story(&rig{c, sim.NewAPI(t, c, c.HTTPAddr()), t})
	})
}

func (r *rig) client(options ...kgo.Opt) *kgo.Client {
	return sim.NewClient(r.t, r.Cluster, append(options,
		kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50*time.Millisecond))...)
}

func equal[T any](r *rig, what string, got T, want string) {
	r.t.Helper()
	if fmt.Sprint(got) != want {
		r.t.Errorf("%s: got %.600s, want %s", what, fmt.Sprint(got), want)
	}
}
