package metrics_test

import (
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestTheTiersBacklogGrowsAndDrains(t *testing.T) {
	const batch = 73 // bytes, each in a segment of its own
	const obstacle = "/tier"
	layout := sim.ServerLayout{
		Seed:     "topics: [{name: t, partitions: 1, configs: {remote.storage.enable: true, internal.segment.bytes: 100}}]",
		Settings: []string{"remote.log.storage.url=file://" + obstacle},
		Disk:     vfs.NewMem(),
	}
	must.NoError(t, vfs.WriteAtomic(layout.Disk, obstacle, nil)) // a file, where the store needs a directory
	sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
		produce(s, "t", 3)
		p := await(s, "the store fails", sums{"tier_backlog_bytes": 2 * batch, "tier_failing_replicas": 1, "tier_size_bytes": 0})
		if p.sum("tier_failures_total") < 1 {
			t.Error("no failure is counted")
		}
		must.NoError(t, s.Disk.Remove(obstacle))
		await(s, "it is back", sums{"tier_backlog_bytes": 0, "tier_failing_replicas": 0, "tier_size_bytes": 2 * batch, "tier_uploaded_bytes_total": 2 * batch})

		must.NoError(t, s.Fleet.Reset(t.Context()))
		await(s, "the cluster is reset", sums{"tier_size_bytes": 0})
	})
}
