// Command suites runs the integration tests that franz-go, sarama and kafka-go ship, unmodified,
// on fresh brokers, and prints the scores. It exits with status 1 if kserve does not pass a test
// for which the lists in tests/ give no excuse. Apache Kafka's score is there to compare with.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"

	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

type options struct {
	suites []suite
	broker broker
	run    *regexp.Regexp
	small  bool
	netns  bool
}

func main() {
	o := options{suites: suites, broker: brokers[0], run: regexp.MustCompile("")}
	flag.Func("client", "the `suite` to run: franz-go, sarama or kafka-go (default all three)", func(name string) error {
		i := slices.IndexFunc(suites, func(s suite) bool { return s.name == name })
		if i < 0 {
			return errors.New("give franz-go, sarama or kafka-go")
		}
		o.suites = suites[i : i+1]
		return nil
	})
	flag.Func("broker", "the `broker` to test: kserve or kafka (default kserve)", func(name string) error {
		i := slices.IndexFunc(brokers, func(b broker) bool { return b.name == name })
		if i < 0 {
			return errors.New("give kserve or kafka")
		}
		o.broker = brokers[i]
		return nil
	})
	flag.Func("binary", "test the kserve at this `path`, instead of building the working tree", func(path string) error {
		kserve.UseBinary(path)
		return nil
	})
	flag.Func("run", "run only the top-level tests that match this `pattern`", func(pattern string) (err error) {
		o.run, err = regexp.Compile(pattern)
		return err
	})
	flag.BoolVar(&o.small, "small", false, fmt.Sprintf("give franz-go's pipelines %d records each instead of %d", smallRecords, fullRecords))
	flag.BoolVar(&o.netns, "netns", false, "run in a new network namespace, where the suites' fixed ports are free (needs root on Linux)")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "unexpected argument %q\n", flag.Arg(0))
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o)
	stop()
	kserve.RemoveBinary()
	if err != nil {
		fmt.Fprintln(os.Stderr, "suites:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	o.suites = slices.DeleteFunc(slices.Clone(o.suites), func(s suite) bool { return len(s.list().matching(o.run)) == 0 })
	if len(o.suites) == 0 {
		return fmt.Errorf("no test that counts matches %q: their names are in compat_test/suites/tests", o.run)
	}
	// Whatever needs the network comes first, since a new namespace has none.
	for _, s := range o.suites {
		if err := s.build(ctx); err != nil {
			return err
		}
	}
	located, err := o.broker.locate()
	if err != nil {
		return err
	}
	if o.netns {
		return rerunInNamespace(ctx, o.broker, located)
	}
	for _, s := range o.suites {
		if err := s.checkPorts(); err != nil {
			return err
		}
	}
	var errs []error
	for _, s := range o.suites {
		errs = append(errs, s.run(ctx, o))
	}
	return errors.Join(errs...)
}

func rerunInNamespace(ctx context.Context, b broker, located string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := slices.Concat([]string{"--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh", self}, os.Args[1:], []string{"-netns=false"})
	if b.ours {
		args = append(args, "-binary", located)
	}
	cmd := exec.Command("unshare", args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// An interrupt reaches the child too, which must live to remove its brokers' data.
	if err := rig.Exec(context.WithoutCancel(ctx), cmd); err != nil {
		return fmt.Errorf("the run in a network namespace: %w", err)
	}
	return nil
}
