package share

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/coordinatortest"
	"github.com/kserve-broker/kserve/protocol/record"
)

const stateTopic = metadata.ShareStateTopic

// fixture is a share coordinator on a fake shard. The share partitions a and b are initialized, at state epoch 1 and offset 0.
type fixture struct {
	*coordinatortest.Broker
	t    *testing.T
	c    *Coordinator
	a, b Key
}

func test(t *testing.T, body func(f *fixture), settings ...string) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Broker: coordinatortest.NewBroker(t, settings...), t: t}
		f.Apply(&metadata.FormatSet{Format: metadata.Format2})
		opts := f.Options(stateTopic)
		opts.Cluster = f
		f.c = New(opts)
		f.Start(f.c)
		f.a, f.b = f.newKey("a"), f.newKey("b")
		must.NoError(t, errors.Join(f.initialize(f.a, 1, 0), f.initialize(f.b, 1, 0)))
		body(f)
	})
}

// Image implements [coordinator.Cluster].
func (f *fixture) Image() *metadata.Image { return f.Replicas.Image() }

// Forward implements [coordinator.Cluster].
func (*fixture) Forward(context.Context, kmsg.Request) (kmsg.Response, error) {
	return nil, errors.New("there is no controller")
}

func (f *fixture) newKey(topic string) Key {
	return Key{"g", metadata.PartitionID{Topic: f.CreateTopic(topic, 1)}}
}

func (f *fixture) initialize(key Key, epoch int32, start record.Offset) error {
	return f.c.Initialize(f.t.Context(), key.Group, Initialization{Partition: key.Partition, StateEpoch: epoch, StartOffset: start})
}

// write writes in state epoch 1.
func (f *fixture) write(key Key, leader record.Epoch, start record.Offset, batches ...StateBatch) error {
	return f.c.Write(f.t.Context(), key, Update{StateEpoch: 1, LeaderEpoch: leader, StartOffset: start, Batches: batches})
}

func (f *fixture) wantError(got, want error) {
	f.t.Helper()
	if !errors.Is(got, want) {
		f.t.Fatalf("got %v, want %v", got, want)
	}
}

// wantState reads a state, both before and after the shard is loaded again.
func (f *fixture) wantState(key Key, leader record.Epoch, start record.Offset, batches ...StateBatch) {
	f.t.Helper()
	for range 2 {
		got, err := f.c.Read(f.t.Context(), key, leader)
		if err != nil || got.StartOffset != start || len(got.Batches)+len(batches) > 0 && !reflect.DeepEqual(got.Batches, batches) {
			f.t.Fatalf("read %v, %v; want the start offset %d and %v", got, err, start, batches)
		}
		f.Failover(stateTopic)
	}
}

// wantLog checks what the log holds: S for a snapshot, u for an update and x for a tombstone.
func (f *fixture) wantLog(want string) {
	f.t.Helper()
	synctest.Wait()
	var got []byte
	must.NoError(f.t, f.c.ReadLog(f.t.Context(), 0, func(e coordinator.Entry) error {
		if e.Value == nil {
			got = append(got, 'x')
		} else {
			got = append(got, "Su"[typeOf(e.Key)])
		}
		return nil
	}))
	if string(got) != want {
		f.t.Fatalf("the log holds %q, want %q", got, want)
	}
}

func (f *fixture) peek(look func(*shard)) {
	coordinator.Peek(f.c.Runtime, 0, func(s *shard, _ *coordinator.Event) { look(s) })
}
