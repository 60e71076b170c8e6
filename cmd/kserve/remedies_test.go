package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/web"
	"github.com/kserve-broker/kserve/kservetest"
)

func TestHealthFailsWithoutAController(t *testing.T) {
	t.Parallel()
	cluster := kservetest.New(t, kserve.Brokers(2), kserve.Listen("127.0.0.1:0"))
	c := caller{t, "-b " + cluster.Broker(1).Addr()}
	c.ok("health", "^Healthy")
	must.NoError(t, cluster.Controllers()[0].Kill())
	c.fails("health", "no controller answers.*: start the voters")
}

func TestProduceNamesTheLimitOnRequests(t *testing.T) {
	t.Parallel()
	addr := launch(t, t.TempDir(), anyPort+"--ephemeral --log-level error --set socket.request.max.bytes=20000").ready()[0]
	c := caller{t, "-b " + addr}
	c.feed("small\n", "produce t")
	c.expect(strings.NewReader(strings.Repeat("x", 30000)), "produce t --timeout 3s", exitFailure,
		"has closed the connection at .*socket.request.max.bytes or what its memory limit allows")
}

func TestConsumeGivesUpOnAGroupThatItCannotJoin(t *testing.T) {
	t.Parallel()
	cluster := kservetest.New(t, kserve.Listen("127.0.0.1:0"), kserve.Topic("orders", 1, 1))
	must.NoError(t, cluster.Broker(1).FillDisk())
	c := caller{t, "-b " + cluster.Broker(1).Addr()}
	c.fails("consume orders --group new --timeout 2s", `cannot join group "new" within 2s .*: see kserve health`)
}

func TestReadySaysWhereTheTokenIsAndHowToGiveIt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		fmt.Fprintln(w, web.Unexplained)
	}))
	defer server.Close()
	caller{t: t}.fails("ready --http "+server.URL, "--http-token, or else in the file http-token .*--token or KSERVE_HTTP_TOKEN")
}

func TestBackupBlamesNoBrokerForAServerThatIsDown(t *testing.T) {
	t.Parallel()
	cluster := kservetest.New(t, kserve.Listen("127.0.0.1:0"), kserve.HTTP("127.0.0.1:0"))
	c, closed := caller{t, "-b " + cluster.Broker(1).Addr()}, occupy(t)
	must.NoError(t, closed.Close())
	for _, line := range []string{
		t.TempDir() + " --http " + closed.Addr().String(),
		"hdfs://" + closed.Addr().String() + "/p --http " + cluster.HTTPAddr(),
		"s3://bucket/p --s3-endpoint http://" + closed.Addr().String() + " --http " + cluster.HTTPAddr(),
	} {
		if got := c.expect(nil, "backup "+line, exitFailure, "refused"); strings.Contains(got, "that broker is down") {
			t.Errorf("backup %s: %s", line, got)
		}
	}
}

func TestProduceNamesTheBrokersLastError(t *testing.T) {
	t.Parallel()
	cluster := kservetest.New(t, kserve.Brokers(2), kserve.Listen("127.0.0.1:0"), kserve.Topic("strict", 1, 2))
	c := caller{t, "-b " + cluster.Broker(1).Addr()}
	c.ok("topics alter strict --config min.insync.replicas=2", "")
	must.NoError(t, cluster.Broker(2).Stop())
	c.expect(strings.NewReader("a\n"), "produce strict --timeout 3s", exitFailure, "within 3s.*last error.* NOT_ENOUGH_REPLICAS")

	cluster = kservetest.New(t, kserve.Listen("127.0.0.1:0"), kserve.Topic("orders", 1, 1))
	must.NoError(t, cluster.Broker(1).FillDisk())
	c = caller{t, "-b " + cluster.Broker(1).Addr()}
	c.expect(strings.NewReader("a\n"), "produce orders --timeout 3s", exitFailure, "within 3s.*last error.* KAFKA_STORAGE_ERROR")
	got := c.expect(nil, "health", exitFailure, "is full")
	if strings.Count(got, "is full") != 1 {
		t.Errorf("health names the disk more than once: %s", got)
	}
}
