//go:build ecosystem

package containers

import (
	"os"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/docker"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestMain(m *testing.M) {
	os.Exit(docker.Main(m, downloadTestcontainers))
}

// eventually waits until condition returns nil.
func eventually(t *testing.T, condition func() error) {
	t.Helper()
	must.NoError(t, rig.Await(rig.Context(t), condition))
}
