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

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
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

// cluster is a server to back up, or one that was restored. It ends with the test.
type cluster struct {
	*sim.Server
	client  *kgo.Client
	clients []*kgo.Client
}

func start(t *testing.T, brokers int, settings ...string) *cluster {
	return startOn(t, nil, brokers, settings...)
}

// startWithOrders starts one broker with a topic that keeps its id through a reset.
func startWithOrders(t *testing.T) *cluster {
	return launch(t, sim.ServerLayout{Topics: []string{"orders"}})
}

func startOn(t *testing.T, disk *vfs.Mem, brokers int, settings ...string) *cluster {
	return launch(t, sim.ServerLayout{Brokers: brokers, Settings: settings, Disk: disk})
}

func launch(t *testing.T, layout sim.ServerLayout) *cluster {
	t.Helper()
	layout.Settings = slices.Concat(layout.Settings,
		[]string{"log.dirs=" + dataDir, "offsets.topic.num.partitions=3", "transaction.state.log.num.partitions=2"})
	c := &cluster{Server: sim.StartServer(t, layout)}
	c.client = c.newClient()
	return c
}

// ctx ends after more simulated time than any step needs.
func (c *cluster) ctx() context.Context {
	ctx, cancel := context.WithTimeout(c.T.Context(), 2*time.Minute)
	c.T.Cleanup(cancel)
	return ctx
}

func (c *cluster) newClient(opts ...kgo.Opt) *kgo.Client {
	client := c.Client(append(opts, kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	c.clients = append(c.clients, client)
	return client
}

func (c *cluster) create(topic string, partitions int32, factor int16, settings ...string) {
	c.T.Helper()
	configs := map[string]*string{}
	for _, pair := range settings {
		name, text, _ := strings.Cut(pair, "=")
		configs[name] = &text
	}
	_, err := c.Admin.CreateTopic(c.ctx(), partitions, factor, configs, topic)
	must.NoError(c.T, err)
}

// write sends one batch of "key" (a tombstone) or "key=value" to partition 0.
func (c *cluster) write(client *kgo.Client, topic string, pairs ...string) {
	c.T.Helper()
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
	must.NoError(c.T, client.ProduceSync(c.ctx(), records...).FirstErr())
}

// writeChunks fills that many chunks, and then some.
func (c *cluster) writeChunks(topic string, chunks int) {
	c.T.Helper()
	const size = 900_000
	for i := range chunks*chunkBytes/size + 6 {
		c.write(c.client, topic, fmt.Sprint("big", i, "=", strings.Repeat("x", size)))
	}
}

func (c *cluster) deleteBelow(topic string, offset int64) {
	c.T.Helper()
	var below kadm.Offsets
	below.AddOffset(topic, 0, offset, -1)
	deleted, err := c.Admin.DeleteRecords(c.ctx(), below)
	must.NoError(c.T, err)
	must.NoError(c.T, deleted.Error())
}

// span returns partition 0's start, and its last stable offset.
func (c *cluster) span(topic string) (start, stable int64) {
	c.T.Helper()
	starts, err := c.Admin.ListStartOffsets(c.ctx(), topic)
	must.NoError(c.T, err)
	ends, err := c.Admin.ListCommittedOffsets(c.ctx(), topic)
	must.NoError(c.T, err)
	must.NoError(c.T, starts.Error())
	must.NoError(c.T, ends.Error())
	return starts[topic][0].Offset, ends[topic][0].Offset
}

// read returns what read_committed sees of partition 0, as "offset key=value".
func (c *cluster) read(topic string) (lines []string) {
	c.T.Helper()
	client := c.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer client.Close()
	for next, end := c.span(topic); next < end; {
		fetches := client.PollFetches(c.ctx())
		must.NoError(c.T, fetches.Err())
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
	return Source{Client: c.newClient(), Exporter: relay.Cluster{Cluster: c.Fleet.Inspect()}, Timeout: 15 * time.Second}
}

func (c *cluster) take(store objstore.Store, o Options) (Taken, error) {
	return Take(c.ctx(), c.source(), store, o, new(Progress))
}

func (c *cluster) tryBackup(store objstore.Store) (Taken, error) { return c.take(store, Options{}) }

func (c *cluster) backup(store objstore.Store) Taken {
	c.T.Helper()
	return c.backupKeeping(store, 0)
}

func (c *cluster) backupKeeping(store objstore.Store, keep int) Taken {
	c.T.Helper()
	taken, err := c.take(store, Options{Keep: keep})
	must.NoError(c.T, err)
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
