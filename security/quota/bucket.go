package quota

import (
	"hash/maphash"
	"maps"
	"time"
)

// bucket measures use against a rate. The zero value has its whole burst left.
type bucket struct {
	rate float64 // units per second
	// paidAt is the time at which the rate will have covered all that was spent.
	paidAt time.Time
}

// maxDebt keeps a tiny rate from overflowing a Duration.
const maxDebt = 100 * 365 * 24 * time.Hour

// at returns the bucket's state at a time and under a rate. If the rate has changed, the debt beyond the burst is
// dropped, so that raising a quota acts at once.
func (b bucket) at(rate float64, burst time.Duration, now time.Time) bucket {
	switch {
	case b.paidAt.Before(now):
		b.paidAt = now
	case rate != b.rate && b.over(burst, now) > 0:
		b.paidAt = now.Add(burst)
	}
	b.rate = rate
	return b
}

// plus returns the bucket with n more units spent.
func (b bucket) plus(n int) bucket {
	b.paidAt = b.paidAt.Add(time.Duration(min(float64(n)*float64(time.Second)/b.rate, float64(maxDebt))))
	return b
}

// over returns how long it takes until the bucket is within its burst again. A negative result is the part of the
// burst that is left.
func (b bucket) over(burst time.Duration, now time.Time) time.Duration {
	return b.paidAt.Sub(now) - burst
}

const (
	// maxBuckets holds a table to some 8 MiB.
	maxBuckets = 100_000
	// Every sweepEvery, the buckets that have had no debt for keepFor are forgotten.
	keepFor, sweepEvery = time.Minute, 10 * time.Second
)

// bucketTable is a bounded table of buckets. Its keys are hashes, because clients choose their names and could make them
// long. Its owner locks it.
type bucketTable[K comparable] struct {
	seed    maphash.Seed
	buckets map[uint64]bucket
	swept   time.Time
}

func newBucketTable[K comparable]() bucketTable[K] {
	return bucketTable[K]{seed: maphash.MakeSeed(), buckets: map[uint64]bucket{}}
}

// slot returns where in buckets a key belongs. While the table is full, a new key shares the slot of the overflow key,
// of which the caller has only a bounded number. Evicting a bucket instead would let a client shed its debt by
// inventing names.
func (l *bucketTable[K]) slot(key, overflow K, now time.Time) uint64 {
	if now.Sub(l.swept) >= sweepEvery {
		l.swept = now
		maps.DeleteFunc(l.buckets, func(_ uint64, b bucket) bool { return now.Sub(b.paidAt) >= keepFor })
	}
	slot := maphash.Comparable(l.seed, key)
	if _, known := l.buckets[slot]; known || len(l.buckets) < maxBuckets {
		return slot
	}
	return maphash.Comparable(l.seed, overflow)
}
