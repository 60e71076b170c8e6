package serveflags

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
)

func TestPrecedence(t *testing.T) {
	dir := t.TempDir()
	must.NoError(t, os.WriteFile(filepath.Join(dir, "f"),
		[]byte("broker.id=9\nlog.dirs=a,b\nbroker.rack=file\nnum.partitions=2\nfetch.max.bytes=2000\nmin.insync.replicas=2\n"), 0o600))
	c := Flags{
		Config: new(filepath.Join(dir, "f")), NodeID: new("4"), DataDir: new("with,comma"), Rack: new("flag"),
		Set: []string{"num.partitions=4", "broker.rack=set"},
	}
	n, _, err := c.Settings([]string{"KAFKA_NUM_PARTITIONS=3", "KAFKA_FETCH_MAX_BYTES=3000"})
	must.NoError(t, err)
	if n.MinInsyncReplicas != 2 || n.FetchMaxBytes != 3000 || n.NumPartitions != 4 || n.Rack != "flag" || n.ID != 4 || n.DataDir != "with,comma" {
		t.Errorf("got %+v", n)
	}
}

func TestFlagsThatAreNoSettingsAreFilledInToo(t *testing.T) {
	const variable = "${env:TEST_VALUE}"
	t.Setenv("TEST_VALUE", "filled")
	provider := []string{"config.providers=env", "config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider"}
	c := Flags{DataDir: new(variable), HTTPToken: variable, MetricsToken: variable + "2", Set: provider}
	node, _, err := c.Settings(nil)
	must.NoError(t, err)
	if node.DataDir != "filled" || c.HTTPToken != "filled" || c.MetricsToken != "filled2" {
		t.Errorf("got %s, %s and %s", node.DataDir, c.HTTPToken, c.MetricsToken)
	}
	for flag, c := range map[string]*Flags{
		"--data-dir": {DataDir: new(variable)}, "--http-token": {HTTPToken: variable}, "--metrics-token": {MetricsToken: variable},
	} {
		if _, _, err := c.Settings(nil); err == nil || !strings.HasPrefix(err.Error(), flag+" has a ${...}") {
			t.Errorf("%s without a provider: got %v", flag, err)
		}
	}
}

func TestAnUnexpandedReferenceIsNoToken(t *testing.T) {
	for flag, c := range map[string]*Flags{"--http-token": {HTTPToken: "$(T)"}, "--metrics-token": {MetricsToken: "{{ t }}"}} {
		_, _, err := c.Settings(nil)
		if err == nil || !strings.HasPrefix(err.Error(), flag+" is a reference") {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}
