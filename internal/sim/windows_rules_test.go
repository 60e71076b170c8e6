package sim

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/vfs"
)

// removedButOpen counts the files below a directory that a node has removed, and Windows still holds.
func removedButOpen(disk *vfs.Mem, dir string) (n int) {
	entries, _ := disk.List(dir) // One that has just gone holds none.
	for _, e := range entries {
		if e.IsDir {
			n += removedButOpen(disk, filepath.Join(dir, e.Name))
		} else if strings.HasPrefix(e.Name, ".removed-") {
			n++
		}
	}
	return n
}

func TestATopicIsDeletedOnWindowsUnderAStalledFetch(t *testing.T) {
	Run(t, Layout{Brokers: 1, Windows: true}, func(t *testing.T, c *Cluster) {
		m := c.Node(1)
		wantHeld := func(want int) {
			c.Eventually(func() error {
				if n := removedButOpen(m.Disk, DataDir); n != want {
					return fmt.Errorf("%d removed files are open, want %d", n, want)
				}
				return nil
			})
		}
		c.CreateTopic("t", []int32{1})
		m.AwaitState("t", 1, 1)
		m.Produce("t", -1, slices.Repeat([]string{strings.Repeat("x", 1_000_000)}, 8)...)

		reader, err := c.Net.Host(ClientHost).Dial(t.Context(), m.Addr())
		wantError(t, "dialing", err, nil)
		defer reader.Close()
		fetch := FetchRequest("t", 0, time.Second)
		fetch.Topics[0].Partitions[0].PartitionMaxBytes = 8 << 20
		_, err = reader.Write(new(kmsg.RequestFormatter).AppendRequest(nil, fetch, 1))
		wantError(t, "fetching", err, nil)
		letEventsRun()

		deleted := Ask[*kmsg.DeleteTopicsResponse](m, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"t"}, TimeoutMillis: 5000})
		wantError(t, "deleting", kerr.ErrorForCode(deleted.Topics[0].ErrorCode), nil)
		c.CreateTopic("t", []int32{1})
		m.AwaitState("t", 1, 1)
		m.Produce("t", -1, "new")
		wantLog(t, "the new topic", m.Consume("t"), "new")
		wantHeld(1)
		reader.Close()
		wantHeld(0)
	})
}
