package backup

import (
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/query"
	"github.com/kserve-broker/kserve/internal/observe/relay"
	"github.com/kserve-broker/kserve/protocol/record"
)

// stop also closes the clients, which would otherwise dial for as long as a test lets time pass.
func (c *cluster) stop() {
	c.Admin.Close()
	for _, client := range c.clients {
		client.Close()
	}
	must.NoError(c.T, c.Fleet.Close())
}

// copyOfDirectory makes new files with the contents of the data directory's, as cp does.
func copyOfDirectory(t *testing.T, from vfs.FS) *vfs.Mem {
	to := vfs.NewMem()
	files := objstore.Dir(to, dataDir)
	for name, content := range objects(t, objstore.Dir(from, dataDir)) {
		put(t, files, name, content)
	}
	return to
}

func TestWhichClusterContinuesAGeneration(t *testing.T) {
	at := func(lineage, term string, index uint64, epoch record.Epoch) *manifest {
		point := inspect.Point{Lineage: lineage, Term: term, Index: index}
		return &manifest{History: point, Topics: []*topic{{Partitions: []partition{{LeaderEpoch: epoch}}}}}
	}
	for name, tc := range map[string]struct {
		earlier, now *manifest
		includes     bool
		want         error
	}{
		"later":                         {at("L", "a", 5, 1), at("L", "b", 9, 2), true, nil},
		"older or diverged":             {at("L", "a", 5, 1), at("L", "b", 9, 2), false, errOlder},
		"a copy of a later state":       {at("L", "a", 5, 1), at("M", "b", 9, 2), true, errCopy},
		"put back to format 1":          {at("L", "a", 5, 1), at("", "", 9, 2), false, errOlder},
		"upgraded":                      {at("", "", 5, 1), at("L", "a", 9, 1), false, nil},
		"format 1, unchanged":           {at("", "", 5, 1), at("", "", 5, 1), false, nil},
		"format 1, an earlier index":    {at("", "", 5, 1), at("", "", 4, 1), false, errOlder},
		"format 1, without an index":    {at("", "", 5, 1), at("", "", 0, 1), false, nil},
		"format 1, an earlier epoch":    {at("", "", 0, 2), at("L", "a", 9, 1), false, errOlder},
		"founded anew with the same id": {&manifest{Founding: "x"}, &manifest{Founding: "y"}, true, errOtherCluster},
	} {
		if got := checkContinues(tc.earlier, tc.now, tc.includes); !errors.Is(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestACopyNeitherAddsNorPrunesUntilItTakesOver(t *testing.T) {
	simulate(t, func(t *testing.T) {
		original, store := startWithOrders(t), newStore()
		original.replaceOrders()
		older := copyOfDirectory(t, original.Disk)
		original.stop()
		original = startOn(t, original.Disk, 1)
		original.backup(store)
		original.stop()
		later := copyOfDirectory(t, original.Disk)
		original = startOn(t, original.Disk, 1)

		before, moved := objects(t, store), startOn(t, later, 1)
		for _, copied := range []*cluster{startOn(t, older, 1), moved} {
			_, err := copied.take(store, Options{Keep: 1})
			wantError(t, err, "generation 1", "another URL", "--take-over 1")
			for _, mixed := range [][2]*cluster{{copied, original}, {original, copied}} {
				from := mixed[0].source()
				from.Client = mixed[1].client
				_, err = Take(t.Context(), from, store, Options{Keep: 1}, new(Progress))
				wantError(t, err, "--http and --bootstrap-server")
			}
		}
		if !maps.Equal(objects(t, store), before) {
			t.Fatal("a copy has changed the store")
		}
		original.backup(store)

		_, err := moved.take(store, Options{TakeOver: 1})
		wantError(t, err, "--take-over 2")
		_, err = moved.take(store, Options{TakeOver: 2})
		must.NoError(t, err)
		moved.backup(store)
		_, err = original.take(store, Options{TakeOver: 2})
		wantError(t, err, "--take-over 4")
		wantGenerations(t, store, 1, 2, 3, 4)
	})
}

// lagging is a process that shows an old image until a time.
type lagging struct {
	query.Process
	old   *metadata.Image
	until time.Time
}

func (l lagging) Metadata() *metadata.Image {
	if time.Now().Before(l.until) {
		return l.old
	}
	return l.Process.Metadata()
}

func TestAProcessThatLagsIsWaitedForAndNotTakenForAnOlderCluster(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := startWithOrders(t), newStore()
		old := c.Fleet.Metadata()
		c.create("late", 1, 1)
		c.backup(store)
		laggingFor := func(d time.Duration) (Taken, error) {
			from := c.source()
			from.Exporter = relay.Cluster{Cluster: &inspect.Cluster{Process: lagging{c.Fleet.Inspect().Process, old, time.Now().Add(d)}}}
			return Take(c.ctx(), from, store, Options{}, new(Progress))
		}
		taken, err := laggingFor(2 * time.Second)
		if err != nil || taken.Topics != 2 {
			t.Errorf("got %+v, %v", taken, err)
		}
		_, err = laggingFor(time.Hour)
		wantError(t, err, "lags behind", "another process")
	})
}

func TestAtFormat1TheLeaderEpochsTellACopysBrokers(t *testing.T) {
	id := metadata.NewUUID()
	export := inspect.Export{Topics: []inspect.ExportedTopic{{ID: id.String(), LeaderEpochs: []int32{3}}}}
	for epoch, same := range map[int32]bool{2: false, 3: true, 4: false} {
		topics := []kmsg.MetadataResponseTopic{{TopicID: id, Partitions: []kmsg.MetadataResponseTopicPartition{{LeaderEpoch: epoch}}}}
		if err := checkLeaderEpochs(export, &kmsg.MetadataResponse{Topics: topics}); (err == nil) != same {
			t.Errorf("epoch %d: got %v", epoch, err)
		}
	}
}
