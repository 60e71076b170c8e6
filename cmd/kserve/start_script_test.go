//go:build linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
)

func TestTheStartScriptReadsTheMountedDirectory(t *testing.T) {
	dir := t.TempDir()
	self, err := os.Executable()
	must.NoError(t, err)
	must.NoError(t, os.Symlink(self, filepath.Join(dir, "kserve")))
	write(t, dir, "my config/server.properties", "num.partitions=many\n")
	mounted := filepath.Join(dir, "my config")

	// The unreadable seed ends a start that has passed over the file.
	args := strings.Fields("../../packaging/image/root/etc/kafka/docker/run --ephemeral --seed missing.yaml " + anyPort)
	cmd := exec.CommandContext(t.Context(), "bash", args...)
	cmd.Env = []string{childVariable + "=1", "PATH=" + dir, "KAFKA_MOUNTED_CONF_DIR=" + mounted}
	out, _ := cmd.CombinedOutput() // the output tells
	if !strings.Contains(string(out), `num.partitions="many" (`+filepath.Join(mounted, "server.properties")) {
		t.Errorf("the mounted file was not read: %s", out)
	}
}
