package main

import (
	"strings"
	"testing"
)

func TestRepairDoesNotGuessItsDirectory(t *testing.T) {
	cmd := caller{t, ""}.command("repair --cut orders-0")
	cmd.Dir = t.TempDir()
	cmd.Env = append(cmd.Env, "KSERVE_CONTAINER=true", "KAFKA_LOG_DIRS="+t.TempDir(), "KAFKA_NUM_PARTITIONS=many")
	out, err := cmd.CombinedOutput()
	if err == nil || !strings.Contains(string(out), "name the directory with --data-dir") || !strings.Contains(string(out), "many") {
		t.Errorf("got %v: %s", err, out)
	}
}
