package telemetry

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// These build OTLP by the numbers in metrics.proto, and on purpose not with the decoder's constants.
func message(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func fixed(number protowire.Number, bits uint64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, number, protowire.Fixed64Type), bits)
}

func attribute(number protowire.Number, key, value string) []byte {
	return message(number, message(1, []byte(key)), message(2, message(1, []byte(value))))
}

func gauge(name string, value float64, attributes ...[]byte) []byte {
	return message(2, message(1, []byte(name)), message(5, message(1, fixed(4, math.Float64bits(value)), slices.Concat(attributes...))))
}

const delta, cumulative = 1, 2

func sum(name string, temporality byte, value int64) []byte {
	return message(2, message(1, []byte(name)), message(7, message(1, fixed(6, uint64(value))), []byte{2 << 3, temporality}))
}

func metricsData(metrics ...[]byte) []byte {
	return message(1, message(1, attribute(1, "group_id", "g")), message(2, metrics...))
}

// bench is a receiver whose clock advances by one interval before each push.
type bench struct {
	*Receiver
	t     *testing.T
	image *metadata.Image
	now   time.Time
}

func newBench(t *testing.T, memory config.Memory, metrics string) *bench {
	d := metadata.Empty().Edit()
	must.NoError(t, d.Apply(&metadata.FormatSet{Format: metadata.Format2}))
	must.NoError(t, d.Apply(&metadata.SubscriptionSet{Name: "s", Settings: config.Overrides{"metrics": metrics, "interval.ms": "100"}}))
	return &bench{NewReceiver(&config.Node{Limits: config.Limits{Memory: memory}}, record.NewCodecs()), t, &d.Image, time.Unix(1e9, 0)}
}

func (b *bench) push(c Client, codec record.Codec, data []byte) error {
	b.now = b.now.Add(100 * time.Millisecond)
	return b.Receive(b.image, c, Push{SubscriptionID: b.parsed(b.image).termsFor(c).ID, Codec: codec, Metrics: data}, b.now)
}

func (b *bench) want(lines ...string) {
	b.t.Helper()
	var got []string
	for _, m := range b.Reports(b.now)[0].Metrics {
		got = append(got, fmt.Sprint(m.Name, m.Labels, " ", m.Kind, " ", m.Value))
	}
	if !slices.Equal(got, lines) {
		b.t.Errorf("the metrics are %q, want %q", got, lines)
	}
}

func client(n int) Client {
	return Client{Instance: metadata.UUID{1, byte(n), byte(n >> 8)}, Remote: "host:1"}
}

func TestDeltasAddUpAndGaugesAreReplaced(t *testing.T) {
	b := newBench(t, 0, "a.")
	histogram := message(2, message(1, []byte("a.sizes")),
		message(9, message(1, fixed(4, 2), fixed(5, math.Float64bits(7)), attribute(9, "k", "v")), []byte{2 << 3, delta}))
	must.NoError(t, b.push(client(1), record.None, metricsData(
		sum("a.sent", delta, 5), sum("a.total", cumulative, 5), sum("a.rare", delta, 1), histogram,
		gauge("a.lag", 1.5, attribute(7, "topic", "t")), gauge("a.gone", 1), gauge("a.average", math.NaN()), gauge("unwanted", 1))))
	must.NoError(t, b.push(client(1), record.None, metricsData(
		sum("a.sent", delta, 3), sum("a.total", cumulative, 8), histogram, gauge("a.lag", 2.5, attribute(7, "topic", "t")))))
	b.want("a.lag[{topic t}] gauge 2.5", "a.rare[] sum 1", "a.sent[] sum 8",
		"a.sizes.count[{k v}] sum 4", "a.sizes.sum[{k v}] sum 14", "a.total[] sum 8")
	if r := b.Reports(b.now)[0]; r.Pushes != 2 || fmt.Sprint(r.Labels) != "[{group_id g}]" {
		t.Errorf("the summary is %+v", r.Summary)
	}

	other := client(1)
	other.Principal = "User:other"
	must.NoError(t, b.push(other, record.None, metricsData(sum("a.sent", delta, 1))))
	b.want("a.sent[] sum 1")
}

func TestAPushThatCannotBeReadChangesNothing(t *testing.T) {
	good, huge := metricsData(gauge("kept", 1)), make([]byte, 1<<20+1)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write(huge)
	must.NoError(t, errors.Join(err, w.Close()))
	b := newBench(t, 0, "*")
	must.NoError(t, b.push(client(1), record.Snappy, snappy.Encode(nil, good)))
	for name, tc := range map[string]struct {
		codec record.Codec
		data  []byte
		want  error
	}{
		"cut short":            {record.None, good[:len(good)-1], kerr.InvalidRecord},
		"bad inside":           {record.None, metricsData(gauge("new", 1), message(2, []byte{0xff})), kerr.InvalidRecord},
		"not compressed":       {record.Zstd, good, kerr.InvalidRecord},
		"too large, as gzip":   {record.Gzip, zipped.Bytes(), kerr.TelemetryTooLarge},
		"too large, as snappy": {record.Snappy, snappy.Encode(nil, huge), kerr.TelemetryTooLarge},
	} {
		if err := b.push(client(1), tc.codec, tc.data); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
		b.want("kept[] gauge 1")
	}
}

func TestWhatIsKeptIsBounded(t *testing.T) {
	const memory = 16 << 20
	b := newBench(t, memory, "*")
	round := func(round int) (metrics [][]byte) {
		for i := range 1000 {
			metrics = append(metrics, sum(fmt.Sprint(round, i, strings.Repeat("n", 300)), delta, 1))
		}
		return metrics
	}
	for i := range 3 {
		must.NoError(t, b.push(client(0), record.None, metricsData(round(i)...)))
		if r := b.Reports(b.now)[0]; !r.Truncated || len(r.Metrics) > maxReportBytes/maxTextBytes {
			t.Fatalf("the report has %d metrics, and truncated is %t", len(r.Metrics), r.Truncated)
		}
	}
	for i := range 2000 {
		_, err := b.Subscribe(b.image, client(1+i), b.now)
		must.NoError(t, err)
	}
	if len(b.instances) != memory/16/instanceBytes || len(b.Reports(b.now)) > 0 {
		t.Errorf("%d instances are kept, %d of them with metrics", len(b.instances), len(b.Reports(b.now)))
	}

	must.NoError(t, b.push(client(0), record.None, metricsData(gauge("a", 1))))
	if len(b.Reports(b.now.Add(keepFor))) != 1 || len(b.Reports(b.now.Add(keepFor+1))) != 0 || b.bytes != 0 {
		t.Errorf("after the expiry, %d instances take %d bytes", len(b.instances), b.bytes)
	}
}

func TestTheIntervalIsKeptToTheNanosecond(t *testing.T) {
	terms, t0 := Terms{Interval: time.Second}, time.Unix(1e9, 0)
	var s session
	got := []error{
		s.subscribe(terms, t0), s.push(terms, Push{}, 0, t0),
		s.push(terms, Push{}, 0, t0.Add(time.Second-1)), s.push(terms, Push{}, 0, t0.Add(time.Second)),
		s.subscribe(terms, t0.Add(2*time.Second-1)), s.subscribe(terms, t0.Add(2*time.Second)),
	}
	if want := []error{nil, nil, errTooSoon, nil, errTooSoon, nil}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzAnyPushGivesAReportThatEncodes(f *testing.F) {
	f.Add(metricsData(sum("a", delta, 1), gauge("b\xff", math.Inf(1), attribute(7, "k", "v"))))
	f.Add(metricsData(message(2, message(7, message(1, fixed(4, math.Float64bits(math.MaxFloat64))), []byte{2 << 3, delta}))))
	f.Fuzz(func(t *testing.T, data []byte) {
		b := newBench(t, 0, "*")
		if b.push(client(1), record.None, data) == nil {
			must.NoError(t, b.push(client(1), record.None, data))
			_, err := json.Marshal(b.Reports(b.now))
			must.NoError(t, err)
		}
	})
}
