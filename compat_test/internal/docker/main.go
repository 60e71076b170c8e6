// Package docker runs a package's tests beside a real Docker engine that holds the Dockerfile's images.
//
// The tests and the engine share network, mount and process namespaces of their own, so they have all
// ports to themselves, reach no other host, and leave nothing behind. That needs root on Linux, and
// Debian's docker.io, busybox-static, netcat-openbsd, ca-certificates and iproute2.
package docker

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// binaryVariable is set only inside the namespaces, to the binary that was built outside.
const binaryVariable = "KSERVE_TEST_IMAGE_BINARY"

// Binary returns the path of the kserve that is in the images, for use outside them.
func Binary() string { return os.Getenv(binaryVariable) }

// Main is the body of a TestMain, and returns its exit code. The downloads run first, while there is
// still a network. If the flags select no test, nothing is downloaded, built or started.
func Main(m *testing.M, downloads ...func() error) int {
	code, err := runTests(m, downloads)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

func runTests(m *testing.M, downloads []func() error) (int, error) {
	flag.Parse()
	if Binary() != "" {
		return runInside(m)
	}
	selected, err := anySelected()
	if err != nil {
		return 0, err
	}
	if !selected {
		return m.Run(), nil
	}
	for _, download := range downloads {
		if err := download(); err != nil {
			return 0, err
		}
	}
	defer kserve.RemoveBinary()
	binary, err := kserve.Binary()
	if err != nil {
		return 0, err
	}
	// When this process ends, however it does, so does all that runs in the namespaces.
	cmd := exec.Command("setpriv", append([]string{"--pdeathsig", "KILL",
		"unshare", "--net", "--mount", "--pid", "--kill-child", "--mount-proc"}, os.Args...)...)
	cmd.Env = append(cmd.Environ(), binaryVariable+"="+binary)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return 0, fmt.Errorf("running the tests in namespaces of their own: %w", err)
	}
	return 0, nil
}

// anySelected reports whether a test would run, by having this binary list those that -run matches.
func anySelected() (bool, error) {
	if flag.Lookup("test.list").Value.String() != "" {
		return false, nil
	}
	var patterns []string
	for alternative := range strings.SplitSeq(flag.Lookup("test.run").Value.String(), "|") {
		top, _, _ := strings.Cut(alternative, "/")
		patterns = append(patterns, top)
	}
	names, err := rig.Run(context.Background(), exec.Command(os.Args[0], "-test.list=(?:"+strings.Join(patterns, "|")+")"))
	return names != "", err
}

func runInside(m *testing.M) (code int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), rig.Patience)
	defer cancel()
	stop, err := startEngine(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	if err := buildImages(ctx); err != nil {
		return 0, err
	}
	return m.Run(), nil
}
