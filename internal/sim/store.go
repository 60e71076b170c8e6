package sim

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
)

// StoreFault is how the object store misbehaves. The zero value is a healthy store.
type StoreFault struct {
	// Delay comes before each call.
	Delay time.Duration
	// FailEvery fails one in so many calls. With Anyway a failed write takes effect, after Late.
	FailEvery int64
	Anyway    bool
	Late      time.Duration
	// Garble changes a byte of all that is read.
	Garble bool
}

var errStore = errors.New("the store has failed")

// Store is the object store that a cluster's brokers share.
type Store struct {
	// Store reaches the objects without passing through the faults.
	objstore.Store
	// Gets counts the reads that brokers have asked for.
	Gets atomic.Int64

	fault atomic.Pointer[StoreFault]
	calls atomic.Int64
	late  sync.WaitGroup
	// mu makes each write one step, as it is in a real store.
	mu sync.Mutex
}

func newStore(windows bool) *Store {
	var disk vfs.FS = newDisk(windows)
	if windows {
		disk = vfs.UnixSharing(disk)
	}
	s := &Store{Store: objstore.Dir(disk, "/tier")}
	s.Suffer(StoreFault{})
	return s
}

// Suffer replaces the store's fault.
func (s *Store) Suffer(f StoreFault) { s.fault.Store(&f) }

// storeView is the store as one run of a node sees it. Every call fails once that run has been killed.
type storeView struct {
	*Store
	dead   *atomic.Bool
	writes *atomic.Int64
}

// enter returns the fault in force, and whether the call fails.
func (v storeView) enter(ctx context.Context) (StoreFault, error) {
	f := *v.fault.Load()
	if v.dead.Load() {
		return StoreFault{}, errStore
	}
	select {
	case <-time.After(f.Delay):
	case <-ctx.Done():
		return f, ctx.Err()
	}
	if f.FailEvery > 0 && v.calls.Add(1)%f.FailEvery == 0 {
		return f, errStore
	}
	return f, nil
}

func (v storeView) write(ctx context.Context, do func() error) error {
	v.writes.Add(1)
	apply := func() error {
		v.mu.Lock()
		defer v.mu.Unlock()
		return do()
	}
	f, err := v.enter(ctx)
	if err == nil {
		return apply()
	}
	if f.Anyway {
		v.late.Go(func() {
			time.Sleep(f.Late)
			_ = apply() // The caller has been told already that the write failed.
		})
	}
	return err
}

func (v storeView) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	data, err := io.ReadAll(io.NewSectionReader(content, 0, size))
	if err != nil {
		return err
	}
	return v.write(ctx, func() error { return v.Store.Put(context.Background(), name, bytes.NewReader(data), size) })
}

func (v storeView) Delete(ctx context.Context, name string) error {
	return v.write(ctx, func() error { return v.Store.Delete(context.Background(), name) })
}

func (v storeView) Get(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	v.Gets.Add(1)
	f, err := v.enter(ctx)
	if err != nil {
		return nil, err
	}
	body, err := v.Store.Get(ctx, name, offset, length)
	if err != nil || !f.Garble {
		return body, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if len(data) > 0 {
		data[len(data)-1]++
	}
	return io.NopCloser(bytes.NewReader(data)), err
}

func (v storeView) List(ctx context.Context, prefix string, each func(string) error) error {
	if _, err := v.enter(ctx); err != nil {
		return err
	}
	return v.Store.List(ctx, prefix, each)
}
