package record

import (
	"bytes"
	"slices"
	"testing"
)

func TestAMarkerIsOneControlRecord(t *testing.T) {
	for m, want := range map[Marker][]byte{
		{7, 3, true, 0x01020304}: {32, 0, 0, 0, 8, 0, 0, 0, 1, 12, 0, 0, 1, 2, 3, 4, 0},
		{7, 3, false, -1}:        {32, 0, 0, 0, 8, 0, 0, 0, 0, 12, 0, 0, 255, 255, 255, 255, 0},
	} {
		b := BuildMarker(m, 1000)
		if err := b.Verify(); err != nil || !bytes.Equal(b[HeaderSize:], want) {
			t.Errorf("%+v is stored as %v (%v), want %v", m, b[HeaderSize:], err, want)
		}
		if !b.Control() || !b.Transactional() || b.NextOffset() != 1 || b.BaseSequence() != -1 || b.MaxTimestamp() != 1000 {
			t.Errorf("%+v has the header %v", m, b[:HeaderSize])
		}
		if got, ok := slices.Concat(b, b).Marker(); !ok || got != m {
			t.Errorf("%+v is read as %+v, %v", m, got, ok)
		}
	}
}

func TestOtherBatchesHoldNoMarker(t *testing.T) {
	for name, spoil := range map[string]func(Batch){
		"not a control batch":  func(b Batch) { b[flagsAt] &^= flagControl },
		"no record":            func(b Batch) { b.putInt32(countAt, 0) },
		"another control type": func(b Batch) { b[HeaderSize+8] = 2 },
		"a null key":           func(b Batch) { b[HeaderSize+4] = 1 },
		"a short value":        func(b Batch) { b[HeaderSize+9] = 10 },
		"an empty record":      func(b Batch) { b[HeaderSize] = 0 },
		"a record too long":    func(b Batch) { b[HeaderSize] = 34 },
		"a negative length":    func(b Batch) { b.putInt32(lengthAt, -20) },
	} {
		b := BuildMarker(Marker{}, 0)
		spoil(b)
		if _, ok := b.Marker(); ok {
			t.Errorf("%s: found a marker", name)
		}
	}
	b := BuildMarker(Marker{}, 0)
	for size := HeaderSize; size < len(b); size++ {
		if _, ok := b[:size:size].Marker(); ok {
			t.Errorf("found a marker in the first %d bytes", size)
		}
	}
}

func TestAMarkerGainsAndLosesADeleteHorizon(t *testing.T) {
	m := Marker{7, 3, true, 9}
	b := BuildMarker(m, 1000)
	for _, step := range []struct{ asked, want int64 }{{0, 0}, {90_000, 90_000}, {95_000, 90_000}, {0, 0}} {
		var err error
		b, _, err = NewCodecs().Filter(b, Filter{Keep: func(Key) bool { return true }, Horizon: step.asked})
		if err != nil {
			t.Fatal(err)
		}
		horizon, has := b.DeleteHorizon()
		if got, _ := b.Marker(); got != m || b.MaxTimestamp() != 1000 || has != (step.want > 0) || has && horizon != step.want {
			t.Errorf("asking for %d gave %+v with the horizon %d, %v", step.asked, got, horizon, has)
		}
	}
}
