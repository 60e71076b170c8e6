package docker

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// client is docker.io's own, which has BuildKit built in. A newer one on the PATH needs a plugin for it.
const client = "/usr/bin/docker"

// Try runs the docker command, and returns its trimmed stdout. An error quotes all that it printed.
func Try(ctx context.Context, args ...string) (string, error) {
	out, err := rig.Run(ctx, exec.Command(client, args...))
	return strings.TrimSpace(out), err
}

// Do is Try for a command that must succeed.
func Do(t testing.TB, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), rig.Patience) // the test's own has ended in a cleanup
	defer cancel()
	out, err := Try(ctx, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// A Container is a container's id or name.
type Container string

// Start is docker run --detach. The container ends with the test, which shows its log if it failed.
func Start(t testing.TB, args ...string) Container {
	t.Helper()
	c := Container(Do(t, append([]string{"run", "--detach"}, args...)...))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("docker run %s printed:\n%s", strings.Join(args, " "), c.Log())
		}
		Do(t, "rm", "--force", "--volumes", string(c))
	})
	return c
}

// Log returns the container's stdout and stderr so far, or the reason why there are none.
func (c Container) Log() string {
	out, err := exec.Command(client, "logs", string(c)).CombinedOutput()
	if err != nil {
		return fmt.Sprintf("%s%v", out, err)
	}
	return string(out)
}

// Inspect returns what a template of docker inspect yields, such as {{.State.ExitCode}}.
func (c Container) Inspect(t testing.TB, template string) string {
	t.Helper()
	return Do(t, "inspect", "--format", template, string(c))
}

// Exec runs a command in the container, and returns its trimmed stdout. It must succeed.
func (c Container) Exec(t testing.TB, command ...string) string {
	t.Helper()
	return Do(t, append([]string{"exec", string(c)}, command...)...)
}

// AwaitHealth waits until the health check's verdict is that: healthy or unhealthy.
func (c Container) AwaitHealth(t testing.TB, want string) {
	t.Helper()
	if err := rig.Await(rig.Context(t), func() error {
		state, health, _ := strings.Cut(c.Inspect(t, "{{.State.Status}} {{.State.Health.Status}}"), " ")
		if state == "exited" {
			t.Fatalf("the container exited before it was %s", want)
		}
		if health != want {
			return fmt.Errorf("the container is %s, want %s", health, want)
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
}
