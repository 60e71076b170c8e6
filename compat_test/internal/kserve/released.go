package kserve

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// Format1Release is the commit of the last release that wrote format 1.
const Format1Release = "5a532c176a2a26f533b45e20c8d937644ac1b178"

// BuildRelease builds an earlier commit of this repository in an empty directory, and returns the
// binary's path. It needs git, and a clone that has the commit.
func BuildRelease(ctx context.Context, commit, dir string) (string, error) {
	root, err := rig.Run(ctx, exec.Command("git", "rev-parse", "--show-toplevel"))
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "kserve-released")
	for _, line := range [][]string{
		{"git", "clone", "--quiet", "--shared", "--no-checkout", strings.TrimSpace(root), "."},
		{"git", "checkout", "--quiet", commit},
		{"go", "build", "-buildvcs=false", "-o", path, "./cmd/kserve"},
	} {
		cmd := exec.Command(line[0], line[1:]...)
		cmd.Dir = dir
		cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
		if _, err := rig.Run(ctx, cmd); err != nil {
			return "", fmt.Errorf("building the release %.7s, which takes a clone with the whole history: %w", commit, err)
		}
	}
	return path, nil
}
