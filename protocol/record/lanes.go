package record

import "errors"

// quickBytes is far above what a producer's batch decompresses to, and takes a few milliseconds.
const quickBytes = 8 << 20

// errNotQuick ends a check in the quick lane. No caller sees it.
var errNotQuick = errors.New("the batch decompresses to too much for the quick lane")

// lanes bounds how many batches are decompressed at once, and with that the decoders' memory. Each
// channel is a semaphore. A batch starts in the quick lane. If it turns out to be huge, it starts again in the slow lane,
// which takes one batch at a time, so that it does not hold up the small ones.
type lanes struct{ quick, slow chan struct{} }

func newLanes(quick int) lanes {
	return lanes{make(chan struct{}, quick), make(chan struct{}, 1)}
}

// run runs a check of b, which is given the most that it may decompress.
func (l lanes) run(b Batch, check func(limit int) error) error {
	if b.Codec() != Snappy || rawSnappyBytes(b[HeaderSize:]) <= quickBytes {
		l.quick <- struct{}{}
		err := check(quickBytes)
		<-l.quick
		if !errors.Is(err, errNotQuick) {
			return err
		}
	}
	l.slow <- struct{}{}
	defer func() { <-l.slow }()
	return check(maxExpandedBytes)
}
