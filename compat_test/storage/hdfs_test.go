//go:build ecosystem

package storage_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/colinmarc/hdfs/v2"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/hadoop"
	"github.com/kserve-broker/kserve/compat_test/internal/manual"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// miniHDFS is the cluster that the tests of HDFS share. Each leaves it in working order.
type miniHDFS struct{ *hadoop.Cluster }

// TestHDFS runs its parts one after another, because they disturb the cluster and set the environment.
func TestHDFS(t *testing.T) {
	h := miniHDFS{hadoop.Start(t)}
	t.Setenv("HADOOP_USER_NAME", "kafka")
	t.Setenv("HADOOP_CONF_DIR", h.WriteConf(t))

	t.Run("the store contract", h.testContract)
	t.Run("files follow the configuration and are synced", h.testConfiguration)
	t.Run("leftovers are removed and live uploads are not", h.testLeftovers)
	t.Run("errors name cause and remedy", h.testErrors)
	t.Run("deleting a name below an object keeps the object", h.testNameBelowAnObject)
	t.Run("safe mode passes", h.testSafeMode)
	t.Run("a hung call ends with its context", h.testCancellation)
	t.Run("a silent name node is passed over", h.testSilentNameNode)
	t.Run("a backup is restored", h.testBackup)
	t.Run("a topic passes through", h.testTier)
	t.Run("a restart and a failover under writes lose nothing", h.testRestartAndFailover)
	t.Run("a data node is lost", h.testLostDataNode)
}

// superuser returns a client with which a test looks behind the store.
func (h miniHDFS) superuser(t *testing.T) *hdfs.Client {
	t.Helper()
	client, err := hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{h.Do(t, "active-address")}, User: hadoop.Superuser})
	must.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// entries lists a directory as Hadoop's own tools would.
func entries(t *testing.T, admin *hdfs.Client, dir string) []os.FileInfo {
	t.Helper()
	found, err := admin.ReadDir(dir)
	must.NoError(t, err)
	return found
}

func (h miniHDFS) testBackup(t *testing.T) {
	shell := manual.NewShell(t)
	url := " hdfs://" + strings.Join(h.NameNodes, ",") + "/backups/shop"
	first := shell.Serve("kserve --topic orders")
	shell.Run("seq 1000 | kserve produce orders\nkserve backup" + url)
	h.Do(t, "fail-over")
	shell.Run("seq 1001 2000 | kserve produce orders\nkserve backup --keep 1" + url)
	first.Kill()
	shell.Run("kserve restore hdfs://mini/backups/shop --check")
	shell.Run("kserve restore" + url + " --data-dir restored --brokers 3")
	shell.Serve("kserve --data-dir restored --brokers 3")
	shell.Run("kserve consume orders --from-beginning --exit-at-end | cmp - <(seq 2000)")

	store := openClient(t, strings.TrimSpace(url))
	lost := store.list("")[0]
	must.NoError(t, store.Delete(t.Context(), lost))
	if _, err := shell.Try("kserve restore" + url + " --check"); !strings.Contains(fmt.Sprint(err), lost) {
		t.Errorf("without %s, the check gave %v", lost, err)
	}
}

// testTier reads a topic back after a leader change and a wiped disk.
func (h miniHDFS) testTier(t *testing.T) {
	admin := h.superuser(t)
	startArchive(t, "hdfs://mini/tier", nil).liveThrough(func() int64 {
		summary, err := admin.GetContentSummary("/tier")
		must.NoError(t, err)
		return summary.Size()
	})
}

// testRestartAndFailover has two writers: brokers that know both name nodes, and a store that never pauses.
func (h miniHDFS) testRestartAndFailover(t *testing.T) {
	a, store := startArchive(t, "hdfs://mini/restart/tier", nil), openClient(t, "hdfs://mini/restart/objects")
	var (
		acknowledged atomic.Int64
		stop         atomic.Bool
		writing      sync.WaitGroup
	)
	object := func(i int64) (string, []byte) { return fmt.Sprint(i), noise(100_000 + int(i)) }
	writing.Go(func() {
		patient := &client{objstore.Retrying(store), t}
		for !stop.Load() {
			if err := patient.write(object(acknowledged.Load())); err != nil {
				t.Error(err)
				return
			}
			acknowledged.Add(1)
		}
	})
	stopWriting := func() {
		stop.Store(true)
		writing.Wait()
	}
	defer stopWriting()
	for range 5 {
		a.writeSegment()
	}
	for _, commands := range [][]string{{"stop-name-node", "start-name-node"}, {"fail-over"}} {
		for _, command := range commands {
			a.writeSegment()
			h.Do(t, command)
		}
		before := acknowledged.Load()
		a.writeSegment()
		a.writeSegment()
		a.awaitSmallDisks(1)
		clustertest.Eventually(t, func() error {
			if acknowledged.Load() < before+2 && !t.Failed() {
				return fmt.Errorf("no object was written after %s", commands)
			}
			return nil
		})
	}
	stopWriting()
	must.NoError(t, a.readWithFranz(rig.Context(t)))
	for i := range acknowledged.Load() {
		store.wantObject(object(i))
	}
}
