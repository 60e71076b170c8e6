package log

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// sequenceAt is where a batch's header has its base sequence. Append does not check the CRC again.
const sequenceAt = 53

func TestAllocations(t *testing.T) {
	l := openOnDisk(t, config.DefaultTopic())
	b, sequence := sequenced(1, 0, 0, 1), uint32(0)
	copied := plain(100, 1)
	for _, tc := range []struct {
		name string
		want float64
		do   func() error
	}{
		{"Append", 0, func() error {
			binary.BigEndian.PutUint32(b[sequenceAt:], sequence)
			sequence++
			_, err := l.AppendAsLeader(b, 0)
			return err
		}},
		{"AppendAsFollower", 0, func() error { return l.AppendAsFollower(placed(copied, l.Bounds().End, 0), 0) }},
		{"Read near the end: the Range", 1, func() error {
			rg, err := l.Read(l.Bounds().End-5, unlimited, unlimited, true)
			rg.Release()
			return err
		}},
		{"Aborted, if nothing is", 0, func() error {
			_, err := l.Aborted(0, l.Bounds().Stable)
			return err
		}},
		{"Read at the end", 0, func() error {
			_, err := l.Read(l.Bounds().End, unlimited, unlimited, true)
			return err
		}},
	} {
		equal(t, tc.name, testing.AllocsPerRun(500, func() {
			if err := tc.do(); err != nil {
				t.Fatal(err)
			}
		}), tc.want)
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{100, 16 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			l, batch := openOnDisk(b, config.DefaultTopic()), plain(size, 1)
			b.SetBytes(int64(len(batch)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := l.AppendAsLeader(batch, 0); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	const batches = 20_000
	cfg := config.DefaultTopic()
	cfg.SegmentBytes = 8 << 20
	l, batch := openOnDisk(b, cfg), plain(1000, 1)
	for range batches {
		_, err := l.AppendAsLeader(batch, 0)
		must.NoError(b, err)
	}
	must.NoError(b, l.maintain())
	for name, from := range map[string]func(i int) int{
		"tail": func(i int) int { return batches - 1 - i%16 },
		"cold": func(i int) int { return i * 7919 % (batches / 2) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				rg, err := l.Read(record.Offset(from(i)), batches, 1<<20, true)
				if err != nil {
					b.Fatal(err)
				}
				rg.Release()
			}
		})
	}
}
