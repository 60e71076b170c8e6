package kafka

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

var (
	//go:embed pom.xml
	pom []byte
	//go:embed oldclient.pom.xml
	oldClientPom []byte
	//go:embed release.pom.xml
	releasePom []byte
	//go:embed testcontainers.pom.xml
	testcontainersPom []byte
)

// Jars returns the directory of Kafka's jars in the user's cache. Maven fills it on first use.
var Jars = sync.OnceValues(func() (string, error) { return CachedJars("kafka-"+Version, pom) })

// OldClientJars is Jars for the Java client of Kafka 2.8 alone.
var OldClientJars = sync.OnceValues(func() (string, error) { return CachedJars("kafka-clients-2.8", oldClientPom) })

// TestcontainersJars is Jars for Testcontainers' Kafka module and the Java client.
var TestcontainersJars = sync.OnceValues(func() (string, error) { return CachedJars("testcontainers", testcontainersPom) })

// brokerJars is Jars for the broker of a release such as 3.9.1. The empty release stands for [Version].
func brokerJars(release string) (string, error) {
	if release == "" {
		return Jars()
	}
	return CachedJars("kafka-"+release, bytes.ReplaceAll(releasePom, []byte("RELEASE"), []byte(release)))
}

// CachedJars returns the directory of the jars that a Maven project depends on, and fetches them unless they are there.
func CachedJars(name string, pom []byte) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(pom)
	dir := filepath.Join(cache, "kserve", fmt.Sprintf("%s-%x", name, sum[:4]))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := resolve(dir, pom); err != nil {
		return "", fmt.Errorf("fetching the jars of %s, which needs Maven: %w", name, err)
	}
	return dir, nil
}

// resolve makes dir appear whole or not at all. Processes that race each fill a directory of their
// own, from a Maven repository of their own, and the first to rename wins.
func resolve(dir string, pom []byte) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), "resolving-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if err := os.WriteFile(filepath.Join(work, "pom.xml"), pom, 0o600); err != nil {
		return err
	}
	jars := filepath.Join(work, "jars")
	cmd := exec.Command("mvn", "--batch-mode", "--quiet", "--strict-checksums", "dependency:copy-dependencies",
		"-DincludeScope=runtime", "-DoutputDirectory="+jars, "-Dmaven.repo.local="+filepath.Join(work, "repository"))
	cmd.Dir = work
	if _, err := rig.Run(context.Background(), cmd); err != nil {
		return err
	}
	if err := os.Rename(jars, dir); err != nil {
		if _, statErr := os.Stat(dir); statErr != nil {
			return err
		}
	}
	return nil
}
