package remote

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// slowStore takes a moment for each read, and counts what it serves.
type slowStore struct {
	objstore.Store
	delay       time.Duration
	gets, bytes atomic.Int64
}

func (s *slowStore) Get(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	s.gets.Add(1)
	s.bytes.Add(max(length, 0))
	time.Sleep(s.delay)
	return s.Store.Get(ctx, name, offset, length)
}

// rig is a log with one sealed segment, and a store.
type rig struct {
	t       *testing.T
	disk    *vfs.Mem
	log     *log.Log
	store   *slowStore
	codecs  *record.Codecs
	batches []record.Batch
}

// run gives the segment a batch of two records for each size, with the times that stamp gives their offsets.
func run(t *testing.T, sizes []int, stamp func(record.Offset) int64, story func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, disk: vfs.NewMem(), store: &slowStore{Store: objstore.Dir(vfs.NewMem(), "/tier"), delay: 20 * time.Millisecond}, codecs: record.NewCodecs()}
		must.NoError(t, r.disk.MkdirAll("/data"))
		logs, err := log.OpenManager(log.ManagerOptions{FS: r.disk, Dir: "/data", Codecs: r.codecs, Logger: slog.New(slog.DiscardHandler), CheckpointInterval: time.Hour})
		must.NoError(t, err)
		defer func() { must.NoError(t, logs.Close()) }()
		r.log, err = logs.Open(log.ID{Topic: "t"}, config.DefaultTopic())
		must.NoError(t, err)
		for i, size := range sizes {
			base := record.Offset(2 * i)
			b, err := r.codecs.Build(record.Plain(record.None), []record.Record{
				{Timestamp: stamp(base), Value: bytes.Repeat([]byte{byte(i)}, size)}, {Offset: 1, Timestamp: stamp(base + 1)},
			})
			must.NoError(t, err)
			_, err = r.log.AppendAsLeader(b, 0)
			must.NoError(t, err)
			r.batches = append(r.batches, b)
		}
		r.log.SetHighWatermark(r.log.Bounds().End)
		_, err = r.log.RollIfOlder(1 << 62)
		must.NoError(t, err)
		story(r)
	})
}

func sameTime(record.Offset) int64 { return 1 }

func (r *rig) upload(p Partition, from record.Offset) (*Segment, error) {
	x, err := r.log.Extent(from)
	must.NoError(r.t, err)
	defer x.Release()
	return Upload(r.t.Context(), r.store, p, x, Key{Since: 1})
}

func (r *rig) reader(cacheBytes int64) *Reader {
	reader := NewReader(r.store, r.codecs, cacheBytes, func(error) {})
	r.t.Cleanup(reader.Close)
	return reader
}

// readAll reads as a consumer does, and checks the cache's weight on the way.
func readAll(reader *Reader, p Partition, seg *Segment, maxBytes int) (all []byte, heaviest int64, _ error) {
	began := time.Now()
	for from, woken := seg.Base, make(chanWaker, 1); from < seg.End; {
		if time.Since(began) > 10*time.Minute {
			return all, heaviest, errors.New("the reader is starved")
		}
		found, err := reader.Read(p, seg, from, maxBytes, true, woken)
		reader.mu.Lock()
		heaviest = max(heaviest, reader.cache.weight)
		reader.mu.Unlock()
		switch {
		case err != nil:
			return all, heaviest, err
		case found == nil:
			select {
			case <-woken:
			case <-time.After(500 * time.Millisecond):
			}
		default:
			all, from = append(all, found.Bytes()...), found.Next()
			time.Sleep(time.Millisecond)
			found.Release()
		}
	}
	return all, heaviest, nil
}

func TestAnyCacheServesTheBytesThatWereUploaded(t *testing.T) {
	sizes := []int{10, 300 << 10, 900 << 10, 5, 3 << 20, 200 << 10, 1 << 20, 7}
	run(t, sizes, sameTime, func(r *rig) {
		for _, from := range []record.Offset{0, 3} { // the second lies inside a batch
			seg, err := r.upload(Partition{}, from)
			must.NoError(r.t, err)
			for _, cacheBytes := range []int64{1 << 20, 4 << 20, 64 << 20} {
				for _, maxBytes := range []int{1, 400 << 10, 50 << 20} {
					got, _, err := readAll(r.reader(cacheBytes), Partition{}, seg, maxBytes)
					if want := slices.Concat(r.batches[from/2:]...); err != nil || !bytes.Equal(got, want) {
						r.t.Errorf("from %d, cache %d, at most %d: read %d bytes of %d: %v", from, cacheBytes, maxBytes, len(got), len(want), err)
					}
				}
			}
		}
	})
}

func TestOneReaderIsServedByFewRequestsAndManyStayWithinTheCache(t *testing.T) {
	run(t, slices.Repeat([]int{340 << 10}, 48), sameTime, func(r *rig) {
		const partitions, cacheBytes = 10, 6 << 20
		var seg *Segment
		for i := range int32(partitions) {
			var err error
			seg, err = r.upload(Partition{Index: i}, 0)
			must.NoError(r.t, err)
		}
		_, _, err := readAll(r.reader(64<<20), Partition{}, seg, 1<<20)
		if gets, size := r.store.gets.Load(), r.store.bytes.Swap(0); err != nil || gets != 3 || size != seg.Size {
			r.t.Errorf("16 blocks and an index took %d requests for %d bytes of %d: %v", gets, size, seg.Size, err)
		}

		var readers sync.WaitGroup
		shared := r.reader(cacheBytes)
		for i := range int32(partitions) {
			readers.Go(func() {
				if got, heaviest, err := readAll(shared, Partition{Index: i}, seg, 1<<20); err != nil || int64(len(got)) != seg.Size || heaviest > cacheBytes+10_000 {
					r.t.Errorf("reader %d got %d bytes, with a cache of up to %d: %v", i, len(got), heaviest, err)
				}
			})
		}
		readers.Wait()
		if size := r.store.bytes.Load(); size > 2*partitions*seg.Size {
			r.t.Errorf("reading %d bytes took %d from the store", partitions*seg.Size, size)
		}
	})
}

func TestReadersTakeTurnsAtACacheThatOneBlockFills(t *testing.T) {
	for _, delay := range []time.Duration{time.Millisecond, 2 * keepForReader} {
		run(t, []int{900 << 10, 2 << 20}, sameTime, func(r *rig) {
			var readers sync.WaitGroup
			r.store.delay = delay
			shared := r.reader(1 << 20)
			for i := range int32(3) {
				seg, err := r.upload(Partition{Index: i}, 0)
				must.NoError(r.t, err)
				readers.Go(func() {
					if _, _, err := readAll(shared, Partition{Index: i}, seg, 1); err != nil {
						r.t.Error(err)
					}
				})
			}
			readers.Wait()
			if r.store.gets.Load() != 9 {
				r.t.Errorf("three indexes and six blocks took %d requests", r.store.gets.Load())
			}
		})
	}
}

func TestIndexesGiveWayToABlockDownToTheirShare(t *testing.T) {
	c, now := cache{limit: blockBytes, pages: map[pageID]*page{}}, time.Now()
	for i := range int32(2 * c.limit / pageOverhead) {
		c.admit(pageID{partition: Partition{Index: i}, n: theIndex}, 0, now).users--
	}
	if c.weight != c.limit {
		t.Errorf("indexes alone weigh %d in a cache of %d", c.weight, c.limit)
	}
	block := c.admit(pageID{}, blockBytes, now)
	if block == nil {
		t.Fatal("indexes kept a block out")
	}
	if left := c.weight - block.weight; left != c.limit/indexShare {
		t.Errorf("beside a block, indexes weigh %d in a cache of %d", left, c.limit)
	}
	if c.admit(pageID{n: 1}, blockBytes, now) != nil {
		t.Error("a second block was let in while the first is in use")
	}
}

func TestDamageIsNeitherUploadedNorServed(t *testing.T) {
	run(t, []int{900 << 10, 900 << 10}, sameTime, func(r *rig) {
		seg, err := r.upload(Partition{}, 0)
		must.NoError(r.t, err)
		for _, name := range (Partition{}).Objects(seg.Key)[:2] {
			whole, err := download(r.t.Context(), r.store, name, 0, objstore.ToEnd)
			must.NoError(r.t, err)
			flipped := slices.Clone(whole)
			flipped[len(whole)-9]++
			for _, content := range [][]byte{flipped, whole[:len(whole)-1], {}, whole} {
				must.NoError(r.t, r.store.Put(r.t.Context(), name, bytes.NewReader(content), int64(len(content))))
				if _, _, err := readAll(r.reader(64<<20), Partition{}, seg, 1); errors.Is(err, kerr.KafkaStorageError) == bytes.Equal(content, whole) {
					r.t.Errorf("%s with %d bytes of %d: %v", name, len(content), len(whole), err)
				}
			}
		}

		f, err := r.disk.Open("/data/t-0/00000000000000000000.log")
		must.NoError(r.t, err)
		defer f.Close()
		_, err = f.WriteAt([]byte{0xff}, 1000)
		must.NoError(r.t, err)
		if _, err := r.upload(Partition{}, 0); !errors.As(err, new(*log.DamageError)) {
			r.t.Errorf("uploading a damaged segment: %v", err)
		}
	})
}

func TestSearchesByTimeAgreeWithTheLog(t *testing.T) {
	times := rand.New(rand.NewPCG(1, 1))
	run(t, slices.Repeat([]int{300 << 10}, 15), func(record.Offset) int64 { return times.Int64N(20) }, func(r *rig) {
		seg, err := r.upload(Partition{}, 0)
		must.NoError(r.t, err)
		s := Search{Reader: r.reader(2 << 20), Segments: []*Segment{seg}, To: seg.End}
		for ; s.From < seg.End; s.From += 3 {
			must.NoError(r.t, r.log.AdvanceStart(s.From))
			for timestamp := range int64(22) {
				want, exists, _ := r.log.OffsetForTimestamp(timestamp, seg.End)
				got, ok, err := s.FirstAtOrAfter(r.t.Context(), timestamp)
				if timestamp == 21 {
					want, exists, _ = r.log.MaxTimestamp(seg.End)
					got, ok, err = s.Latest(r.t.Context())
				}
				if err != nil || ok != exists || ok && got != want {
					r.t.Errorf("time %d from offset %d: got %+v, want %+v: %v", timestamp, s.From, got, want, err)
				}
			}
		}
	})
}

func TestOnlyNamesOfOurMakingAreParsed(t *testing.T) {
	for _, owner := range []Owner{NoOwner, 1, math.MaxUint64} {
		testNames(t, Key{Base: 8, End: 90, Uploader: 6, Since: 7, Owner: owner})
	}
}

func TestOnlyWholeClaimsAreListed(t *testing.T) {
	store, p := objstore.Dir(vfs.NewMem(), "/tier"), Partition{Cluster: [16]byte{1}}
	want := []Claim{
		{Owner: 5, Index: 9, Term: [16]byte{15: 1}, Broker: 0, Interval: time.Second, Tentative: true},
		{Owner: math.MaxUint64, Index: 7, Term: [16]byte{0xff}, Broker: 12, Interval: 1500 * time.Millisecond},
	}
	for _, claim := range want {
		must.NoError(t, PutClaim(t.Context(), store, p, claim))
	}
	must.NoError(t, PutClaim(t.Context(), store, Partition{Cluster: [16]byte{2}}, want[0]))
	for _, name := range []string{p.ClaimName(Claim{}) + objstore.PartSuffix, p.ClaimPrefix() + "notes.txt"} {
		must.NoError(t, store.Put(t.Context(), name, bytes.NewReader(nil), 0))
	}
	if got, err := Claims(t.Context(), store, p); !slices.Equal(got, want) || err != nil {
		t.Errorf("listed %+v, want %+v: %v", got, want, err)
	}
}

func testNames(t *testing.T, key Key) {
	p := Partition{Cluster: [16]byte{1}, Topic: [16]byte{15: 2}, Index: 3}
	for _, name := range append(p.Objects(key), p.Objects(key)[0]+objstore.PartSuffix) {
		if gotP, gotKey, ok := ParseName(name); !ok || gotP != p || gotKey != key {
			t.Errorf("%s is read as %v %v %v", name, gotP, gotKey, ok)
		}
		for _, other := range []string{"x/" + name, name + ".bak", name[2:], p.Prefix()} {
			if _, _, ok := ParseName(other); ok {
				t.Errorf("%s is taken for ours", other)
			}
		}
	}
}

func TestADirectoryKeepsNamesInsideAndObjectsThroughAPowerLoss(t *testing.T) {
	disk := vfs.NewMem()
	store := objstore.Dir(disk, "/tier")
	for _, name := range []string{"../x", "/x", "a/../../x", ""} {
		if err := store.Put(t.Context(), name, bytes.NewReader(nil), 0); err == nil {
			t.Errorf("%q was stored", name)
		}
	}
	must.NoError(t, store.Put(t.Context(), "a/b/c", bytes.NewReader([]byte("kept")), 4))
	disk.PowerLoss(nil)
	if got, err := download(t.Context(), store, "a/b/c", 0, objstore.ToEnd); string(got) != "kept" {
		t.Errorf("after a power loss: %q, %v", got, err)
	}
	must.NoError(t, errors.Join(store.Delete(t.Context(), "a/b/c"), store.Delete(t.Context(), "a/b/c")))
	if left, err := disk.List("/tier"); len(left) > 0 || err != nil {
		t.Errorf("left are %v: %v", left, err)
	}
}
