//go:build ecosystem

package browser_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
)

func TestConsoleShowsTheTiersBacklogUntilItDrains(t *testing.T) {
	obstacle := filepath.Join(t.TempDir(), "tier")
	must.NoError(t, os.WriteFile(obstacle, nil, 0o600)) // a file, where the store needs a directory
	c := startConsole(t, "remote.log.storage.url=file://"+obstacle, "remote.log.manager.task.interval.ms=200")
	c.call(t, http.MethodPost, "/topics", `{"name":"orders","configs":{"remote.storage.enable":"true","internal.segment.bytes":"100","local.retention.bytes":"1"}}`)
	for _, value := range []string{"oldest", "newest"} {
		c.call(t, http.MethodPost, "/topics/orders/records", `{"value":"`+value+`"}`)
	}
	p := c.open(t, "#/")
	p.See("cannot work with the object store", "orders-0")
	p.Shot("tier-down")
	p.Go("#/topics/orders")
	p.See("In the tier 0 B", "Upload backlog 74 B")

	must.NoError(t, os.Remove(obstacle))
	p.See("In the tier 74 B", "Upload backlog 0 B", "On disk 74 B")
	p.SeeIn("#health", "Healthy")
	p.Click("Records")
	p.See("oldest", "newest")
}
