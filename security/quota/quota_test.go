package quota

import (
	"log/slog"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
)

var (
	t0        = time.Unix(1e9, 0)
	byDefault = metadata.QuotaName{Present: true}
)

func named(name string) metadata.QuotaName { return metadata.QuotaName{Present: true, Name: name} }

func load(t *testing.T, settings ...string) *config.Node {
	t.Helper()
	var values []source.Value
	for _, pair := range settings {
		name, text, _ := strings.Cut(pair, "=")
		values = append(values, source.Value{Name: name, Text: text, Origin: "the test"})
	}
	cfg, _, err := config.Load(values)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func with(t *testing.T, image *metadata.Image, r metadata.Record) *metadata.Image {
	t.Helper()
	d := image.Edit()
	if err := d.Apply(r); err != nil {
		t.Fatal(err)
	}
	return &d.Image
}

func newMeter(t *testing.T, settings ...string) *Manager {
	return NewManager(load(t, settings...), slog.New(slog.DiscardHandler))
}

// shareOf returns a client id's share of a default quota.
func shareOf(clientID string, rate float64) Allowance {
	return Allowance{account{entity: metadata.QuotaEntity{Client: named(clientID)}}, account{entity: metadata.QuotaEntity{Client: byDefault}}, rate}
}

func TestPrecedenceAndSharing(t *testing.T) {
	type entity = metadata.QuotaEntity
	alice, app := named("alice"), named("app")
	both, user, client := entity{User: alice, Client: app}, entity{User: alice}, entity{Client: app}
	image := with(t, metadata.Empty(), &metadata.QuotaSet{Entity: both, Values: metadata.QuotaValues{metadata.ConsumerByteRate: 99}})
	if share, ok := Find(image.Quotas, metadata.ProducerByteRate, "User:alice", "app"); ok {
		t.Errorf("a quota for reading bounds writing: %v", share)
	}
	// Each beats those before it.
	for i, level := range []struct{ set, sharedBy entity }{
		{entity{Client: byDefault}, client},
		{client, client},
		{entity{User: byDefault}, user},
		{entity{User: byDefault, Client: byDefault}, both},
		{entity{User: byDefault, Client: app}, both},
		{user, user},
		{entity{User: alice, Client: byDefault}, both},
		{both, both},
	} {
		rate := float64(i + 1)
		image = with(t, image, &metadata.QuotaSet{Entity: level.set, Values: metadata.QuotaValues{metadata.ProducerByteRate: rate}})
		if got, _ := Find(image.Quotas, metadata.ProducerByteRate, "User:alice", "app"); got.rate != rate || got.account.entity != level.sharedBy {
			t.Errorf("with %v: got %v, want the rate %v shared by %v", level.set, got, rate, level.sharedBy)
		}
	}
	for _, clientID := range []string{"other", ""} {
		if got, _ := Find(image.Quotas, metadata.ProducerByteRate, "User:bob", clientID); got.rate != 4 {
			t.Errorf("bob with the client id %q has the rate %v, want that of the two defaults", clientID, got.rate)
		}
	}
}

func TestThrottle(t *testing.T) {
	m := newMeter(t)
	for _, step := range []struct {
		what  string
		at    time.Duration
		rate  float64
		bytes int
		want  time.Duration
	}{
		{"the whole burst", 0, 1000, 10_000, 0},
		{"a byte more", 0, 1000, 1, time.Millisecond},
		{"time pays", 2 * time.Second, 1000, 2999, time.Second},
		{"idleness saves no more than the burst", 30 * time.Second, 1000, 12_000, 2 * time.Second},
		{"a throttle is bounded", 30 * time.Second, 1000, 1e9, maxThrottle},
		{"but the debt is not", time.Hour, 1000, 0, maxThrottle},
		{"a new rate forgives it", time.Hour, 2000, 1000, time.Second / 2},
		{"a tiny rate", time.Hour, 1e-7, 1e9, maxThrottle},
	} {
		if got := m.Read(shareOf("c", step.rate), step.bytes, t0.Add(step.at)); got != step.want {
			t.Errorf("%s: throttled for %v, want %v", step.what, got, step.want)
		}
	}
}

func TestWritesWithoutAPassTakeTurns(t *testing.T) {
	m, s := newMeter(t, "queued.max.request.bytes=262144", "socket.request.max.bytes=262144"), shareOf("c", 1000)
	check := func(what string, got Turn, wait time.Duration, refused bool) Turn {
		t.Helper()
		if got.Wait != wait || got.Refused != refused {
			t.Errorf("%s: got %+v, want a wait of %v and refused=%v", what, got, wait, refused)
		}
		return got
	}
	kept, hasty := &net.TCPAddr{}, &net.TCPAddr{}
	check("the first", m.QueueWrite(s, kept, 12_000, false, t0), 0, false)
	throttle := m.Wrote(s, kept, 12_000, t0)
	m.Wrote(s, hasty, 0, t0)
	m.ClosedWhileThrottled(s, 12_000, t0)
	first := check("before its throttle has ended", m.QueueWrite(s, hasty, 60_000, false, t0), 2*time.Second, false)
	check("with the room taken", m.QueueWrite(s, &net.TCPAddr{}, 1000, true, t0), 0, true)
	m.EndWait(first)
	m.EndWait(check("too far behind", m.QueueWrite(s, &net.TCPAddr{}, 1000, false, t0), MaxHold, true))
	m.EndWait(check("patient, with room", m.QueueWrite(s, &net.TCPAddr{}, 1000, true, t0), 62*time.Second, false))
	check("after its throttle", m.QueueWrite(s, kept, 1000, false, t0.Add(throttle)), 0, false)
	check("a pass serves once", m.QueueWrite(s, kept, 1000, false, t0.Add(throttle)), MaxHold, true)

	check("a huge write", m.QueueWrite(shareOf("d", 1), kept, 1000, true, t0), 0, false)
	m.ClosedWhileThrottled(shareOf("d", 1), 1000, t0)
	check("patience has an end", m.QueueWrite(shareOf("d", 1), kept, 1, true, t0), MaxHold, true)

	m, s = newMeter(t, "queued.max.request.bytes=262144", "socket.request.max.bytes=262144"), shareOf("e", 1000)
	m.ClosedWhileThrottled(s, 1000, t0.Add(-time.Second)) // and paid for by now
	m.QueueWrite(s, kept, 1e6, false, t0)
	check("far behind, with no deserter", m.QueueWrite(s, &net.TCPAddr{}, 1000, false, t0), MaxHold, false)
	check("patient, with no deserter", m.QueueWrite(s, &net.TCPAddr{}, 1000, true, t0), maxThrottle, false)
	check("no room, with no deserter", m.QueueWrite(s, &net.TCPAddr{}, 1000, false, t0), 0, false)
}

func TestInventedNamesNeitherGrowTheLedgerNorClearADebt(t *testing.T) {
	m := newMeter(t)
	m.Read(shareOf("debtor", 1000), 200_000, t0)
	for i := range maxBuckets + 20 {
		m.Read(shareOf(strconv.Itoa(i), 1000), 1000, t0)
	}
	if n := len(m.spent.buckets); n != maxBuckets+1 {
		t.Errorf("%d buckets, want the limit and one for the crowd", n)
	}
	if wait, _ := m.ReserveRead(shareOf("late", 1000), t0); wait != 11*time.Second {
		t.Errorf("the 21 that came too late owe %v together, want 11s", wait)
	}
	if wait, _ := m.ReserveRead(shareOf("debtor", 1000), t0.Add(90*time.Second)); wait != 100*time.Second || len(m.spent.buckets) != 1 {
		t.Errorf("later the debtor owes %v among %d buckets, want 100s and no other", wait, len(m.spent.buckets))
	}
}

func TestReadsUnderWayShareTheBurst(t *testing.T) {
	m, share := newMeter(t), shareOf("c", 1000)
	_, first := m.ReserveRead(share, t0)
	_, second := m.ReserveRead(share, t0)
	if first != 10_000 || second != 250 {
		t.Errorf("two reads at once may take %d and %d bytes, want the burst and a quarter second's", first, second)
	}
	m.Read(share, 4000, t0)
	m.ReleaseRead(share, first)
	m.ReleaseRead(share, second)
	if len(m.reserved) > 0 {
		t.Errorf("%v is still promised", m.reserved)
	}
	if _, third := m.ReserveRead(share, t0); third != 6000 {
		t.Errorf("the next read may take %d bytes, want the rest of the burst", third)
	}
}

func TestRequestTimeIsThrottledForAtMostAWindowAndThenForgiven(t *testing.T) {
	m, onePercent := NewManager(load(t), slog.New(slog.DiscardHandler)), Allowance{rate: 1}
	for _, step := range []struct{ at, worked, want time.Duration }{
		{0, 100*time.Millisecond - transportTime, 0}, // the whole burst
		{0, time.Millisecond - transportTime, 100 * time.Millisecond},
		{0, time.Hour, time.Second},
		{9 * time.Second, 0, time.Second},
		{11 * time.Second, 0, 0},
	} {
		if got := m.Worked(onePercent, step.worked, t0.Add(step.at)); got != step.want {
			t.Errorf("after %v of work at %v, the throttle is %v, want %v", step.worked, step.at, got, step.want)
		}
	}
}
