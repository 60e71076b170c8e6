package repair_test

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// batchSize is that of each batch from produce.
const batchSize = 73

func segment(dir string, base int) string { return fmt.Sprintf("%s/orders-0/%020d.log", dir, base) }

// fillThreeSegments leaves 30 records in orders, in segments that begin at 0, 10 and 20.
func (h *host) fillThreeSegments(factor int16) {
	h.T.Helper()
	h.start()
	h.create("orders", factor, "segment.ms=60000", "retention.ms=-1")
	for base := 0; base < 30; base += 10 {
		h.produce("orders", base, base+10)
		time.Sleep(2 * time.Minute)
	}
	h.stop()
}

func TestCutOfTheOnlyCopy(t *testing.T) {
	for name, tc := range map[string]struct {
		damage   func(*host)
		from, to int
		givesUp  string
	}{
		"a bad CRC":               {func(h *host) { h.flip(segment("data", 10), 4*batchSize-1) }, 0, 13, "offsets 13 to 29"},
		"a segment's first batch": {func(h *host) { h.flip(segment("data", 10), 30) }, 0, 10, "offsets 10 to 29"},
		"the log's first batch":   {func(h *host) { h.flip(segment("data", 0), 30) }, 0, 0, "offsets 0 to 29"},
		"the last batch":          {func(h *host) { h.flip(segment("data", 20), 10*batchSize-1) }, 0, 29, "offsets 29 to 29"},
		"an offset":               {func(h *host) { h.flip(segment("data", 20), 5*batchSize+3) }, 0, 25, "offsets 25 to 29"},
		"an epoch":                {func(h *host) { h.flip(segment("data", 20), 5*batchSize+12) }, 0, 25, "offsets 25 to 29"},
		"the last epoch":          {func(h *host) { h.flip(segment("data", 20), 9*batchSize+13) }, 0, 29, "offsets 29 to 29"},
		"a short segment": {func(h *host) {
			h.write(segment("data", 20), h.read(segment("data", 20))[:2*batchSize])
		}, 0, 22, "offsets 22 to 29"},
		"no middle segment": {func(h *host) { h.remove(segment("data", 10)) }, 0, 10, "offsets 10 to 29"},
		"no last segment":   {func(h *host) { h.remove(segment("data", 20)) }, 0, 20, "offsets 20 to 29"},
		"no first segment":  {func(h *host) { h.remove(segment("data", 0)) }, 10, 30, "offsets 0 to 9"},
		"no directory":      {func(h *host) { h.remove("data/orders-0") }, 0, 0, "offsets 0 to 29"},
	} {
		t.Run(name, func(t *testing.T) {
			onOneHost(t, 1, func(t *testing.T, h *host) {
				h.fillThreeSegments(1)
				h.wantFaults()
				tc.damage(h)
				damaged := h.tree("data/orders-0")
				wantWords(t, h.wantFaults("--cut=orders-0")[0].Remedies[0].GivesUp, tc.givesUp)
				h.repair("--cut=orders-0")
				h.wantFaults()
				h.wantAllKept(damaged)
				h.start()
				h.produce("orders", tc.to, tc.to+2)
				h.wantRecords("orders", tc.from, tc.to+2)
			})
		})
	}
}

// wantAllKept checks that every batch of a log's files is still in the data directory.
func (h *host) wantAllKept(files map[string]string) {
	h.T.Helper()
	all := strings.Join(slices.Collect(maps.Values(h.tree("data"))), "")
	for name, data := range files {
		for pos := 0; strings.HasSuffix(name, ".log") && pos < len(data); pos += batchSize {
			if !strings.Contains(all, data[pos:pos+batchSize]) {
				h.T.Fatalf("the batch at byte %d of %s is gone", pos, name)
			}
		}
	}
}

func TestInterruptedCutLosesNothing(t *testing.T) {
	onOneHost(t, 1, func(_ *testing.T, h *host) {
		h.fillThreeSegments(1)
		h.flip(segment("data", 0), 4*batchSize-1)
		damaged := h.tree("data/orders-0")
		h.interrupt("--cut=orders-0", func() {
			h.wantAllKept(damaged)
			h.start()
			h.wantRecords("orders", 0, 3)
			h.stop()
		})
	})
}

func TestOnlyWhatIsNamedIsRepaired(t *testing.T) {
	onOneHost(t, 1, func(t *testing.T, h *host) {
		h.start()
		for _, topic := range []string{"a", "b", "c"} {
			h.create(topic, 1)
			h.produce(topic, 0, 5)
		}
		h.declines("", "stop that process")
		h.stop()
		h.flip("data/a-0/"+firstSegment, 100)
		h.flip("data/b-0/"+firstSegment, 100)
		h.wantFaults("--cut=a-0", "--cut=b-0")
		h.declines("--cut=a-0 --cut=d-0", `no log "d-0"`)
		h.declines("--cut=a-0 --set-aside=a-0", "cannot go together")
		h.declines("--set-aside=a-0", "no whole replica", "--cut=a-0")
		h.declines("--node 2 --cut=a-0", "not of node 2")
		h.declines("--data-dir elsewhere", "no data directory")
		wantWords(t, h.repair("--cut=c-0").Done, "changes nothing")

		other := h.tree("data/b-0")
		h.repair("--cut=a-0")
		h.start()
		h.wantRecords("a", 0, 1)
		h.wantRecords("c", 0, 5)
		h.stop()
		if !maps.Equal(other, h.tree("data/b-0")) {
			t.Error("the other damaged log has changed")
		}
	})
}

func TestRepairedReplicaNeverTruncatesWholeOnes(t *testing.T) {
	for _, action := range []string{"--set-aside=orders-0", "--cut=orders-0"} {
		for node := 1; node <= 3; node++ { // one of them was the leader
			onOneHost(t, 3, func(t *testing.T, h *host) {
				h.fillThreeSegments(3)
				dir := fmt.Sprint("data/broker", node)
				h.flip(segment(dir, 0), 4*batchSize-1)
				h.wantFaults(fmt.Sprintf("--node %d --set-aside=orders-0", node))
				h.declines(action, "name one with --node")
				h.repair("--data-dir " + dir + " " + action)
				h.wantFaults()
				if !strings.HasPrefix(h.tree(dir)["clean-stop"], "broker.epoch=0\n") {
					t.Error("the node still counts as cleanly stopped")
				}
				h.start()
				h.wantRecords("orders", 0, 30)
				h.stop()
				h.wantFaults()
				for _, n := range h.repair("").Nodes[:3] {
					if n.Bytes != 30*batchSize {
						t.Errorf("%s on node %d: %s holds %d bytes", action, node, n.Dir, n.Bytes)
					}
				}
			})
		}
	}
}

func TestAllReplicasDamaged(t *testing.T) {
	onOneHost(t, 2, func(_ *testing.T, h *host) {
		h.fillThreeSegments(2)
		h.flip(segment("data/broker1", 0), 4*batchSize-1)
		h.flip(segment("data/broker2", 20), 4*batchSize-1)
		h.wantFaults("--node 1 --cut=orders-0", "--node 2 --cut=orders-0")
		h.repair("--node 2 --cut=orders-0")
		h.wantFaults("--node 1 --set-aside=orders-0")
		h.repair("--node 1 --set-aside=orders-0")
		h.start()
		time.Sleep(time.Minute)
		// The controller goes on by itself only if the replica that was cut is among the last known ones.
		h.admin(func(ctx context.Context, a *kadm.Client) error {
			_, err := a.ElectLeaders(ctx, kadm.ElectLiveReplica, kadm.TopicsSet{"orders": {0: {}}})
			return err
		})
		h.wantRecords("orders", 0, 23)
	})
}

// putBackNamed writes those files of a tree of the data directory that have one of the names.
func (h *host) putBackNamed(older map[string]string, names ...string) {
	for path, data := range older {
		if slices.Contains(names, filepath.Base(path)) {
			h.write("data/"+path, []byte(data))
		}
	}
}

// The older metadata would give the first producer's id out again, whose batch would then pass for a retry.
func TestMetadataThatIsOlderThanTheLogsCheckpointIsRefused(t *testing.T) {
	onOneHost(t, 1, func(_ *testing.T, h *host) {
		h.start()
		h.create("orders", 1)
		older := h.tree("data")
		h.produce("orders", 0, 1)
		h.stop()
		h.putBackNamed(older, "metadata.log", "metadata.checkpoint")
		h.refuses("logs.checkpoint was written with entry")
		h.wantFaults("--salvage-metadata")
		h.repair("--salvage-metadata")
		h.start()
		h.produce("orders", 1, 2)
		h.wantRecords("orders", 0, 2)
	})
}

// Nothing else in the directories shows that the metadata is older, so the nodes start.
func TestLogOfALaterLeaderEpochThanTheMetadataTakesWrites(t *testing.T) {
	for _, brokers := range []int{1, 3} {
		for _, runs := range []int{2, 3, 20} {
			onOneHost(t, brokers, func(_ *testing.T, h *host) {
				putBack := h.writeInRuns(brokers, runs)
				putBack()
				h.start()
				h.produce("orders", runs, runs+1)
				h.wantRecords("orders", 0, runs+1)
			})
		}
	}
}

func TestEmptiedLogOfALaterLeaderEpochLeadsAtOnce(t *testing.T) {
	onOneHost(t, 1, func(t *testing.T, h *host) {
		const runs = 60
		putBack := h.writeInRuns(1, runs)
		h.start()
		h.admin(func(ctx context.Context, admin *kadm.Client) error {
			var below kadm.Offsets
			below.AddOffset("orders", 0, runs, -1)
			_, err := admin.DeleteRecords(ctx, below)
			return err
		})
		h.stop()
		putBack()
		began := time.Now()
		h.start()
		h.produce("orders", runs, runs+1)
		if took := time.Since(began); took > 15*time.Second {
			t.Errorf("the first write took %v on the simulated clock", took)
		}
		h.wantRecords("orders", runs, runs+1)
	})
}

// writeInRuns writes one record in each of several runs. The result puts back the first run's metadata and checkpoints.
func (h *host) writeInRuns(brokers, runs int) (putBack func()) {
	h.start()
	h.create("orders", int16(brokers))
	h.produce("orders", 0, 1)
	h.stop()
	older := h.tree("data")
	for i := 1; i < runs; i++ {
		h.start()
		h.produce("orders", i, i+1)
		h.stop()
	}
	return func() { h.putBackNamed(older, "metadata.log", "metadata.checkpoint", "clean-stop", "logs.checkpoint") }
}

func TestTornTailIsNoFault(t *testing.T) {
	onOneHost(t, 1, func(t *testing.T, h *host) {
		h.fillThreeSegments(1)
		h.write(segment("data", 20), append(h.read(segment("data", 20)), "half a batch"...))
		h.wantFaults()
		wantWords(t, h.repair("").Notes, "12 bytes")
	})
}

func TestDamagedCheckpointAndIdentity(t *testing.T) {
	for name, tc := range map[string]struct {
		brokers int
		damage  func(*host)
		flags   string
	}{
		"a damaged checkpoint":    {1, func(h *host) { h.flip("data/logs.checkpoint", 9) }, "--reset-checkpoint"},
		"no checkpoint":           {1, func(h *host) { h.remove("data/logs.checkpoint") }, "--reset-checkpoint"},
		"a damaged identity":      {1, func(h *host) { h.flip("data/identity", 40) }, "--node 1 --restore-identity"},
		"no identity":             {1, func(h *host) { h.remove("data/identity") }, "--node 1 --restore-identity"},
		"a controller's identity": {2, func(h *host) { h.remove("data/controller1001/identity") }, "--node 1001 --restore-identity"},
	} {
		t.Run(name, func(t *testing.T) {
			onOneHost(t, tc.brokers, func(_ *testing.T, h *host) {
				h.fillThreeSegments(1)
				tc.damage(h)
				h.wantFaults(tc.flags)
				h.repair(tc.flags)
				h.wantFaults()
				h.start()
				h.wantRecords("orders", 0, 30)
			})
		})
	}
}
