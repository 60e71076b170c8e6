package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/kservetest"
)

// tieredNode is a lone node whose topic t has the record "old" in the tier alone.
type tieredNode struct {
	t               *testing.T
	data, tier, url string
	origin          string
}

func newTieredNode(t *testing.T) *tieredNode {
	n := &tieredNode{t: t, data: t.TempDir(), tier: filepath.Join(t.TempDir(), "tier")}
	n.url = "file://" + filepath.ToSlash(n.tier)
	n.origin = filepath.Join(n.data, "t-0", "00000000000000000001.origin")
	cluster, c := n.start()
	c.ok("topics create t --partitions 1 --config remote.storage.enable=true --config local.retention.ms=1", "Created")
	c.feed("old\n", "produce t")
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(n.origin); err == nil {
			break
		}
		if time.Now().After(deadline) {
			t.Fatal("the record has not left the disk")
		}
	}
	must.NoError(t, cluster.Close())
	return n
}

func (n *tieredNode) start() (*kserve.Cluster, caller) {
	cluster := kservetest.New(n.t, kserve.DataDir(n.data), kserve.Listen("127.0.0.1:0"),
		kserve.Set("remote.log.storage.url", n.url), kserve.Set("remote.log.manager.task.interval.ms", "50"))
	return cluster, caller{n.t, "-b " + cluster.Broker(1).Addr()}
}

func TestHealthNamesTheObjectThatALeaderWaitsFor(t *testing.T) {
	n := newTieredNode(t)
	must.NoError(t, os.Remove(n.origin))
	must.NoError(t, os.Rename(n.tier, n.tier+".away"))
	_, c := n.start()
	c.await("health", "waits for the tier")
	c.fails("health", `broker 1 waits for the tier before it serves t-0: .*\.log.* put the object back`)

	objects, err := filepath.Glob(n.tier + ".away/*/*/0")
	must.NoError(t, err)
	within, err := filepath.Rel(n.tier+".away", objects[0])
	must.NoError(t, err)
	back := filepath.Join(n.tier, within)
	must.NoError(t, os.MkdirAll(filepath.Dir(back), 0o700))
	must.NoError(t, os.Rename(objects[0], back)) // at once, as the broker must not find half an object
	c.await("health", "Healthy")
	c.ok("consume t --from-beginning --exit-at-end", exactly("old\n"))
}

func TestSalvageReadsTheStoreThatTheSettingsName(t *testing.T) {
	n := newTieredNode(t)
	must.NoError(t, os.Remove(filepath.Join(n.data, "quorum", "metadata.log")))
	salvage := "repair --data-dir " + n.data + " --salvage-metadata --set remote.log.storage.url="
	caller{t, ""}.fails(salvage+"tier", "remote.log.storage.url")
	caller{t, ""}.ok(salvage+n.url, "t-0 has offsets 0 to 0 back from the tier")
	_, c := n.start()
	c.ok("consume t --from-beginning --exit-at-end", exactly("old\n"))
}
