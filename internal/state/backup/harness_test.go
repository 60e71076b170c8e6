package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/node/fleet"
	"github.com/kserve-broker/kserve/internal/observe/relay"
	"github.com/kserve-broker/kserve/internal/sim"
)

const dataDir = "data"

func simulate(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got  %.60q\nwant %.60q", got, want)
	}
}

// cluster runs in memory, and ends with the test.
type cluster struct {
	*fleet.Fleet
	t       *testing.T
	process *sim.Process
	disk    *vfs.Mem
	client  *kgo.Client
	clients []*kgo.Client
	admin   *kadm.Client
}

func start(t *testing.T, brokers int, settings ...string) *cluster {
	return startOn(t, vfs.NewMem(), brokers, settings...)
}

// startWithOrders starts one broker with a topic that keeps its id through a reset.
func startWithOrders(t *testing.T) *cluster { return launch(t, vfs.NewMem(), 1, nil, "orders") }

func startOn(t *testing.T, disk *vfs.Mem, brokers int, settings ...string) *cluster {
	return launch(t, disk, brokers, settings)
}

func launch(t *testing.T, disk *vfs.Mem, brokers int, settings []string, seeded ...string) *cluster {
	t.Helper()
	p := sim.NewProcess(t, memnet.New(), "h", settings...)
	p.Set("log.dirs="+dataDir, "offsets.topic.num.partitions=3", "transaction.state.log.num.partitions=2")
	p.Net.Delay(sim.ClientHost, p.Host, time.Millisecond)
	p.Disk, p.Options.Brokers = disk, brokers
	for _, topic := range seeded {
		must.NoError(t, p.Options.Seed.AddFlag(topic))
	}
	p.Start()
	must.NoError(t, p.AwaitReady())
	c := &cluster{Fleet: p.Fleet, t: t, process: p, disk: disk}
	c.client = c.newClient()
	c.admin = kadm.NewClient(c.client)
	return c
}

// ctx ends after more simulated time than any step needs.
func (c *cluster) ctx() context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Minute)
	c.t.Cleanup(cancel)
	return ctx
}

func (c *cluster) newClient(opts ...kgo.Opt) *kgo.Client {
	client := sim.NewClient(c.t, c.process,
		append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	c.clients = append(c.clients, client)
	return client
}

func (c *cluster) create(topic string, partitions int32, factor int16, settings ...string) {
	c.t.Helper()
	configs := map[string]*string{}
	for _, pair := range settings {
		name, text, _ := strings.Cut(pair, "=")
		configs[name] = &text
	}
	_, err := c.admin.CreateTopic(c.ctx(), partitions, factor, configs, topic)
	must.NoError(c.t, err)
}

// write sends one batch of "key" (a tombstone) or "key=value" to partition 0.
func (c *cluster) write(client *kgo.Client, topic string, pairs ...string) {
	c.t.Helper()
	var records []*kgo.Record
	for _, pair := range pairs {
		r := &kgo.Record{Topic: topic}
		key, value, found := strings.Cut(pair, "=")
		r.Key = []byte(key)
		if found {
			r.Value = []byte(value)
		}
		records = append(records, r)
	}
	must.NoError(c.t, client.ProduceSync(c.ctx(), records...).FirstErr())
}

// writeChunks fills that many chunks, and then some.
func (c *cluster) writeChunks(topic string, chunks int) {
	c.t.Helper()
	const size = 900_000
	for i := range chunks*chunkBytes/size + 6 {
		c.write(c.client, topic, fmt.Sprint("big", i, "=", strings.Repeat("x", size)))
	}
}

func (c *cluster) deleteBelow(topic string, offset int64) {
	c.t.Helper()
	var below kadm.Offsets
	below.AddOffset(topic, 0, offset, -1)
	deleted, err := c.admin.DeleteRecords(c.ctx(), below)
	must.NoError(c.t, err)
	must.NoError(c.t, deleted.Error())
}

func (c *cluster) inject(f fault.Fault) {
	c.t.Helper()
	_, err := c.Inject(c.ctx(), f)
	must.NoError(c.t, err)
}

// span returns partition 0's start, and its last stable offset.
func (c *cluster) span(topic string) (start, stable int64) {
	c.t.Helper()
	starts, err := c.admin.ListStartOffsets(c.ctx(), topic)
	must.NoError(c.t, err)
	ends, err := c.admin.ListCommittedOffsets(c.ctx(), topic)
	must.NoError(c.t, err)
	must.NoError(c.t, starts.Error())
	must.NoError(c.t, ends.Error())
	return starts[topic][0].Offset, ends[topic][0].Offset
}

// read returns what read_committed sees of partition 0, as "offset key=value".
func (c *cluster) read(topic string) (lines []string) {
	c.t.Helper()
	client := c.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer client.Close()
	for next, end := c.span(topic); next < end; {
		fetches := client.PollFetches(c.ctx())
		must.NoError(c.t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) {
			next = r.Offset + 1
			if !r.Attrs.IsControl() {
				lines = append(lines, fmt.Sprintf("%d %s=%.20s", r.Offset, r.Key, r.Value))
			}
		})
	}
	return lines
}

func (c *cluster) source() Source {
	return Source{Client: c.newClient(), Exporter: relay.Cluster{Cluster: c.Inspect()}, Timeout: 15 * time.Second}
}

func (c *cluster) take(store objstore.Store, o Options) (Taken, error) {
	return Take(c.ctx(), c.source(), store, o, new(Progress))
}

func (c *cluster) tryBackup(store objstore.Store) (Taken, error) { return c.take(store, Options{}) }

func (c *cluster) backup(store objstore.Store) Taken {
	c.t.Helper()
	return c.backupKeeping(store, 0)
}

func (c *cluster) backupKeeping(store objstore.Store, keep int) Taken {
	c.t.Helper()
	taken, err := c.take(store, Options{Keep: keep})
	must.NoError(c.t, err)
	return taken
}

// newest returns the newest manifest, and the run under whose name it is stored.
func newest(t *testing.T, store objstore.Store) (*manifest, run) {
	t.Helper()
	c, m, err := open(t.Context(), store, 0)
	must.NoError(t, err)
	return m, c.generations[len(c.generations)-1].run
}

func newStore() objstore.Store { return objstore.Dir(vfs.NewMem(), "backup") }

func targetOf(t *testing.T, disk vfs.FS, brokers int) Target {
	slots, err := fleet.NodeSlots(1, brokers, 0)
	must.NoError(t, err)
	return Target{FS: disk, Dir: dataDir, Nodes: slots}
}

// restored starts a cluster from a backup, on a machine that lost power as soon as the restore had returned.
func restored(t *testing.T, store objstore.Store, brokers int, settings ...string) *cluster {
	t.Helper()
	return restoredFrom(t, store, 0, brokers, settings...)
}

func restoredFrom(t *testing.T, store objstore.Store, generation, brokers int, settings ...string) *cluster {
	t.Helper()
	disk := vfs.NewMem()
	_, err := Restore(t.Context(), store, generation, targetOf(t, disk, brokers), new(Progress))
	must.NoError(t, err)
	disk.PowerLoss(nil)
	return startOn(t, disk, brokers, settings...)
}

func chunkNames(t *testing.T, store objstore.Store) []string {
	t.Helper()
	names, err := listChunks(t.Context(), store)
	must.NoError(t, err)
	return slices.Sorted(maps.Keys(names))
}

func put(t *testing.T, store objstore.Store, name, content string) {
	t.Helper()
	must.NoError(t, store.Put(t.Context(), name, strings.NewReader(content), int64(len(content))))
}

func get(t *testing.T, store objstore.Store, name string) string {
	t.Helper()
	body, err := store.Get(t.Context(), name, 0, objstore.ToEnd)
	must.NoError(t, err)
	defer body.Close()
	data, err := io.ReadAll(body)
	must.NoError(t, err)
	return string(data)
}

// hooked calls a function before each change to a store, and fails the change with its error.
type hooked struct {
	objstore.Store
	before func(name string) error
}

func (h hooked) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	if err := h.before(name); err != nil {
		return err
	}
	return h.Store.Put(ctx, name, content, size)
}

func (h hooked) Delete(ctx context.Context, name string) error {
	if err := h.before(name); err != nil {
		return err
	}
	return h.Store.Delete(ctx, name)
}

// midway runs event when a backup stores its first chunk.
func midway(store objstore.Store, event func()) objstore.Store {
	var happened atomic.Bool
	return hooked{store, func(name string) error {
		if strings.HasPrefix(name, chunkPrefix) && !happened.Swap(true) {
			event()
		}
		return nil
	}}
}

var errKilled = errors.New("killed")

// dying takes so many changes, and no more.
func dying(store objstore.Store, changes int) objstore.Store {
	var taken atomic.Int64
	return hooked{store, func(string) error {
		if taken.Add(1) > int64(changes) {
			return errKilled
		}
		return nil
	}}
}
