//go:build ecosystem

package cluster_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/load"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestFullDiskServesReadsAndDeletions(t *testing.T) {
	t.Parallel()
	const diskBytes, ballast = 32 << 20, "ballast"
	c, err := kserve.Prepare(kserve.Options{Brokers: 1})
	must.NoError(t, err)
	if err := c.LimitDisk(c.Node(1), diskBytes); err != nil {
		t.Fatal(errors.Join(err, c.Close()))
	}
	c.StartFor(t)
	ctx := rig.Context(t)
	clustertest.CreateTopic(t, c, raw.Topic{Name: ballast, Partitions: 1, Factor: 1})
	producer := load.Start(t, c, raw.Topic{Partitions: 1, Factor: 1})

	// Ever smaller records fill the disk to its last page.
	conn, written := clustertest.Dial(t, c, c.Addrs()[0]), 0
	for size := 512 << 10; size > 0; {
		_, err := conn.Produce(ctx, raw.ProduceRequest(ballast, -1, rig.Patience, raw.Seal(raw.NewBatch(strings.Repeat("x", size)))))
		if errors.Is(err, kerr.KafkaStorageError) {
			size /= 8
			continue
		}
		must.NoError(t, err)
		written++
	}
	producer.AssertReadable(t)
	if got := len(clustertest.Consume(t, c, ballast, 0, written)); got != written {
		t.Errorf("read %d records from the full disk, want the %d that were acknowledged", got, written)
	}

	_, err = kadm.NewClient(clustertest.NewClient(t, c)).DeleteTopic(ctx, ballast)
	must.NoError(t, err)
	producer.Verify(t)
}
