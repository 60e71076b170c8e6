//go:build ecosystem

package containers

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/docker"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
	"github.com/kserve-broker/kserve/compat_test/internal/script"
)

// goInExample runs the go command in the example, which is a module of its own.
func goInExample(ctx context.Context, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir = "../../examples/testcontainers"
	return rig.Run(ctx, cmd)
}

// downloadTestcontainers fills the caches of Go, Maven and pip.
func downloadTestcontainers() error {
	if _, err := goInExample(context.Background(), "list", "-deps", "-test"); err != nil {
		return err
	}
	if _, err := kafka.TestcontainersJars(); err != nil {
		return err
	}
	_, _, err := script.Install()
	return err
}

func TestTestcontainersForGo(t *testing.T) {
	t.Parallel()
	out, err := goInExample(rig.Context(t), "test", "-count=1", "-vet=off", "-v")
	must.NoError(t, err)
	for _, name := range []string{"TestGenericContainer", "TestStartScript"} {
		if !strings.Contains(out, "--- PASS: "+name) {
			t.Errorf("%s did not pass:\n%s", name, out)
		}
	}
}

func TestTestcontainersForJava(t *testing.T) {
	t.Parallel()
	out, err := kafka.Program("testdata/Containers.java").RunOn(rig.Context(t), kafka.TestcontainersJars, docker.Image)
	must.NoError(t, err)
	if want := "apache\nconfluent\n"; out != want {
		t.Errorf("read back %q, want %q", out, want)
	}
}

func TestTestcontainersForPython(t *testing.T) {
	t.Parallel()
	const tag = docker.Image + ":7.0.0" // with_kraft reads Confluent's version from it
	docker.Do(t, "tag", docker.Image, tag)
	out, err := script.Python("testdata/containers.py").Run(rig.Context(t), tag)
	must.NoError(t, err)
	if want := "zookeeper\nkraft\n"; out != want {
		t.Errorf("read back %q, want %q", out, want)
	}
}
