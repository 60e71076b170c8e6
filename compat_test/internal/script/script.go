// Package script runs Python and Node.js programs with the Kafka clients that requirements.txt and
// package.json pin. It installs those on first use, into the user's cache, and needs python3 with
// its venv module, node and npm.
package script

import (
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
	//go:embed requirements.txt
	requirements []byte
	//go:embed package.json
	packageJSON []byte

	venv = sync.OnceValues(func() (string, error) {
		return install("python3", "requirements.txt", requirements,
			[]string{"python3", "-m", "venv", "."},
			[]string{"bin/python", "-m", "pip", "install", "--quiet", "--only-binary", ":all:", "--requirement", "requirements.txt"})
	})
	nodePrefix = sync.OnceValues(func() (string, error) {
		return install("node", "package.json", packageJSON,
			[]string{"npm", "install", "--prefix", ".", "--ignore-scripts", "--no-audit", "--no-fund"})
	})
)

// Install returns the directories that hold the clients, having filled those that the cache lacked.
func Install() (python, node string, err error) {
	python, err = venv()
	if err != nil {
		return "", "", err
	}
	node, err = nodePrefix()
	return python, node, err
}

// Python is the path of a .py file.
type Python string

// Run runs the program and returns its stdout. An error quotes all that it printed.
func (p Python) Run(ctx context.Context, args ...string) (string, error) {
	dir, err := venv()
	if err != nil {
		return "", err
	}
	return rig.Run(ctx, exec.Command(filepath.Join(dir, "bin", "python"), append([]string{string(p)}, args...)...))
}

// RunOnSystem is Run with the system's interpreter, and so with the clients that apt has installed.
func (p Python) RunOnSystem(ctx context.Context, args ...string) (string, error) {
	return rig.Run(ctx, exec.Command("/usr/bin/python3", append([]string{"-I", string(p)}, args...)...))
}

// Node is the path of a .js file.
type Node string

// Run runs the program and returns its stdout. An error quotes all that it printed.
func (n Node) Run(ctx context.Context, args ...string) (string, error) {
	dir, err := nodePrefix()
	if err != nil {
		return "", err
	}
	cmd := exec.Command("node", append([]string{string(n)}, args...)...)
	cmd.Env = append(cmd.Environ(), "NODE_PATH="+filepath.Join(dir, "node_modules"))
	return rig.Run(ctx, cmd)
}

// install returns a directory in which the steps have run beside the manifest. There is one for
// each manifest and version of the interpreter, and it appears whole or not at all.
func install(interpreter, name string, manifest []byte, steps ...[]string) (dir string, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("installing the clients in %s for %s: %w", name, interpreter, err)
		}
	}()
	ctx := context.Background()
	version, err := rig.Run(ctx, exec.Command(interpreter, "--version"))
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(append([]byte(version), manifest...))
	dir = filepath.Join(cache, "kserve", fmt.Sprintf("%s-clients-%x", interpreter, sum[:4]))
	if exists(dir) {
		return dir, nil
	}

	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), "installing-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if err := os.WriteFile(filepath.Join(work, name), manifest, 0o600); err != nil {
		return "", err
	}
	for _, step := range steps {
		cmd := exec.Command(step[0], step[1:]...)
		cmd.Dir = work
		if _, err := rig.Run(ctx, cmd); err != nil {
			return "", err
		}
	}
	if err := os.Rename(work, dir); err != nil && !exists(dir) { // another process may have been first
		return "", err
	}
	return dir, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
