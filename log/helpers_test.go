package log

import (
	"bytes"
	"errors"
	"io/fs"
	"iter"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/goleak"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	dataDir   = "data"
	unlimited = 1 << 30
)

var (
	orders      = ID{Topic: "orders", TopicID: [16]byte{1}}
	testCodecs  = record.NewCodecs()
	errInjected = errors.New("injected fault")
)

// tester is what *testing.T, *testing.B and *rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func bubble(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

// shortStride thins out the random walks and the fault sweeps under -short. It is odd, as a seed's
// lowest bits choose the cleanup policy.
const shortStride = 7

// sample yields the numbers below n, or under -short some of them.
func sample(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range n {
			if (!testing.Short() || i%shortStride == 0) && !yield(i) {
				return
			}
		}
	}
}

func equal[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantCode(t tester, err error, want *kerr.Error) {
	t.Helper()
	if errcode.Of(err) != want.Code {
		t.Fatalf("got error %v, want %s", err, want.Message)
	}
}

func wantIs(t tester, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// build makes a batch with one record of size bytes for each timestamp.
func build(h record.BatchHeader, size int, timestamps ...int64) record.Batch {
	records := make([]record.Record, len(timestamps))
	for i, ts := range timestamps {
		records[i] = record.Record{Offset: record.Offset(i), Timestamp: ts, Value: bytes.Repeat([]byte{byte(ts) | 1}, size)}
	}
	b, err := testCodecs.Build(h, records)
	if err != nil {
		panic(err)
	}
	return b
}

func plain(size int, timestamps ...int64) record.Batch {
	return build(record.Plain(record.None), size, timestamps...)
}

func sequenced(id int64, epoch int16, sequence int32, timestamps ...int64) record.Batch {
	return build(record.BatchHeader{ProducerID: id, ProducerEpoch: epoch, BaseSequence: sequence}, 10, timestamps...)
}

func placed(b record.Batch, offset record.Offset, epoch record.Epoch) record.Batch {
	b.SetBaseOffset(offset)
	b.SetLeaderEpoch(epoch)
	return b
}

// rig is one log in a manager whose background work runs only when the test says so.
type rig struct {
	*Log
	t       tester
	disk    *vfs.Mem
	cfg     *config.Topic
	store   *Manager
	cut     func()
	maxOpen int
	cleanup config.Cleanup // with no intervals
	failed  []error
}

func newRig(t tester, configure func(*config.Topic)) *rig {
	r := &rig{t: t, disk: newDisk(), cfg: config.DefaultTopic()}
	if configure != nil {
		configure(r.cfg)
	}
	r.cleanup = config.Cleanup{DedupeBufferBytes: 1 << 20, ProducerExpiration: 24 * time.Hour}
	must.NoError(t, vfs.MkdirDurable(r.disk, dataDir))
	must.NoError(t, r.boot())
	return r
}

func segmentBytes(n int64) func(*config.Topic) {
	return func(c *config.Topic) { c.SegmentBytes, c.IndexIntervalBytes = n, 200 }
}

func (r *rig) boot() error {
	disk, cut := vfs.Cuttable(r.disk)
	s, err := OpenManager(ManagerOptions{
		FS: mount(disk), Dir: dataDir, Codecs: testCodecs, MaxOpenFiles: r.maxOpen, Cleanup: r.cleanup,
		Failed: func(_ ID, err error) { r.failed = append(r.failed, err) },
	})
	if err != nil {
		return err
	}
	close(s.stop)
	s.busy.Wait()
	s.stop = make(chan struct{})
	r.store, r.cut = s, cut
	return r.open()
}

func (r *rig) open() error {
	l, err := r.store.Open(orders, r.cfg)
	if err == nil {
		r.Log = l
	}
	return err
}

func (r *rig) background() { r.store.runDueWork(time.Now().Add(time.Hour)) }

// kill ends the process and leaves the page cache.
func (r *rig) kill() {
	r.cut()
	_ = r.store.Close() // fails, as the disk is gone
}

func (r *rig) powerLoss(rng *rand.Rand) {
	r.kill()
	r.disk.PowerLoss(rng)
}

func (r *rig) restart() {
	r.t.Helper()
	must.NoError(r.t, r.store.Close())
	r.disk.PowerLoss(nil)
	must.NoError(r.t, r.boot())
}

func (r *rig) add(b record.Batch, epoch record.Epoch) AppendInfo {
	r.t.Helper()
	a, err := r.AppendAsLeader(b, epoch)
	must.NoError(r.t, err)
	return a
}

// fill appends n batches of one record and 170 bytes, and returns their bytes.
func (r *rig) fill(n int) (all []byte) {
	r.t.Helper()
	for range n {
		b := plain(100, 1000+int64(r.Bounds().End))
		r.add(b, 1)
		all = append(all, b...)
	}
	return all
}

func drain(rg *Range, err error) ([]byte, error) {
	if rg == nil {
		return nil, err
	}
	defer rg.Release()
	data := make([]byte, rg.Len())
	_, err = rg.ReadAt(data, 0)
	return data, err
}

func (r *rig) contents() (all []byte) {
	r.t.Helper()
	for b := r.Bounds(); b.Start < b.End; {
		rg, err := r.Read(b.Start, b.End, unlimited, true)
		data, err := drain(rg, err)
		must.NoError(r.t, err)
		all, b.Start = append(all, data...), rg.Next()
	}
	return all
}

func (r *rig) wantContents(want []byte) {
	r.t.Helper()
	if got := r.contents(); !bytes.Equal(got, want) {
		r.t.Fatalf("the log's %d bytes are not the %d expected", len(got), len(want))
	}
}

// failNext fails the next operation of a kind on a name with the given suffix.
func (r *rig) failNext(op vfs.Op, suffix string) {
	done := false
	r.disk.Intercept(func(o vfs.Op, name string) error {
		if done || o != op || filepath.Ext(name) != suffix {
			return nil
		}
		done = true
		return errInjected
	})
}

// count returns how often each disk operation happens during f.
func (r *rig) count(f func()) map[vfs.Op]int {
	ops := map[vfs.Op]int{}
	r.disk.Intercept(func(o vfs.Op, _ string) error {
		ops[o]++
		return nil
	})
	defer r.disk.Intercept(nil)
	f()
	return ops
}

func logPath(name string) string { return filepath.Join(dataDir, orders.String(), name) }

// edit changes a file behind the manager's back.
func (r *rig) edit(path string, change func([]byte) []byte) {
	r.t.Helper()
	data, err := vfs.ReadFile(r.disk, path)
	must.NoError(r.t, err)
	must.NoError(r.t, vfs.WriteAtomic(r.disk, path, change(data)))
}

func flip(at int) func([]byte) []byte {
	return func(b []byte) []byte {
		b[(at+len(b))%len(b)] ^= 0x40
		return b
	}
}

// tree returns every file below dir with its content.
func (r *rig) tree(dir string) map[string]string {
	files := map[string]string{}
	entries, err := r.disk.List(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		must.NoError(r.t, err)
	}
	for _, e := range entries {
		path := filepath.Join(dir, e.Name)
		if !e.IsDir {
			data, err := vfs.ReadFile(r.disk, path)
			must.NoError(r.t, err)
			files[path] = string(data)
			continue
		}
		files[path] = "directory"
		for name, data := range r.tree(path) {
			files[name] = data
		}
	}
	return files
}
