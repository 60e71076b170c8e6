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
	record                bool
}

func main() {
	var o options
	flag.StringVar(&o.bootstrap, "bootstrap", "", "run the scenarios against the broker at `HOST:PORT`, instead of against kserve")
	flag.StringVar(&o.run, "run", "", "only the scenarios whose file or title matches this `pattern`")
	flag.BoolVar(&o.record, "record", false, "record Apache Kafka's answers again; needs Java and Maven")
	flag.StringVar(&o.kafka, "kafka", "", "use a Kafka that runs already, set up as in clusters.go: `ONE,ONE-SASL,THREE` are its addresses")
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
	if flag.NArg() > 0 || o.record && o.bootstrap != "" {
		return errors.New("give -bootstrap or -record, and no arguments")
	}
	only, err := regexp.Compile(o.run)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	s, err := loadSuite(only)
	if err != nil {
		return err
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
	if o.record {
		err = s.record(ctx, o.kafka, subject)
	}
	return errors.Join(err, report(os.Stdout, scenario.PlayAll(ctx, s.scenarios, subject.targets...)), s.checkListed())
}
