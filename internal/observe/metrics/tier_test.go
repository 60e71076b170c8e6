package metrics_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kserve-broker/kserve"

	"github.com/kserve-broker/kserve/base/must"
)

func TestTheTiersBacklogGrowsAndDrains(t *testing.T) {
	const batch = 73 // bytes, each in a segment of its own
	obstacle := filepath.Join(t.TempDir(), "tier")
	must.NoError(t, os.WriteFile(obstacle, nil, 0o600)) // a file, where the store needs a directory
	r := start(t, kserve.HTTP("127.0.0.1:0"), kserve.Set("remote.log.storage.url", "file:///"+filepath.ToSlash(obstacle)),
		kserve.Topic("t", 1, 1, "remote.storage.enable=true", "internal.segment.bytes=100"))
	r.produce("t", 3)
	p := r.await("the store fails", sums{"tier_backlog_bytes": 2 * batch, "tier_failing_replicas": 1, "tier_size_bytes": 0})
	if p.sum("tier_failures_total") < 1 {
		t.Error("no failure is counted")
	}
	must.NoError(t, os.Remove(obstacle))
	r.await("it is back", sums{"tier_backlog_bytes": 0, "tier_failing_replicas": 0, "tier_size_bytes": 2 * batch, "tier_uploaded_bytes_total": 2 * batch})

	must.NoError(t, r.Reset())
	r.await("the cluster is reset", sums{"tier_size_bytes": 0})
}
