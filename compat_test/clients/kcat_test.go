//go:build ecosystem

package clients_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestKcatRoundTrip(t *testing.T) {
	t.Parallel()
	c := startRoundTrip(t)

	// One run of kcat gives all its messages the same headers, and sends either nulls or empty
	// bytes. The padding makes any batch shrink; librdkafka sends one that does not uncompressed.
	headers := append(sampleHeaders(), header{"padding", bytes.Repeat([]byte("a"), 1000)})
	withNulls := []message{{key: everyByte(), value: everyByte()}, {value: []byte("null key")}, {key: []byte("null value")}, {}}
	withEmpties := []message{{key: []byte{}, value: []byte{}}, {key: []byte("large"), value: bytes.Repeat(everyByte(), 600)}}

	for codec := range int32(len(codecs)) {
		before := time.Now().UnixMilli()
		produceWithKcat(t, c, codec, headers, withNulls, "-Z")
		produceWithKcat(t, c, codec, headers, withEmpties)
		after := time.Now().UnixMilli()

		want := slices.Concat(withNulls, withEmpties)
		for i, r := range clustertest.Consume(t, c, roundTripTopic, codec, len(want))[:len(want)] {
			stamp := r.Timestamp.UnixMilli() // kcat cannot set it
			if stamp < before || stamp > after {
				t.Errorf("%s: message %d has timestamp %d, want %d to %d", codecs[codec], i, stamp, before, after)
			}
			want[i].offset, want[i].timestamp, want[i].headers = int64(i), stamp, headers
		}
		assertStored(t, c, codec, want)
		assertKcatReads(t, c, codec, want)
	}
}

func TestKcatReadsEveryCodec(t *testing.T) {
	t.Parallel()
	c := startRoundTrip(t)
	for codec := range int32(len(codecs)) {
		produceWithFranzGo(t, c, codec, sampleMessages())
		assertKcatReads(t, c, codec, sampleMessages())
	}
}

func TestKcatResumesInAGroup(t *testing.T) {
	t.Parallel()
	c := startThreeBrokers(t)
	g := newSharedTopic(t, c, "kcat")
	for range 2 {
		g.write()
		out := kcat(t, c, "", "-G", g.name, "-X", "auto.offset.reset=earliest", "-e", "-f", `%p %s\n`, g.name)
		read := &transcript{lines: strings.Split(strings.TrimSpace(out), "\n")}
		g.expectRead([]share{{0, 1, 2, 3, 4, 5}}, member{read: read})
		g.awaitCommitted()
	}
}

func produceWithKcat(t *testing.T, c *rig.Cluster, codec int32, headers []header, messages []message, flags ...string) {
	t.Helper()
	args := append([]string{"-P", "-X", "compression.codec=" + codecs[codec], "-K", "<key>", "-D", "<end>"}, flags...)
	for _, h := range headers {
		if h.value == nil {
			args = append(args, "-H", h.key)
		} else {
			args = append(args, "-H", h.key+"="+string(h.value))
		}
	}
	var input strings.Builder
	for _, m := range messages {
		fmt.Fprintf(&input, "%s<key>%s<end>", m.key, m.value)
	}
	kcatOnPartition(t, c, codec, input.String(), args...)
}

func assertKcatReads(t *testing.T, c *rig.Cluster, codec int32, messages []message) {
	t.Helper()
	size := func(b []byte) int {
		if b == nil {
			return -1
		}
		return len(b)
	}
	var want strings.Builder
	for _, m := range messages {
		var headers []string
		for _, h := range m.headers {
			if h.value == nil {
				h.value = []byte("NULL")
			}
			headers = append(headers, h.key+"="+string(h.value))
		}
		fmt.Fprintf(&want, "%d %d %d:%s %d:%s [%s]\n",
			m.offset, m.timestamp, size(m.key), m.key, size(m.value), m.value, strings.Join(headers, ","))
	}
	got := kcatOnPartition(t, c, codec, "", "-C", "-o", "beginning", "-e", "-f", `%o %T %K:%k %S:%s [%h]\n`,
		"-X", "check.crcs=true", "-X", "fetch.wait.max.ms=50")
	assertLines(t, codecs[codec], got, want.String())
}

func kcatOnPartition(t *testing.T, c *rig.Cluster, partition int32, stdin string, args ...string) string {
	t.Helper()
	return kcat(t, c, stdin, append([]string{"-t", roundTripTopic, "-p", fmt.Sprint(partition)}, args...)...)
}

func kcat(t *testing.T, c *rig.Cluster, stdin string, args ...string) string {
	t.Helper()
	cmd := exec.Command("kcat", append([]string{
		"-F", os.DevNull, // not the user's own configuration
		"-b", strings.Join(c.Addrs(), ","), "-m", fmt.Sprint(rig.Patience.Seconds()),
	}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := rig.Run(rig.Context(t), cmd)
	must.NoError(t, err)
	return out
}
