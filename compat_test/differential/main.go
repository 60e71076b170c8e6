// Command differential compares a broker with Apache Kafka, request by request. README.md says how.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"

	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/scenario"
)

type options struct {
	bootstrap, run, kafka string
	release               string
	record                bool
	random, seed          uint64
}

func main() {
	var o options
	flag.StringVar(&o.bootstrap, "bootstrap", "", "run the scenarios against the broker at `HOST:PORT`, instead of against kserve")
	flag.StringVar(&o.run, "run", "", "only the scenarios whose file or title matches this `pattern`")
	flag.BoolVar(&o.record, "record", false, "record Apache Kafka's answers again; needs Java and Maven")
	flag.StringVar(&o.kafka, "kafka", "", "use a Kafka that runs already, set up as in clusters.go: `ONE,ONE-SASL,THREE` are its addresses")
	flag.StringVar(&o.release, "release", "", "compare with an older `release` of Kafka, such as 3.9.1, which kserve then acts as")
	flag.Uint64Var(&o.random, "random", 0, "instead of the scenarios, compare this `many` random sequences with Apache Kafka; needs Java and Maven")
	flag.Uint64Var(&o.seed, "seed", 1, "the seed of the first random sequence")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := o.do(ctx)
	stop()
	kserve.RemoveBinary()
	if err != nil {
		fmt.Fprintln(os.Stderr, "differential:", err)
		os.Exit(1)
	}
}

func (o options) do(ctx context.Context) error {
	if flag.NArg() > 0 || o.record && (o.bootstrap != "" || o.random > 0) {
		return errors.New("-record goes with neither -bootstrap nor -random, and there are no arguments")
	}
	only, err := regexp.Compile(o.run)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	if o.release != "" {
		return o.withOlder(ctx, only)
	}
	subject := &clusters{targets: []*scenario.Target{{Addr: o.bootstrap}}}
	if o.bootstrap == "" {
		subject, err = startKserve(ctx)
	} else {
		err = subject.open(ctx)
	}
	if err != nil {
		return err
	}
	defer subject.close()
	if o.record || o.random > 0 {
		return o.withKafka(ctx, only, subject)
	}
	s, err := loadSuite(only)
	if err != nil {
		return err
	}
	return s.replay(ctx, subject)
}

// withKafka does what needs a running Kafka: it compares random sequences, or records.
func (o options) withKafka(ctx context.Context, only *regexp.Regexp, subject *clusters) error {
	listed, err := loadListed()
	if err != nil {
		return err
	}
	kafka, err := startKafka(ctx, o.kafka, "")
	if err != nil {
		return err
	}
	defer kafka.close()
	if err := kafka.targets[0].CheckVersions(); err != nil {
		return fmt.Errorf("this is not the Kafka that the scenarios are for: %w", err)
	}
	h := newHunt(kafka.targets[0], subject.targets[0], listed, os.Stdout)
	if o.random > 0 {
		return h.run(ctx, o.seed, o.random)
	}
	if only.MatchString(sampleFile) {
		if err := h.writeSample(ctx); err != nil {
			return err
		}
	}
	s, err := loadSuite(only)
	if err != nil {
		return err
	}
	return errors.Join(s.record(ctx, kafka, subject), s.replay(ctx, subject))
}

func (s *suite) replay(ctx context.Context, subject *clusters) error {
	return errors.Join(report(os.Stdout, scenario.PlayAll(ctx, s.scenarios, subject.targets...)), s.checkListed())
}
