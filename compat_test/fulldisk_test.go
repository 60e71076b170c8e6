//go:build ecosystem

package compat

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestFullDiskServesReadsAndDeletions(t *testing.T) {
	t.Parallel()
	const diskBytes, ballast = 32 << 20, "ballast"
	c, err := kserve.Prepare(kserve.Options{Brokers: 1})
	check(t, err)
	if err := c.LimitDisk(c.Node(1), diskBytes); err != nil {
		t.Fatal(errors.Join(err, c.Close()))
	}
	c.StartFor(t)
	ctx := rig.Context(t)
	createTopic(t, c, raw.Topic{Name: ballast, Partitions: 1, Factor: 1})
	load := startLoad(t, c, raw.Topic{Partitions: 1, Factor: 1})

	// Ever smaller records fill the disk to its last page.
	conn, written := dial(t, c, c.Addrs()[0]), 0
	for size := 512 << 10; size > 0; {
		_, err := conn.Produce(ctx, raw.ProduceRequest(ballast, -1, rig.Patience, raw.Seal(raw.NewBatch(strings.Repeat("x", size)))))
		if errors.Is(err, kerr.KafkaStorageError) {
			size /= 8
			continue
		}
		check(t, err)
		written++
	}
	load.assertReadable(t)
	if got := len(consume(t, c, ballast, 0, written)); got != written {
		t.Errorf("read %d records from the full disk, want the %d that were acknowledged", got, written)
	}

	_, err = kadm.NewClient(newClient(t, c)).DeleteTopic(ctx, ballast)
	check(t, err)
	load.verify(t)
}
