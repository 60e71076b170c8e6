package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const (
	socket    = "unix:///run/docker.sock"
	engineLog = "/run/dockerd.log"
)

// startEngine starts dockerd with all its files in a tmpfs, and points this process's environment at it.
func startEngine(ctx context.Context) (stop func() error, err error) {
	if os.Getpid() != 1 {
		return nil, errors.New("refusing to mount over /run outside the tests' namespaces: unset " + binaryVariable)
	}
	for _, step := range []string{"ip link set lo up", "mount -t tmpfs tmpfs /run", "mount --make-rshared /"} {
		words := strings.Fields(step)
		if _, err := rig.Run(ctx, exec.Command(words[0], words[1:]...)); err != nil {
			return nil, err
		}
	}
	for name, value := range map[string]string{
		"DOCKER_HOST":                    socket,
		"DOCKER_CONFIG":                  "/run/docker-client",
		"DOCKER_BUILDKIT":                "1", // the older builder runs stages that the target does not need
		"TESTCONTAINERS_RYUK_DISABLED":   "true",
		"TESTCONTAINERS_HOST_OVERRIDE":   "127.0.0.1",
		"TESTCONTAINERS_CONNECTION_MODE": "docker_host", // or Python guesses, if this machine is a container itself
	} {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	log, err := os.Create(engineLog)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	engine := exec.Command("dockerd", "--host", socket, "--data-root", "/run/docker-data", "--iptables=false", "--ip", "127.0.0.1")
	engine.Stdout, engine.Stderr = log, log
	if err := engine.Start(); err != nil {
		return nil, fmt.Errorf("starting the engine, which Debian's docker.io has: %w", err)
	}
	running, exited := context.WithCancelCause(context.Background())
	go func() { exited(fmt.Errorf("dockerd ended: %w", engine.Wait())) }()
	starting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(running, cancel)()
	if err := rig.Await(starting, func() error {
		_, err := Try(starting, "version")
		return err
	}); err != nil {
		printed, _ := os.ReadFile(engineLog)
		return nil, fmt.Errorf("%w\ndockerd printed:\n%s", err, printed)
	}
	return func() error {
		// Only the engine removes its containers' cgroups, which are outside the namespaces.
		ids, err := Try(context.Background(), "ps", "--quiet")
		if ids != "" {
			_, err = Try(context.Background(), append([]string{"rm", "--force"}, strings.Fields(ids)...)...)
		}
		err = errors.Join(err, engine.Process.Signal(syscall.SIGTERM))
		<-running.Done()
		return err
	}, nil
}
