package repair_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/must"
)

func TestLoneNodeGoesOnWithShortMetadata(t *testing.T) {
	for name, damage := range map[string]func(h *host, older map[string]string){
		"cut in half": func(h *host, _ map[string]string) {
			data := bytes.TrimRight(h.read(metadataLog), "\x00")
			h.write(metadataLog, data[:len(data)/2])
		},
		"damaged in its first frame": func(h *host, _ map[string]string) { h.flip(metadataLog, 20) },
		"damaged further on":         func(h *host, _ map[string]string) { h.flip(metadataLog, 300) },
		"missing":                    func(h *host, _ map[string]string) { h.remove("data/quorum") },
		"older":                      func(h *host, older map[string]string) { h.write(metadataLog, []byte(older["quorum/metadata.log"])) },
		"older, and so is its checkpoint": func(h *host, older map[string]string) {
			h.write(metadataLog, []byte(older["quorum/metadata.log"]))
			h.write("data/metadata.checkpoint", []byte(older["metadata.checkpoint"]))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onOneHost(t, 1, func(t *testing.T, h *host) {
				h.settings = "offsets.topic.num.partitions=7"
				h.start()
				h.create("early", 1, "retention.ms=1000")
				h.create("again", 1)
				older := h.tree("data")
				h.admin(func(ctx context.Context, a *kadm.Client) error {
					_, err := a.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("-1")}}, "early")
					if err == nil {
						_, err = a.DeleteTopic(ctx, "again")
					}
					return err
				})
				h.stop()
				h.start()
				h.create("orders", 1, "retention.ms=-1")
				h.create("again", 1, "retention.ms=-1")
				h.produce("early", 0, 3)
				h.produce("again", 0, 4)
				before := h.produce("orders", 0, 5)
				h.commitInGroups()
				was := h.Fleet.Metadata().TopicNamed("orders")
				h.stop()

				damage(h, older)
				h.refuses("metadata.log")
				h.refuses("metadata.log") // The first refusal has left the evidence as it was.
				h.wantFaults("--salvage-metadata")
				h.declines("--refetch-metadata", "alone")
				h.repair("--salvage-metadata")
				h.wantFaults()
				wantWords(t, h.repair("--salvage-metadata").Done, "changes nothing")

				h.settings = "log.retention.ms=1000 log.retention.check.interval.ms=1000"
				h.start()
				after := h.produce("orders", 5, 6)
				if after.ProducerID <= before.ProducerID {
					t.Errorf("producer %d follows producer %d", after.ProducerID, before.ProducerID)
				}
				is := h.Fleet.Metadata().TopicNamed("orders")
				if is.ID != was.ID || is.Partition(0).LeaderEpoch <= was.Partition(0).LeaderEpoch {
					t.Errorf("the partition is %+v, and was %+v", is.Partition(0), was.Partition(0))
				}
				h.wantCommits()
				time.Sleep(10 * time.Minute)
				h.wantRecords("orders", 0, 6)
				h.wantRecords("early", 0, 3)
				h.wantRecords("again", 0, 4)
				h.stop()
				h.wantFaults()
			})
		})
	}
}

var groups = []string{"billing", "shipping", "audit"}

func (h *host) commitInGroups() {
	h.T.Helper()
	for i, group := range groups {
		h.admin(func(ctx context.Context, a *kadm.Client) error {
			var offsets kadm.Offsets
			offsets.AddOffset("orders", 0, int64(i+1), -1)
			return a.CommitAllOffsets(ctx, group, offsets)
		})
	}
}

func (h *host) wantCommits() {
	h.T.Helper()
	for i, group := range groups {
		h.admin(func(ctx context.Context, a *kadm.Client) error {
			offsets, err := a.FetchOffsets(ctx, group)
			if got, _ := offsets.Lookup("orders", 0); err == nil && got.At != int64(i+1) {
				return fmt.Errorf("group %s is at %d, want %d", group, got.At, i+1)
			}
			return err
		})
	}
}

func TestCleanStopShowsAShortLogThatHasNoCheckpoint(t *testing.T) {
	onOneHost(t, 1, func(_ *testing.T, h *host) {
		h.start()
		h.stop()
		older := h.read(metadataLog)
		h.start()
		h.stop()
		h.remove("data/metadata.checkpoint")
		h.wantFaults()
		h.write(metadataLog, older)
		h.refuses("last stopped with epoch 2")
	})
}

// outlive fills orders after it has taken a copy of a directory, and stops the host.
func (h *host) outlive(dir string, factor int16) (older map[string]string) {
	h.T.Helper()
	h.start()
	h.stop()
	older = h.tree(dir)
	h.start()
	h.create("orders", factor)
	h.produce("orders", 0, 5)
	h.stop()
	return older
}

func TestInterruptedRepairsOfMetadata(t *testing.T) {
	for flags, tc := range map[string]struct {
		brokers int
		dir     string
	}{
		"--salvage-metadata":          {1, "data"},
		"--node 2 --refetch-metadata": {2, "data/broker2"},
		"--node 1001 --rebuild-voter": {2, "data/controller1001"},
	} {
		t.Run(flags, func(t *testing.T) {
			if testing.Short() && tc.brokers > 1 {
				t.Skip("it starts a cluster for each disk operation")
			}
			onOneHost(t, tc.brokers, func(t *testing.T, h *host) {
				older := h.outlive(tc.dir, int16(tc.brokers))["quorum/metadata.log"]
				short := bytes.TrimRight([]byte(older), "\x00")
				h.write(tc.dir+"/quorum/metadata.log", short)
				h.wantFaults(flags)
				h.interrupt(flags, func() {
					if !h.keeps(tc.dir+"/set-aside", short) {
						t.Fatal("the old log is gone")
					}
					h.start()
					h.wantRecords("orders", 0, 5)
					h.stop()
				})
			})
		})
	}
}

func TestRefetchKeepsTheOnlyCopyOfALog(t *testing.T) {
	onOneHost(t, 3, func(t *testing.T, h *host) {
		h.outlive("data", 1)
		h.start()
		node := h.Fleet.Metadata().TopicNamed("orders").Partition(0).Leader
		h.stop()
		h.remove(fmt.Sprintf("data/broker%d/quorum", node))
		wantWords(t, h.spawn(), "is missing", "kserve repair")
		flags := fmt.Sprintf("--node %d --refetch-metadata", node)
		h.wantFaults(flags)
		h.declines(fmt.Sprintf("--node %d --salvage-metadata", node), "--refetch-metadata")
		h.declines("--node 1001 --refetch-metadata", "--rebuild-voter")
		h.repair(flags)
		h.start()
		h.wantRecords("orders", 0, 5)
	})
}

func TestVotersOfOneProcessAreRebuilt(t *testing.T) {
	const dir = "data/controller1001"
	for name, tc := range map[string]struct {
		controllers int
		damage      func(h *host, older map[string]string)
	}{
		"wiped": {1, func(h *host, _ map[string]string) { h.remove(dir) }},
		"older": {1, func(h *host, older map[string]string) { h.putBack(dir, older) }},
		"two of three wiped": {3, func(h *host, _ map[string]string) {
			h.remove(dir)
			h.remove("data/controller1002")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onOneHost(t, 3, func(t *testing.T, h *host) {
				h.Options.Controllers = tc.controllers
				tc.damage(h, h.outlive(dir, 3))
				broker := h.tree("data/broker1")
				h.wantFaults("--node 1001 --rebuild-voter")
				h.refuses("voter")
				h.wantFaults("--node 1001 --rebuild-voter")
				h.repair("--rebuild-voter")
				if !maps.Equal(broker, h.tree("data/broker1")) {
					t.Error("a broker's files have changed")
				}
				h.wantFaults()
				for i := 5; i < 7; i++ {
					h.start()
					h.produce("orders", i, i+1)
					h.wantRecords("orders", 0, i+1)
					h.stop()
					h.wantFaults()
				}
			})
		})
	}
}

func TestOneOfThreeVotersIsNotRebuilt(t *testing.T) {
	onOneHost(t, 2, func(_ *testing.T, h *host) {
		h.Options.Controllers = 3
		h.outlive("data", 2)
		h.remove("data/controller1001/quorum")
		h.wantFaults("--node 1001 --refetch-metadata")
		h.declines("--node 1001 --rebuild-voter", "could go on without")
		h.repair("--node 1001 --refetch-metadata")
		h.start()
		h.wantRecords("orders", 0, 5)
	})
}

func TestSoleVoterOnAnotherHostIsRebuilt(t *testing.T) {
	const voters = " controller.quorum.voters=1@v:9093"
	for _, roles := range []string{" process.roles=controller", ""} {
		for _, wiped := range []bool{true, false} {
			t.Run(fmt.Sprintf("wiped=%v%s", wiped, roles), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					network := memnet.New()
					voter := newHost(t, network, "v", "node.id=1"+voters+roles)
					brokers := []*host{newHost(t, network, "b2", "node.id=2"+voters), newHost(t, network, "b3", "node.id=3"+voters)}
					all := append([]*host{voter}, brokers...)
					each := func(do func(*host)) {
						for _, h := range all {
							do(h)
						}
					}
					each((*host).start)
					older := voter.tree("data")
					brokers[0].create("orders", int16(len(voter.Fleet.Metadata().Brokers())))
					brokers[0].produce("orders", 0, 5)
					each((*host).stop)
					if wiped {
						older = nil
					}
					voter.putBack("data", older)

					learned := brokers[0].read(metadataLog)
					each(func(h *host) { must.NoError(h.T, h.spawn()) })
					time.Sleep(5 * time.Second)
					wantWords(t, voter.Fleet.Err(), "kserve repair --data-dir data --rebuild-voter --from")
					each((*host).stop)
					if !bytes.Equal(learned, brokers[0].read(metadataLog)) {
						t.Error("the broker's metadata has changed")
					}
					if wiped && roles != "" && len(voter.tree("data/quorum")) > 0 {
						t.Error("the controller has founded a cluster")
					}

					voter.declines("--rebuild-voter", "--from")
					voter.declines("--rebuild-voter --from nowhere", "no readable metadata log")
					voter.putBack("copy", brokers[0].tree("data"))
					voter.repair("--rebuild-voter --from copy")
					each((*host).start)
					brokers[0].produce("orders", 5, 6)
					brokers[1].wantRecords("orders", 0, 6)
				})
			})
		}
	}
}
