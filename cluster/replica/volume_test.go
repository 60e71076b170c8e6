package replica

import "testing"

func TestCountingVolumeAllocatesNothing(t *testing.T) {
	const runs = 100
	p := &Partition{m: new(Manager), volume: new(volumeCounter)}
	allocs := testing.AllocsPerRun(runs, func() { p.count(bytesIn, 2) })
	want := Volume{BytesIn: 2 * (runs + 1)}
	if topic, broker := p.volume.read(), p.m.Volume(); allocs != 0 || topic != want || broker != want {
		t.Errorf("%v allocations each; the topic has %+v and the broker %+v, want %+v", allocs, topic, broker, want)
	}
}
