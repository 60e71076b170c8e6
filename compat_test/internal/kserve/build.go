package kserve

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const module = "github.com/kserve-broker/kserve"

var (
	buildDir string
	binary   = sync.OnceValues(build)
)

// Binary returns the path of the binary, which the first call builds.
func Binary() (string, error) { return binary() }

// UseBinary makes this process run one that is built already. Call it before any cluster is prepared.
func UseBinary(path string) {
	binary = func() (string, error) { return exec.LookPath(path) }
}

// RemoveBinary deletes the binary, if one was built. Call it as the process ends.
func RemoveBinary() {
	if buildDir != "" {
		_ = os.RemoveAll(buildDir)
	}
}

// build compiles the working tree as a user would, for this process alone.
func build() (string, error) {
	ctx := context.Background()
	out, err := rig.Run(ctx, exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module+"/compat_test"))
	if err != nil {
		return "", fmt.Errorf("finding kserve's source (run this inside its repository): %w", err)
	}
	// Not cleaned: see declareSources.
	root := strings.TrimSpace(out) + string(filepath.Separator) + ".."
	if err := declareSources(root); err != nil {
		return "", err
	}
	buildDir, err = os.MkdirTemp("", "kserve-binary-")
	if err != nil {
		return "", err
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", buildDir, "./cmd/kserve")
	cmd.Dir = filepath.Clean(root)
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	if _, err := rig.Run(ctx, cmd); err != nil {
		return "", err
	}
	return exec.LookPath(filepath.Join(buildDir, "kserve"))
}

// declareSources keeps go test from repeating a cached result after the broker has changed. The
// cache watches the directories that a test lists, with their files' sizes and times, but only
// under paths that begin with the directory of the test's own module.
func declareSources(root string) error {
	return fs.WalkDir(os.DirFS(root), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && path != "." && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
}
