package clients_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// Each client writes the same messages to every partition of roundTripTopic. A partition's number
// is the id of the codec to use for it.
const roundTripTopic = "round-trip"

var codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// A message is a record as an application sees it. Nil bytes are null, and differ from empty ones.
type message struct {
	offset     int64
	timestamp  int64
	key, value []byte
	headers    []header
}

type header struct {
	key   string
	value []byte
}

// String is one line that tells any two messages apart; testdata/RoundTrip.java uses it too.
func (m message) String() string {
	field := func(b []byte) string {
		if b == nil {
			return "null"
		}
		return "x" + hex.EncodeToString(b)
	}
	line := fmt.Sprint(m.offset, " ", m.timestamp, " ", field(m.key), " ", field(m.value))
	for _, h := range m.headers {
		line += " " + field([]byte(h.key)) + " " + field(h.value)
	}
	return line
}

func sampleMessages() []message {
	const t0 = 1_700_000_000_123
	messages := []message{
		{timestamp: t0, key: []byte("key"), value: []byte("value")},
		{timestamp: t0 + 1, value: []byte("null key")},
		{timestamp: t0 + 1, key: []byte("null value")},
		{timestamp: t0 + 2},
		{timestamp: t0 + 3, key: []byte{}, value: []byte{}},
		{timestamp: t0 - 86_400_000, value: []byte("older than the first of its batch")},
		{timestamp: t0 + 1<<33, key: everyByte(), value: everyByte()},
		{timestamp: t0 + 4, value: []byte("headers"), headers: sampleHeaders()},
		// Spans several blocks of snappy and lz4, and makes compressing worth it: some clients
		// send a batch plain if it would not shrink.
		{timestamp: t0 + 5, key: []byte("large"), value: bytes.Repeat(everyByte(), 600)},
	}
	for i := range messages {
		messages[i].offset = int64(i)
	}
	return messages
}

// sampleHeaders hold no zero byte, at which kcat would stop printing.
func sampleHeaders() []header {
	return []header{
		{"twice", []byte("1")}, {"twice", []byte("2")},
		{"null", nil}, {"empty", []byte{}}, {"ключ", []byte{0x01, 0xff, '\n'}},
	}
}

func everyByte() []byte {
	b := make([]byte, 256)
	for i := range b {
		b[i] = byte(i)
	}
	return b
}

func startRoundTrip(t *testing.T) *rig.Cluster {
	t.Helper()
	c := kserve.Start(t, kserve.Options{Brokers: 3})
	clustertest.CreateTopic(t, c, raw.Topic{
		Name: roundTripTopic, Partitions: int32(len(codecs)), Factor: 3,
		Configs: map[string]string{"retention.ms": "-1"}, // the sample timestamps are years old
	})
	return c
}

// assertStored checks the disks of all three brokers for the codec, and has franz-go read the
// messages, so that a client is not the only witness of what it wrote.
func assertStored(t *testing.T, c *rig.Cluster, codec int32, want []message) {
	t.Helper()
	const codecBits = 0b111
	records := 0
	for _, b := range clustertest.StoredBatches(t, c, roundTripTopic, codec) {
		if got := int32(b.Attributes & codecBits); got != codec {
			t.Errorf("%s: the batch at offset %d is stored with codec %d", codecs[codec], b.FirstOffset, got)
		}
		records += int(b.NumRecords)
	}
	if records != len(want) {
		t.Fatalf("%s: %d records are stored, want %d", codecs[codec], records, len(want))
	}
	assertMessages(t, codec, fromFranzGo(clustertest.Consume(t, c, roundTripTopic, codec, len(want))), want)
}

func assertMessages(t *testing.T, codec int32, got, want []message) {
	t.Helper()
	assertLines(t, codecs[codec], lines(got), lines(want))
}

func lines(messages []message) string {
	var b strings.Builder
	for _, m := range messages {
		fmt.Fprintln(&b, m)
	}
	return b.String()
}

// assertLines reports the first line that differs.
func assertLines(t *testing.T, what, got, want string) {
	t.Helper()
	g, w := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(g), len(w)) {
		if g[i] != w[i] {
			t.Errorf("%s: line %d is\n%.300q, want\n%.300q", what, i+1, g[i], w[i])
			return
		}
	}
	if len(g) != len(w) {
		t.Errorf("%s: %d lines, want %d", what, len(g), len(w))
	}
}

func fromFranzGo(records []*kgo.Record) []message {
	var messages []message
	for _, r := range records {
		m := message{offset: r.Offset, timestamp: r.Timestamp.UnixMilli(), key: r.Key, value: r.Value}
		for _, h := range r.Headers {
			m.headers = append(m.headers, header{h.Key, h.Value})
		}
		messages = append(messages, m)
	}
	return messages
}
