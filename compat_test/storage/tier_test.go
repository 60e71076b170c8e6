//go:build ecosystem

package storage_test

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
	"github.com/kserve-broker/kserve/compat_test/internal/seaweed"
)

const (
	tierRecordBytes  = 50_000
	tierSegmentBytes = 16_000_000
	tierLocalBytes   = 64_000_000
)

var tierBytes = flag.Float64("tier-bytes", 4e8, "how much passes through a tiered topic; 2e9 takes about three minutes")

// archive is three broker processes with the tiered topic "archive" on brokers 1 and 2.
type archive struct {
	*rig.Cluster
	t        *testing.T
	producer *kgo.Client
	noise    []byte
	count    int
	sum      uint32
}

func startArchive(t *testing.T, store string, server *seaweed.Server) *archive {
	c, err := kserve.Prepare(kserve.Options{Brokers: 3, Layout: kserve.Combined, Settings: []string{
		"remote.log.storage.url=" + store, "remote.log.manager.task.interval.ms=500", "auto.leader.rebalance.enable=false",
	}})
	must.NoError(t, err)
	if server != nil {
		server.Admit(c)
	}
	a := &archive{Cluster: c.StartFor(t), t: t, noise: make([]byte, tierRecordBytes)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(a.noise) // never fails
	clustertest.CreateTopic(t, c, raw.Topic{Name: "archive", Replicas: []int32{1, 2}, Configs: map[string]string{
		"remote.storage.enable": "true", "segment.bytes": fmt.Sprint(tierSegmentBytes), "local.retention.bytes": fmt.Sprint(tierLocalBytes),
	}})
	a.producer = clustertest.NewClient(t, c, kgo.AlwaysRetryEOF(), kgo.DefaultProduceTopic("archive"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	return a
}

func addToSum(sum uint32, value []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), value)
}

// writeSegment produces about one segment's worth.
func (a *archive) writeSegment() {
	var records []*kgo.Record
	for range tierSegmentBytes / tierRecordBytes {
		value := slices.Clone(a.noise)
		binary.BigEndian.PutUint64(value, uint64(a.count))
		records, a.count, a.sum = append(records, kgo.SliceRecord(value)), a.count+1, addToSum(a.sum, value)
	}
	must.NoError(a.t, a.producer.ProduceSync(rig.Context(a.t), records...).FirstErr())
}

func bytesIn(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error { // files come and go
		if err == nil && !d.IsDir() {
			if info, err := d.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// awaitSmallDisks waits until no broker has more than the local retention and some segments.
func (a *archive) awaitSmallDisks(segments int64) {
	a.t.Helper()
	clustertest.Eventually(a.t, func() error {
		for _, n := range a.Nodes {
			if size := bytesIn(filepath.Join(n.Dir, "archive-0")); size > tierLocalBytes+segments*tierSegmentBytes {
				return fmt.Errorf("broker %d has %d bytes", n.ID, size)
			}
		}
		return nil
	})
}

// readAll has franz-go and Java read everything from offset 0, both at once.
func (a *archive) readAll(when string) {
	a.t.Helper()
	ctx, java := rig.Context(a.t), make(chan error, 1)
	go func() {
		out, err := kafka.Program("testdata/ReadAll.java").RunAtFullSpeed(ctx, strings.Join(a.Addrs(), ","), "archive", fmt.Sprint(a.count))
		if err == nil && strings.TrimSpace(out) != fmt.Sprint(a.sum) {
			err = fmt.Errorf("Java has read values with the sum %s, want %d", out, a.sum)
		}
		java <- err
	}()
	if err := errors.Join(a.readWithFranz(ctx), <-java); err != nil {
		a.t.Fatalf("%s: %v", when, err)
	}
}

func (a *archive) readWithFranz(ctx context.Context) error {
	consumer := clustertest.NewClient(a.t, a.Cluster, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"archive": {0: kgo.NewOffset().At(0)}}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()))
	defer consumer.Close()
	var sum uint32
	for next := 0; next < a.count; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("franz-go, at offset %d: %w", next, err)
		}
		for r := range fetches.RecordsAll() {
			next, sum = next+1, addToSum(sum, r.Value)
		}
	}
	if sum != a.sum {
		return fmt.Errorf("franz-go has read values with the sum %d, want %d", sum, a.sum)
	}
	return nil
}

// liveThrough passes the flag's bytes through the topic, reads them back after each mishap, and deletes the topic.
func (a *archive) liveThrough(stored func() int64) {
	t, bystander := a.t, clustertest.Dial(a.t, a.Cluster, a.Addrs()[2])
	for float64(a.count*tierRecordBytes) < *tierBytes {
		a.writeSegment()
		a.awaitSmallDisks(4) // the producer could outrun any store
	}
	a.awaitSmallDisks(2)
	a.readAll("at first")

	a.Node(1).Kill()
	clustertest.AwaitISR(t, bystander, "archive", 2)
	a.writeSegment()
	a.readAll("after a leader change")

	must.NoError(t, os.RemoveAll(a.Node(1).Dir))
	must.NoError(t, a.Node(1).Start())
	clustertest.AwaitISR(t, bystander, "archive", 1, 2)
	must.NoError(t, a.Node(1).AwaitReadyLine(rig.Context(t)))
	a.awaitSmallDisks(2)
	must.NoError(t, a.Node(2).Stop(rig.Context(t)))
	clustertest.AwaitISR(t, bystander, "archive", 1)
	a.readAll("from a broker whose disk was wiped")
	if peak, err := a.Node(1).PeakResidentBytes(); err != nil || peak > 300<<20 {
		t.Errorf("serving that took %d MiB: %v", peak>>20, err)
	}

	_, err := kadm.NewClient(a.producer).DeleteTopic(rig.Context(t), "archive")
	must.NoError(t, err)
	clustertest.Eventually(t, func() error {
		if size := stored(); size > 0 {
			return fmt.Errorf("the store still has %d bytes", size)
		}
		return nil
	})
}

func TestDataPassesThroughADirectory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	startArchive(t, "file://"+filepath.ToSlash(dir), nil).liveThrough(func() int64 { return bytesIn(dir) })
}

func TestDataPassesThroughS3(t *testing.T) {
	t.Parallel()
	server := seaweed.Start(t)
	startArchive(t, "s3://"+seaweed.Bucket+"/some/prefix", server).liveThrough(func() (size int64) {
		objects, err := server.Objects(rig.Context(t))
		must.NoError(t, err)
		for _, o := range objects {
			size += o.Size
			if !strings.HasPrefix(o.Key, "some/prefix/") {
				t.Fatalf("%s is outside the prefix", o.Key)
			}
		}
		return size
	})
}

func TestProducingGoesOnWhileS3IsDown(t *testing.T) {
	t.Parallel()
	server := seaweed.Start(t)
	target, err := url.Parse(server.Endpoint)
	must.NoError(t, err)
	var down atomic.Bool
	relay := httputil.NewSingleHostReverseProxy(target) // SeaweedFS itself takes a minute to come back
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		relay.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	server.Endpoint = front.URL
	a := startArchive(t, "s3://"+seaweed.Bucket, server)
	for range 7 {
		a.writeSegment()
	}
	a.awaitSmallDisks(2)
	down.Store(true)
	for range 4 {
		a.writeSegment()
	}
	time.Sleep(time.Second)
	if size := bytesIn(filepath.Join(a.Node(1).Dir, "archive-0")); size < tierLocalBytes+4*tierSegmentBytes {
		t.Errorf("only %d bytes are left on disk", size)
	}
	resp, err := clustertest.Dial(t, a.Cluster, a.Addrs()[0]).Do(rig.Context(t), raw.FetchRequest("archive", 0, time.Minute))
	must.NoError(t, err)
	if _, err := raw.Fetched(resp); !errors.Is(err, kerr.KafkaStorageError) {
		t.Errorf("a cold read ends in %v", err)
	}

	time.AfterFunc(2*time.Second, func() { down.Store(false) })
	must.NoError(t, a.readWithFranz(rig.Context(t)))
	a.awaitSmallDisks(2)
}
