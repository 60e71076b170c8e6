package manual_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestOneProcessShowsTheWholeCluster(t *testing.T) {
	t.Parallel()
	c, err := kserve.Prepare(kserve.Options{Brokers: 3, Layout: kserve.Combined})
	must.NoError(t, err)
	addrs, err := c.ReservePorts(1)
	must.NoError(t, err)
	shown := c.Node(1)
	shown.Command[slices.Index(shown.Command, "--http")+1] = addrs[0]
	c.StartFor(t)
	must.NoError(t, shown.AwaitReadyLine(rig.Context(t)))
	want := func(request string, texts ...string) {
		t.Helper()
		method, rest, _ := strings.Cut(request, " ")
		path, body, _ := strings.Cut(rest, " ")
		clustertest.Eventually(t, func() error {
			req, err := http.NewRequestWithContext(rig.Context(t), method, "http://"+addrs[0]+"/api/v1/"+path, strings.NewReader(body))
			must.NoError(t, err)
			resp, err := http.DefaultClient.Do(req)
			must.NoError(t, err)
			defer resp.Body.Close()
			answer, err := io.ReadAll(resp.Body)
			must.NoError(t, err)
			if resp.StatusCode >= http.StatusBadRequest || slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(string(answer), s) }) {
				return fmt.Errorf("%s: %s %s, want %q", request, resp.Status, answer, texts)
			}
			return nil
		})
	}

	// With one replica each, two of the partitions are known to other processes alone.
	want(`POST topics {"name":"spread","partitions":3,"replication_factor":1}`)
	want(`POST topics {"name":"copied","partitions":1,"replication_factor":3}`)
	for p := range 3 {
		want(fmt.Sprintf(`POST topics/spread/records {"partition":%d,"value":"in %[1]d","count":%d}`, p, p+1))
	}
	want("GET topics/spread", `"records":6`)
	want("GET topics/spread/partitions", `"high_watermark":1`, `"high_watermark":2`, `"high_watermark":3`)
	want("GET topics/spread/records", "in 0", "in 1", "in 2")
	want("GET brokers", `"records_in":1,`, `"records_in":2,`, `"records_in":3,`, `"local":false,"reachable":true`)
	want("GET cluster", `"healthy":true`, `"local_nodes":[1]`)

	c.Node(3).Kill()
	want("GET cluster", `"healthy":false`, `"offline":1`, `{"id":3,"reachable":false}`)
	want("GET topics/copied/partitions", `{"broker":3,"leader":false,"in_sync":false`)
	want("GET events?topic=spread", `"kind":"offline"`)
}
