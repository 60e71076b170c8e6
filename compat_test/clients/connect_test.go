//go:build ecosystem

package clients_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const copyTopic = "copied-lines"

// The connectors' settings and both their positions are kept by the brokers alone. If any were
// lost, the copy would stop or repeat lines.
func TestConnectResumesAfterARestart(t *testing.T) {
	c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: kserve.Combined, Settings: []string{"min.insync.replicas=2"}})
	f := startFileCopy(t, c)
	f.awaitCopy(t)
	f.awaitSinkCommit(t, c)

	if err := f.worker.Stop(rig.Context(t)); !errors.As(err, new(*exec.ExitError)) {
		must.NoError(t, err)
	}
	for _, n := range c.Nodes {
		n.Kill()
	}
	f.addLines(t)
	must.NoError(t, c.Start(rig.Context(t)))
	must.NoError(t, f.worker.Start())
	f.awaitCopy(t)

	f.addLines(t)
	f.awaitCopy(t)
}

// A fileCopy is a Connect worker that copies one file to another through copyTopic, with the
// connectors of testdata/connector. The source writes in transactions.
type fileCopy struct {
	worker   *rig.Node
	url      string
	from, to string
	lines    []byte // what from holds
}

func startFileCopy(t *testing.T, c *rig.Cluster) *fileCopy {
	t.Helper()
	clustertest.CreateTopic(t, c, raw.Topic{Name: copyTopic, Partitions: 1, Factor: int16(len(c.Addrs()))})
	dir, plugins := t.TempDir(), t.TempDir()
	plugin := filepath.Join(plugins, "lines")
	must.NoError(t, os.CopyFS(plugin, os.DirFS("testdata/connector")))
	kafka.Compile(t, filepath.Join(plugin, "Lines.java"), plugin)
	rest, err := c.ReservePorts(1)
	must.NoError(t, err)
	f := &fileCopy{url: "http://" + rest[0], from: filepath.Join(dir, "from"), to: filepath.Join(dir, "to")}
	f.addLines(t)

	settings := []string{
		"bootstrap.servers=" + strings.Join(c.Addrs(), ","),
		"group.id=workers",
		"listeners=" + f.url,
		"plugin.path=" + filepath.ToSlash(plugins),
		"plugin.discovery=service_load", // scanning every jar takes long
		"key.converter=org.apache.kafka.connect.storage.StringConverter",
		"value.converter=org.apache.kafka.connect.storage.StringConverter",
		"exactly.once.source.support=enabled",
		"consumer.isolation.level=read_committed",
		"offset.flush.interval.ms=500",
		// On a busy machine the only worker may miss its session, and must not then wait for itself.
		"scheduled.rebalance.max.delay.ms=0",
	}
	for _, store := range []string{"config", "offset", "status"} {
		settings = append(settings, fmt.Sprintf("%s.storage.topic=connect-%[1]s", store),
			fmt.Sprintf("%s.storage.replication.factor=%d", store, len(c.Addrs())))
	}
	file := filepath.Join(dir, "worker.properties")
	must.NoError(t, os.WriteFile(file, []byte(strings.Join(settings, "\n")), 0o600))
	f.worker = kafka.ConnectWorker.Start(t, file)

	f.await(t, func(ctx context.Context) error {
		return f.putConnector(ctx, "source", map[string]string{
			"connector.class": "Lines$Source", "file": f.from, "topic": copyTopic, "exactly.once.support": "required",
		})
	})
	f.await(t, func(ctx context.Context) error {
		return f.putConnector(ctx, "sink", map[string]string{"connector.class": "Lines$Sink", "file": f.to, "topics": copyTopic})
	})
	return f
}

// putConnector fails while the worker starts or rebalances, and can be repeated.
func (f *fileCopy) putConnector(ctx context.Context, name string, settings map[string]string) error {
	body, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, f.url+"/connectors/"+name+"/config", bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusCreated {
		return fmt.Errorf("creating the connector %s: %s: %s", name, resp.Status, answer)
	}
	return err
}

// addLines replaces the file by a longer one, so that the source never sees half a line.
func (f *fileCopy) addLines(t *testing.T) {
	t.Helper()
	for range 1000 {
		f.lines = fmt.Appendf(f.lines, "the line at byte %d\n", len(f.lines))
	}
	must.NoError(t, os.WriteFile(f.from+".new", f.lines, 0o600))
	must.NoError(t, os.Rename(f.from+".new", f.from))
}

// awaitCopy waits until the copy is as long as the original, and compares them.
func (f *fileCopy) awaitCopy(t *testing.T) {
	t.Helper()
	var copied []byte
	f.await(t, func(context.Context) (err error) {
		copied, err = os.ReadFile(f.to)
		if err == nil && len(copied) < len(f.lines) {
			return fmt.Errorf("%d of %d bytes are copied", len(copied), len(f.lines))
		}
		return err
	})
	assertLines(t, "the copy", string(copied), string(f.lines))
}

// awaitSinkCommit waits until the sink has committed all that it wrote, and so may repeat none of it.
func (f *fileCopy) awaitSinkCommit(t *testing.T, c *rig.Cluster) {
	t.Helper()
	const group = "connect-sink"
	coordinator := clustertest.Dial(t, c, findCoordinator(t, c, raw.GroupID, group).Addrs[0])
	log, err := clustertest.Dial(t, c, c.Node(clustertest.LeadersOf(t, c, copyTopic)[0]).Addrs[0]).Fetch(rig.Context(t), copyTopic, 0)
	must.NoError(t, err)
	f.await(t, func(ctx context.Context) error {
		committed, err := coordinator.CommittedOffsets(ctx, group, copyTopic)
		if err == nil && committed[0] < log.HighWatermark-1 { // the last offset is a transaction's marker
			return fmt.Errorf("the sink has committed offset %d of %d", committed[0], log.HighWatermark)
		}
		return err
	})
}

// await is eventually, but gives up if the worker exits.
func (f *fileCopy) await(t *testing.T, condition func(context.Context) error) {
	t.Helper()
	ctx := rig.Context(t)
	must.NoError(t, rig.Await(ctx, func() error {
		must.NoError(t, f.worker.Exited())
		return condition(ctx)
	}))
}
