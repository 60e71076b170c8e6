package backup

import (
	"context"
	"sync"
	"sync/atomic"
)

// workers is how many partitions are worked on at once.
const workers = 4

// Progress is how far a backup or a restore has come. It may be read at any time.
type Progress struct{ now atomic.Pointer[stage] }

type stage struct {
	doing       string
	partitions  int
	done, bytes atomic.Int64
}

// Status is [Progress] at one moment. The numbers are those of the present stage.
type Status struct {
	Doing            string // "" before the first stage
	Done, Partitions int
	Bytes            int64
}

// Status returns the progress of the present stage.
func (p *Progress) Status() Status {
	s := p.now.Load()
	if s == nil {
		return Status{}
	}
	return Status{s.doing, int(s.done.Load()), s.partitions, s.bytes.Load()}
}

func (p *Progress) count(bytes int) { p.now.Load().bytes.Add(int64(bytes)) }

// partitionTask is the work on one partition. It may keep data in the buffer, and grow it.
type partitionTask func(ctx context.Context, at partitionRef, buffer *[]byte) error

// each runs one stage: it calls do for every partition, on several workers, and stops at the first error. A worker
// passes the same buffer to each of its calls.
func (p *Progress) each(ctx context.Context, doing string, partitions []partitionRef, do partitionTask) error {
	s := &stage{doing: doing, partitions: len(partitions)}
	p.now.Store(s)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var (
		taken atomic.Int64
		all   sync.WaitGroup
	)
	for range workers {
		all.Go(func() {
			var buffer []byte
			for i := taken.Add(1) - 1; i < int64(len(partitions)) && ctx.Err() == nil; i = taken.Add(1) - 1 {
				if err := do(ctx, partitions[i], &buffer); err != nil {
					fail(err)
				}
				s.done.Add(1)
			}
		})
	}
	all.Wait()
	return context.Cause(ctx)
}
