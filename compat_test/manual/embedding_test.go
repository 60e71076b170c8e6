package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/manual"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestAnotherModuleEmbedsKserveWithoutItsTestDependencies(t *testing.T) {
	t.Parallel()
	root, err := filepath.Abs("../..")
	must.NoError(t, err)
	sums, err := os.ReadFile(filepath.Join(root, "go.sum"))
	must.NoError(t, err)
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":       "module shop\n\ngo 1.26.0\n",
		"go.sum":       string(sums),
		"shop_test.go": strings.Join(manual.Blocks(t, "docs/embedding.md", "In a test", "go"), "\n") + strings.Join(manual.Blocks(t, "docs/embedding.md", "In simulated time", "go"), "\n"),
	} {
		must.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	goTool := func(args ...string) string {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = dir, append(cmd.Environ(), "GOWORK=off", "GOFLAGS=-mod=mod")
		out, err := rig.Run(rig.Context(t), cmd)
		must.NoError(t, err)
		return out
	}
	const module = "github.com/kserve-broker/kserve"
	goTool("mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+root)
	if out := goTool("test", "-vet=off", "-v", "."); strings.Count(out, "--- PASS") != 2 {
		t.Errorf("the manual's two tests printed:\n%s", out)
	}
	required, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	must.NoError(t, err)
	gained := string(required) + goTool("list", "-deps", "-test", ".")
	graph := goTool("mod", "graph")
	for _, name := range []string{"goleak", "pgregory.net/rapid", "sarama", "kafka-go", "compat_test"} {
		if strings.Contains(gained, name) {
			t.Errorf("the module has gained %s", name)
		}
	}
	if strings.Contains(graph, "sarama") || strings.Contains(graph, "kafka-go") {
		t.Error("the other clients are in the module's graph")
	}
}
