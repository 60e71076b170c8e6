package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// A suite is one client's integration tests, and what they need.
type suite struct {
	name, module, version string
	packages              []testPackage
	tags                  string
	skip                  string // for -test.skip
	tool                  string // PACKAGE@VERSION of a server that the tests need
	ports                 []int  // on localhost, written into the tests
	// setUp starts the servers, and returns the variables that point the tests at them.
	setUp func(context.Context, *stage) (env []string, err error)
}

// checkPorts keeps a suite, which deletes topics, away from a broker that is somebody's own.
func (s suite) checkPorts() error {
	for _, port := range s.ports {
		for _, ip := range []string{"127.0.0.1", "::1"} {
			probe, err := net.Listen("tcp", net.JoinHostPort(ip, fmt.Sprint(port)))
			if err == nil {
				probe.Close()
			} else if ip != "::1" || errors.Is(err, syscall.EADDRINUSE) { // a machine may lack IPv6
				return fmt.Errorf("the tests of %s need port %d on localhost: "+
					"stop what listens there, or as root on Linux add -netns: %w", s.name, port, err)
			}
		}
	}
	return nil
}

// run prints the suite's score. The output of the tests and the brokers' logs are kept after a miss.
func (s suite) run(ctx context.Context, o options) error {
	logs, err := os.MkdirTemp("", "kserve-suite-"+s.name+"-")
	if err != nil {
		return err
	}
	began, list := time.Now(), s.list()
	tests := list.matching(o.run)
	fmt.Printf("running %d tests of %s %s on %s\n", len(tests), s.name, s.version, o.broker.name)
	got, err := s.play(ctx, o, tests, logs)
	if err != nil {
		return fmt.Errorf("%s: %w (the logs are in %s)", s.name, err, logs)
	}
	score := list.score(tests, got)
	fmt.Printf("%s on %s, in %v: %v", s.name, o.broker.name, time.Since(began).Round(time.Second), score)
	if score.misses() == 0 {
		return os.RemoveAll(logs)
	}
	fmt.Println("the logs are in", logs)
	if !o.broker.ours {
		return nil
	}
	return fmt.Errorf("%s is below its target in the tests of %s: %d not passed with no excuse", o.broker.name, s.name, score.misses())
}

// play runs the tests on servers of their own.
func (s suite) play(ctx context.Context, o options, tests []string, logs string) (got outcomes, err error) {
	st := &stage{suite: s, options: o}
	st.aside, err = rig.NewCluster()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, st.close(logs)) }()
	starting, cancel := context.WithTimeout(ctx, 2*rig.Patience)
	defer cancel()
	env, err := s.setUp(starting, st)
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(logs, "tests.log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	got = outcomes{}
	for _, p := range s.packages {
		var names []string
		for _, test := range tests {
			if name, ok := strings.CutPrefix(test, p.prefix); ok && !strings.Contains(name, ".") {
				names = append(names, name)
			}
		}
		// A panic ends the process. Its test has failed, and those that it cut off get another.
		for len(names) > 0 {
			out, err := s.execute(ctx, p, names, env, log)
			if err != nil {
				return nil, err
			}
			got.read(p.prefix, out)
			before := len(names)
			names = slices.DeleteFunc(names, func(name string) bool { return got[p.prefix+name] != unreported })
			if len(names) == before {
				break
			}
		}
	}
	return got, nil
}

// execute runs one process of tests, and returns what it printed. That tests fail is no error.
func (s suite) execute(ctx context.Context, p testPackage, names, env []string, log io.Writer) (string, error) {
	cmd := exec.Command(filepath.Join(s.scratch(), p.binary()), "-test.v", "-test.parallel=8", "-test.timeout=20m",
		"-test.run=^("+strings.Join(names, "|")+")$", "-test.skip="+s.skip)
	var out bytes.Buffer
	cmd.Stdout = io.MultiWriter(&out, log)
	cmd.Stderr, cmd.Env = cmd.Stdout, append(os.Environ(), env...)
	err := rig.Exec(ctx, cmd)
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		err = ctx.Err()
	}
	return out.String(), err
}
