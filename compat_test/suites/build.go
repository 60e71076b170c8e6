package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// Binaries end in .exe everywhere, which Windows needs and nothing else minds.
const toolBinary = "tool.exe"

// A testPackage is a directory of a suite's module.
type testPackage struct {
	dir    string
	prefix string // of its tests' names in the list
}

func (p testPackage) binary() string { return p.prefix + "test.exe" }

// scratch returns the directory of the suite's binaries, and of the module that they were built in.
func (s suite) scratch() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	sum := sha256.Sum256(fmt.Append(nil, runtime.Version(), s.packages, s.tags, s.tool))
	return filepath.Join(cache, "kserve", fmt.Sprintf("suite-%s-%s-%x", s.name, s.version, sum[:4]))
}

// build makes the scratch directory appear whole or not at all, unless it is there.
func (s suite) build(ctx context.Context) error {
	dir := s.scratch()
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), "building-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()

	fmt.Printf("building the tests of %s %s\n", s.name, s.version)
	steps := [][]string{{"mod", "init", "scratch"}, {"get", s.module + "@" + s.version}}
	if tool, _, ok := strings.Cut(s.tool, "@"); ok {
		steps = append(steps, []string{"get", s.tool}, []string{"build", "-mod=mod", "-o", toolBinary, tool})
	}
	for _, p := range s.packages {
		steps = append(steps, []string{"test", "-c", "-mod=mod", "-vet=off", "-tags=" + s.tags, "-o", p.binary(), path.Join(s.module, p.dir)})
	}
	for _, step := range steps {
		cmd := exec.Command("go", step...)
		cmd.Dir = work
		cmd.Env = append(cmd.Environ(), "GOWORK=off")
		if _, err := rig.Run(ctx, cmd); err != nil {
			return fmt.Errorf("building the tests of %s: %w", s.name, err)
		}
	}
	if err := os.Rename(work, dir); err != nil {
		if _, statErr := os.Stat(dir); statErr != nil { // another process may have been first
			return err
		}
	}
	return nil
}
