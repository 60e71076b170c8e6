package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	allTargets  = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"
	mainPackage = "./cmd/kserve"
)

// A target is a GOOS and a GOARCH.
type target struct{ os, arch string }

// parseTargets returns each listed target once, in the order of allTargets.
func parseTargets(list string) (targets []target, err error) {
	known, wanted := strings.Split(allTargets, ","), map[string]bool{}
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("-targets lists %q: choose from %s", name, allTargets)
		}
		wanted[name] = true
	}
	for _, name := range known {
		if wanted[name] {
			system, arch, _ := strings.Cut(name, "/")
			targets = append(targets, target{system, arch})
		}
	}
	return targets, nil
}

// compile returns a static binary, built from the module's own go.mod.
func compile(t target, version string) ([]byte, error) {
	callers, err := exec.Command("go", "env", "GOFLAGS").Output()
	if err != nil {
		return nil, fmt.Errorf("go env GOFLAGS: %w", err)
	}
	dir, err := os.MkdirTemp("", "kserve-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // only a temporary copy is left behind

	binary := filepath.Join(dir, "kserve")
	cmd := exec.Command("go", "build", "-ldflags", "-s -w -X main.version="+version, "-o", binary, mainPackage)
	// The caller's GOFLAGS come last, so they override these. With -trimpath=false the build is not reproducible, but
	// it shares compiled packages with ordinary builds.
	cmd.Env = append(cmd.Environ(), "GOFLAGS=-trimpath -buildvcs=false "+strings.TrimSpace(string(callers)),
		"GOOS="+t.os, "GOARCH="+t.arch, "CGO_ENABLED=0", "GOWORK=off")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("building for %s/%s: %w", t.os, t.arch, err)
	}
	return os.ReadFile(binary)
}
