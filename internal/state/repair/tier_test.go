package repair_test

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

const tierSettings = "remote.log.storage.url=file:///tier remote.log.manager.task.interval.ms=1000"

// tierAndStop writes the numbers in a range to the topic t, three to a segment, and leaves only the last on disk.
func (h *host) tierAndStop(from, to int) {
	h.T.Helper()
	h.settings = tierSettings
	h.start()
	if from == 0 {
		h.create("t", 1, "remote.storage.enable=true", "internal.segment.bytes=230", "local.retention.bytes=1")
	}
	h.produce("t", from, to)
	time.Sleep(time.Minute)
	h.stop()
}

// segmentsInStore returns the objects of the tier, without the claims.
func (h *host) segmentsInStore() map[string]string {
	objects := h.tree("/tier")
	maps.DeleteFunc(objects, func(name, _ string) bool { return strings.Contains(name, "/claims/") })
	return objects
}

// takeTierOver starts the node as the owner of its tier, and lets it upload the numbers in a range and sweep.
func (h *host) takeTierOver(from, to int) {
	h.T.Helper()
	h.start()
	time.Sleep(time.Minute)
	refusal := h.Fleet.Awake(1).Replicas.Tier.Stats().Trouble
	h.stop()
	h.settings += " " + regexp.MustCompile(`remote\.log\.storage\.takeover=\w+`).FindString(refusal)
	h.start()
	h.admin(func(ctx context.Context, a *kadm.Client) error {
		_, err := a.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "internal.segment.bytes", Value: new("230")}}, "t")
		return err
	})
	h.produce("t", from, to)
	time.Sleep(5 * time.Minute)
}

func (h *host) wantStillInStore(objects map[string]string) {
	h.T.Helper()
	now := h.segmentsInStore()
	for name, content := range objects {
		if now[name] != content {
			h.T.Errorf("the store has lost %s", name)
		}
	}
}

func TestSalvageLosesNoRecordThatIsOnlyInTheTier(t *testing.T) {
	for name, damage := range map[string]func(h *host, older []byte){
		"the metadata is older": func(h *host, older []byte) { h.write(metadataLog, older) },
		"the metadata is gone":  func(h *host, _ []byte) { h.remove(metadataLog) },
	} {
		for flags, want := range map[string]struct {
			first int
			note  string
		}{
			"--salvage-metadata --tier /tier": {0, "to 14 back from the tier"},
			"--salvage-metadata":              {15, "t-0 begins at offset 15; what a tier has before that is kept in the store"},
		} {
			t.Run(name+" "+flags, func(t *testing.T) {
				onOneHost(t, 1, func(t *testing.T, h *host) {
					h.tierAndStop(0, 7)
					older := h.read(metadataLog)
					h.tierAndStop(7, 16) // so that a segment has two leader epochs
					objects := h.segmentsInStore()
					damage(h, older)

					wantWords(t, h.repair("").Faults, "--set remote.log.storage.url=URL")
					wantWords(t, h.repair(flags).Done, want.note)
					h.start()
					h.wantRecords("t", want.first, 16)
					h.stop()
					h.takeTierOver(16, 22)
					h.wantRecords("t", want.first, 22)
					h.wantStillInStore(objects)
					if want.first == 0 && len(h.segmentsInStore()) == len(objects) {
						t.Error("the topic has not gone on uploading")
					}
				})
			})
		}
	}
}

func TestTierIsTakenOverAfterASalvageFromBeforeItsFirstTopic(t *testing.T) {
	onOneHost(t, 1, func(t *testing.T, h *host) {
		h.start()
		h.stop()
		older := h.read(metadataLog)
		h.tierAndStop(0, 7)
		objects := h.segmentsInStore()
		h.write(metadataLog, older)

		h.repair("--salvage-metadata --tier /tier")
		h.takeTierOver(7, 16)
		h.wantRecords("t", 0, 16)
		h.wantStillInStore(objects)
		if len(h.segmentsInStore()) == len(objects) {
			t.Error("the topic has not gone on uploading")
		}
	})
}

func TestSalvageFollowsALostDeletionOfTieredRecords(t *testing.T) {
	for _, below := range []int{3, 9} {
		onOneHost(t, 1, func(_ *testing.T, h *host) {
			h.tierAndStop(0, 7)
			older := h.read(metadataLog)
			h.start()
			h.produce("t", 7, 16)
			h.admin(func(ctx context.Context, a *kadm.Client) error {
				_, err := a.DeleteRecords(ctx, kadm.Offsets{"t": {0: {Topic: "t", At: int64(below)}}})
				return err
			})
			time.Sleep(time.Minute)
			h.stop()
			h.write(metadataLog, older)
			h.repair("--salvage-metadata --tier /tier")
			h.start()
			h.wantRecords("t", below, 16)
		})
	}
}

func TestSalvageRefusesAStoreThatDoesNotExplainTheLog(t *testing.T) {
	onOneHost(t, 1, func(_ *testing.T, h *host) {
		h.tierAndStop(0, 7)
		older := h.read(metadataLog)
		h.tierAndStop(7, 16)
		h.write(metadataLog, older)
		h.declines("--salvage-metadata --tier /elsewhere", "nothing of this cluster")

		objects := h.segmentsInStore()
		names := slices.Sorted(maps.Keys(objects))
		for _, name := range names[9:12] {
			h.write("/tier/"+regexp.MustCompile(`\d{20}\.`).ReplaceAllString(name, "00000000000000000007."), []byte(objects[name]))
		}
		h.declines("--salvage-metadata --tier /tier", "t-0", "have both uploaded offset 9")

		h.putBack("/tier", objects)
		h.remove("/tier/" + names[9])
		h.declines("--salvage-metadata --tier /tier", "no whole segment that begins at offset 9")
		h.remove("/tier/" + names[6])
		h.declines("--salvage-metadata --tier /tier", "no whole segment that begins at offset 6")
	})
}
