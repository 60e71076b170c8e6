package main

import (
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
)

func TestTheCommandsWorkOnTheOldestRelease(t *testing.T) {
	t.Setenv("KSERVE_KAFKA_VERSION", "2.8")
	c := caller{t, "-b " + launch(t, t.TempDir(), "--ephemeral --http off --listen 127.0.0.1:0").ready()[0]}
	c.fails("topics create orders --config compression.zstd.level=9", "in Kafka 2.8")
	c.ok("topics create orders --config segment.bytes=1000", "")
	c.ok("topics describe orders", "orders")
	c.ok("groups list", "")
	c.ok("cluster status", "")
	c.ok("health", "Healthy")
}

func TestAFormattedClusterStartsWithItsLevels(t *testing.T) {
	c, dir := caller{t, ""}, t.TempDir()
	file := writeFile(t, "log.dirs="+filepath.ToSlash(dir)+"/data\nlisteners=127.0.0.1:0\n")
	format := "tool kafka-storage format -t q1Sh-9_ISia_zwGINzRvyQ -c " + file
	c.fails(format+" --release-version 3.2", "from 7")
	c.fails(format+" --feature group.version=2", "from 0 to 1")
	c.ok(format+" --release-version 3.9 --feature transaction.version=1 --feature kraft.version=0", "^Formatting")

	addr := launch(t, dir, "--http off --config "+file).ready()[0]
	client := must.Value(kadm.NewOptClient(kgo.SeedBrokers(addr)))
	defer client.Close()
	got := map[string]int16{}
	versions := must.Value(client.ApiVersions(t.Context()))[1]
	for _, f := range versions.Raw().FinalizedFeatures {
		got[f.Name] = f.MaxVersionLevel
	}
	if len(got) != 2 || got["metadata.version"] != 21 || got["transaction.version"] != 1 {
		t.Errorf("the levels are %v", got)
	}
}
