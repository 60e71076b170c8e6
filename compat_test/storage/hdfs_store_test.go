//go:build ecosystem

package storage_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"go.uber.org/goleak"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/hadoop"
)

// wantNoNewGoroutines checks at the test's end, once its stores are closed.
func wantNoNewGoroutines(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, before) })
}

func wantFailure(t *testing.T, err error, retriable bool, pattern string) {
	t.Helper()
	if err == nil || backoff.IsRetriable(err) != retriable || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Errorf("got %v (retriable: %v), want %q (retriable: %v)", err, backoff.IsRetriable(err), pattern, retriable)
	}
}

func (h miniHDFS) testContract(t *testing.T) {
	wantNoNewGoroutines(t)
	t.Setenv("HADOOP_CONF_DIR", h.WriteConf(t, "dfs.blocksize=1m"))
	testStoreContract(t, "hdfs://mini/contract")
}

func (h miniHDFS) testConfiguration(t *testing.T) {
	admin := h.superuser(t)
	for _, tc := range []struct {
		properties []string
		want       string
		fsyncs     int // one for each replica of each block
	}{
		{nil, "kafka -rw-r--r-- 2 134217728", 2},
		{
			[]string{"dfs.replication=1", "dfs.blocksize=1m", "fs.permissions.umask-mode=077", "dfs.client.use.datanode.hostname=true"},
			"kafka -rw------- 1 1048576", 3,
		},
	} {
		t.Setenv("HADOOP_CONF_DIR", h.WriteConf(t, tc.properties...))
		store := openClient(t, "hdfs://mini/configured")
		before := must.Value(strconv.Atoi(h.Do(t, "count-fsyncs")))
		store.put("a/b/c", noise(3<<20))
		if got := must.Value(strconv.Atoi(h.Do(t, "count-fsyncs"))) - before; got != tc.fsyncs {
			t.Errorf("%v: the data nodes have synced %d times, want %d", tc.properties, got, tc.fsyncs)
		}
		info := entries(t, admin, "/configured/a/b")[0].(*hdfs.FileInfo)
		if got := fmt.Sprint(info.Owner(), " ", info.Mode(), info.Replication(), info.BlockSize()); got != tc.want {
			t.Errorf("%v: got %s, want %s", tc.properties, got, tc.want)
		}
		must.NoError(t, store.Delete(t.Context(), "a/b/c"))
		if left := entries(t, admin, "/configured"); len(left) > 0 {
			t.Errorf("the empty directory %s is left", left[0].Name())
		}
	}
}

func (h miniHDFS) testLeftovers(t *testing.T) {
	admin, writer, data := h.superuser(t), openClient(t, "hdfs://mini/leftovers"), noise(1<<20)
	wantEntries := func(want int, when string) {
		t.Helper()
		if got := len(entries(t, admin, "/leftovers")); got != want {
			t.Errorf("%s, the root has %d entries, want %d", when, got, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := writer.Put(ctx, "a", interrupted{data, func() error {
		cancel()
		time.Sleep(100 * time.Millisecond) // for the connections to close
		return nil
	}}, int64(len(data)))
	wantFailure(t, err, false, "canceled")
	wantEntries(1, "after a cancelled Put")
	writer.put("a", nil)
	wantEntries(1, "after the next Put")

	// These files stay open, and their leases are held.
	for name, age := range map[string]time.Duration{".kserve-upload-old": 25 * time.Hour, ".kserve-upload-new": 23 * time.Hour} {
		_, err := admin.Create("/leftovers/" + name)
		must.NoError(t, err)
		must.NoError(t, admin.Chtimes("/leftovers/"+name, time.Now(), time.Now().Add(-age)))
	}
	must.NoError(t, admin.Chtimes("/leftovers/a", time.Now(), time.Now().Add(-100*time.Hour)))
	other := openClient(t, "hdfs://mini/leftovers")
	other.wantNames("", "a")
	_, err = other.read(".kserve-upload-new", 0, objstore.ToEnd)
	wantFailure(t, err, false, "cannot name a file")

	search := sync.OnceValue(func() error { return other.write("c", nil) })
	must.NoError(t, writer.Put(t.Context(), "b", interrupted{data, search}, int64(len(data))))
	other.wantObject("b", data)
	other.wantNames("", "a", "b", "c")
	wantEntries(4, "after another store's first Put")
	if _, err := admin.Stat("/leftovers/.kserve-upload-old"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the abandoned upload is left: %v", err)
	}
}

func (h miniHDFS) testErrors(t *testing.T) {
	admin := h.superuser(t)
	must.NoError(t, admin.Mkdir("/private", 0o700))
	for _, dir := range []string{"/full", "/striped", "/secret"} {
		must.NoError(t, admin.Mkdir(dir, 0o777))
	}
	h.Do(t, "limit-bytes /full 1000")
	h.Do(t, "erasure-code /striped")
	h.Do(t, "encrypt /secret")
	standby := h.NameNodes[0]
	if standby == h.Do(t, "active-address") {
		standby = h.NameNodes[1]
	}
	const denied, wrongPort = `permission denied for the user "kafka".*HADOOP_USER_NAME`, "name node's RPC port"
	for _, tc := range []struct {
		place, want string
		retriable   bool
	}{
		{place: "mini/private", want: denied},
		{place: "mini/private/below", want: denied},
		{place: "mini/full", want: "quota of /full is exceeded.*-setSpaceQuota"},
		{place: "mini/striped/below", want: "erasure-coded.*-replicate"},
		{place: "mini/secret/below", want: "encryption zone"},
		{place: standby, want: "is a standby", retriable: true},
		{place: h.Do(t, "web-address"), want: wrongPort},
		{place: h.Do(t, "data-node-address"), want: wrongPort},
		{place: h.Do(t, "data-node-rpc-address"), want: wrongPort},
		{place: h.Do(t, "kerberos-address"), want: "demands Kerberos"},
	} {
		wantFailure(t, openClient(t, "hdfs://"+tc.place).write("a", noise(1)), tc.retriable, tc.want)
	}
	if left := entries(t, admin, "/full"); len(left) > 0 {
		t.Errorf("the refused upload has left %s", left[0].Name())
	}
	private := openClient(t, "hdfs://mini/private")
	_, err := private.read("a", 0, 1)
	wantFailure(t, err, false, denied)
	wantFailure(t, private.Delete(t.Context(), "a"), false, denied)
	wantFailure(t, private.List(t.Context(), "", nil), false, denied)
}

// testNameBelowAnObject acts as the superuser, to whom HDFS says that such a name is missing. Other users are refused.
func (h miniHDFS) testNameBelowAnObject(t *testing.T) {
	t.Setenv("HADOOP_USER_NAME", hadoop.Superuser)
	store := openClient(t, "hdfs://mini/below")
	store.put("a/b", noise(1))
	must.NoError(t, store.Delete(t.Context(), "a/b/c/d"))
	store.wantObject("a/b", noise(1))
}

func (h miniHDFS) testSafeMode(t *testing.T) {
	store := openClient(t, "hdfs://mini/safe")
	store.put("a", noise(1))
	h.Do(t, "enter-safe-mode")
	wantFailure(t, store.write("b", nil), true, "is in safe mode")
	wantFailure(t, store.Delete(t.Context(), "a"), true, "is in safe mode")
	store.wantObject("a", noise(1))
	h.Do(t, "leave-safe-mode")
	store.put("b", nil)
	store.wantNames("", "a", "b")
}

// testCancellation freezes the name nodes and the data nodes in the middle of an upload and a download.
func (h miniHDFS) testCancellation(t *testing.T) {
	wantNoNewGoroutines(t)
	store, data := openClient(t, "hdfs://mini/frozen"), noise(32<<20) // more than the sockets buffer
	store.put("a", data)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	body, err := store.Get(ctx, "a", 0, objstore.ToEnd)
	must.NoError(t, err)
	defer body.Close()

	var (
		calls     sync.WaitGroup
		frozen    time.Time
		cancelled = func(err error) { wantFailure(t, err, false, "canceled") }
	)
	freeze := sync.OnceValue(func() error {
		err := h.Freeze()
		frozen = time.Now()
		time.AfterFunc(time.Second, cancel)
		calls.Go(func() { cancelled(store.List(ctx, "", nil)) })
		calls.Go(func() {
			_, err := io.Copy(io.Discard, body)
			cancelled(err)
		})
		return err
	})
	cancelled(store.Put(ctx, "b", interrupted{data, freeze}, int64(len(data))))
	calls.Wait()
	if took := time.Since(frozen); took > 8*time.Second { // The store's own time limit is 10 s.
		t.Errorf("the calls ended after %v", took)
	}
	must.NoError(t, h.Thaw())
	store.wantNames("", "a")
}

func (h miniHDFS) testSilentNameNode(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must.NoError(t, err)
	defer silent.Close()
	url := fmt.Sprintf("hdfs://%s,%s/silent", silent.Addr(), h.Do(t, "active-address"))
	store := &client{objstore.Watched(openClient(t, url)), t}
	store.put("a", nil)
	// A listing holds its connection, so the read inside it needs a new one.
	began := time.Now()
	must.NoError(t, store.List(t.Context(), "", func(name string) error {
		store.wantObject(name, nil)
		return nil
	}))
	if took := time.Since(began); took > 8*time.Second {
		t.Errorf("the silent name node was asked again: a read took %v", took)
	}
}

// testLostDataNode stops a data node that the name node goes on handing out, as it does for ten minutes.
func (h miniHDFS) testLostDataNode(t *testing.T) {
	store := openClient(t, "hdfs://mini/degraded")
	store.put("a", noise(1000))
	h.Do(t, "stop-data-node")
	for range 10 { // The name node shuffles the replicas.
		store.wantObject("a", noise(1000))
	}
	wantFailure(t, store.write("b", noise(1000)), true, "a data node has failed")
	h.Do(t, "start-data-node")
	clustertest.Eventually(t, func() error { return store.write("b", noise(1000)) })
	store.wantNames("", "a", "b")
}
