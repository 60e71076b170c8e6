package repair_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestProcessGoesOnWhenNoNodeHasAllTheMetadata(t *testing.T) {
	for name, damage := range map[string]func(h *host, dir string, older map[string]string){
		"missing": func(h *host, dir string, _ map[string]string) { h.remove("data/" + dir + "/quorum") },
		"older": func(h *host, dir string, older map[string]string) {
			path := dir + "/quorum/metadata.log"
			h.write("data/"+path, []byte(older[path]))
		},
		"older, and so are its checkpoint and clean stop": func(h *host, dir string, older map[string]string) {
			for _, file := range []string{"/quorum/metadata.log", "/metadata.checkpoint", "/clean-stop"} {
				if data, found := older[dir+file]; found {
					h.write("data/"+dir+file, []byte(data))
				}
			}
		},
		"missing, and the voter is lost": func(h *host, dir string, _ map[string]string) {
			h.remove("data/" + dir + "/quorum")
			if strings.HasPrefix(dir, "controller") {
				h.remove("data/" + dir)
			}
		},
	} {
		for _, voters := range []int{1, 3} {
			t.Run(fmt.Sprint(name, ", of ", voters), func(t *testing.T) {
				onOneHost(t, 3, func(t *testing.T, h *host) {
					h.settings, h.Options.Controllers = "offsets.topic.num.partitions=7", voters
					h.start()
					h.create("early", 3)
					h.stop()
					older := h.tree("data")
					h.start()
					h.create("orders", 3)
					h.create("single", 1)
					h.produce("early", 0, 3)
					h.produce("single", 0, 4)
					h.produce("orders", 0, 5)
					h.commitInGroups()
					h.stop()
					for _, dir := range []string{"broker1", "broker2", "broker3", "controller1001", "controller1002", "controller1003"}[:3+voters] {
						damage(h, dir, older)
					}

					h.refuses()
					h.wantFaults("--node 1001 --salvage-metadata")
					h.declines("--node 1 --refetch-metadata", "--node 1001 --salvage-metadata")
					h.declines("--rebuild-voter", "--node 1001 --salvage-metadata")
					h.repair("--node 1001 --salvage-metadata")
					refetches := []string{"--node 1 --refetch-metadata", "--node 2 --refetch-metadata", "--node 3 --refetch-metadata"}
					if voters == 3 && !strings.HasSuffix(name, "is lost") {
						refetches = append(refetches, "--node 1002 --refetch-metadata", "--node 1003 --refetch-metadata")
					}
					h.wantFaults(refetches...)
					for _, flags := range refetches {
						h.repair(flags)
					}
					h.wantFaults()

					h.start()
					h.produce("orders", 5, 6)
					h.wantCommits()
					time.Sleep(time.Minute)
					h.wantRecords("early", 0, 3)
					h.wantRecords("single", 0, 4)
					h.wantRecords("orders", 0, 6)
					if p := h.Fleet.Metadata().TopicNamed("orders").Partition(0); len(p.ISR) != 3 {
						t.Errorf("the partition is %+v, want three replicas in sync", p)
					}
					h.stop()
					h.wantFaults()
				})
			})
		}
	}
}
