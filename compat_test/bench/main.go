// Command bench measures kserve and Apache Kafka in turn, with the same client, and prints a
// Markdown table on stdout and its progress on stderr. It runs on Linux and needs Java and Maven.
// docs/performance.md describes the method.
//
// To add rows, write a function like throughput and list it in scenarios.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
)

var scenarios = []scenario{
	{name: "start-1", brokers: 1, cold: true, measure: coldStart},
	{name: "start-3", brokers: 3, cold: true, measure: coldStart},
	{name: "embedded-1", brokers: 1, cold: true, measure: embeddedStart},
	{name: "embedded-3", brokers: 3, cold: true, measure: embeddedStart},
	firstGroup("group", "New group to first record", 3*time.Second), // Kafka's default
	firstGroup("group-no-delay", "New group to first record, Kafka without its initial delay", 0),
	{name: "throughput-1", brokers: 1, measure: throughput},
	{name: "latency-1", brokers: 1, measure: latency},
	{name: "single", brokers: 1, measure: singleRecords},
	{name: "small", brokers: 1, measure: smallBatches},
	{name: "large", brokers: 1, measure: largeBatches},
	{name: "flush", brokers: 1, measure: syncedRecords},
	{name: "transactions", brokers: 1, measure: transactionRate},
	{name: "commit-rate", brokers: 1, measure: commitRate},
	{name: "throughput-3", brokers: 3, measure: throughput},
	{name: "eight-producers", brokers: 3, measure: eightProducers},
	{name: "latency-3", brokers: 3, measure: latency},
	{name: "tools", brokers: 3, measure: perfTools},
	{name: "failover", brokers: 3, measure: failover},
	{name: "commits", brokers: 1, cold: true, maxRounds: 1, settings: [sides][]string{promptCleaner, promptCleaner}, measure: manyCommits},
	{name: "connections", brokers: 1, cold: true, maxRounds: 1, measure: idleConnections},
	{name: "stored-1", brokers: 1, cold: true, maxRounds: 3, measure: storedRestart(1)},
	{name: "stored-10", brokers: 1, cold: true, maxRounds: 3, measure: storedRestart(10)},
	{name: "partitions-10k", brokers: 1, cold: true, alone: true, maxRounds: 1, measure: manyPartitions(10_000)},
	{name: "partitions-100k", brokers: 1, cold: true, alone: true, maxRounds: 1, measure: manyPartitions(100_000)},
	{name: "few-active", brokers: 3, cold: true, alone: true, measure: fewActive},
	{name: "groups-100", brokers: 1, cold: true, alone: true, measure: manyGroups(100)},
	{name: "groups-1000", brokers: 1, cold: true, alone: true, measure: manyGroups(1000)},
	{name: "console", brokers: 1, cold: true, alone: true, maxRounds: 3, measure: consoleAtScale},
	{name: "tier", brokers: 1, cold: true, alone: true, maxRounds: 3, settings: [sides][]string{tierSettings}, measure: coldRead},
	{name: "soak", brokers: 3, cold: true, alone: true, maxRounds: 1, settings: [sides][]string{soakSettings}, measure: soak},
}

// options are the flags.
type options struct {
	rounds       int
	warmUp       time.Duration
	megabytes    int
	rate         int
	duration     time.Duration
	commits      int
	soak         time.Duration
	withoutKafka bool
}

func main() {
	log.SetFlags(log.Ltime)
	if len(os.Args) == 4 && os.Args[1] == floorCommand {
		log.Fatal(serveFloor(os.Args[2], os.Args[3]))
	}
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	var o options
	rows := flag.String("rows", strings.Join(names, ","), "the groups of rows to measure, separated by commas")
	flag.IntVar(&o.rounds, "rounds", 5, "measurements of each row on each side; the longest rows have fewer")
	flag.DurationVar(&o.warmUp, "warm-up", 30*time.Second, "the least time for which Kafka runs a workload before it is measured; twice that with three brokers")
	flag.IntVar(&o.megabytes, "mb", 500, "megabytes to produce and fetch in a round of throughput")
	flag.IntVar(&o.rate, "rate", 1000, "records offered per second in a round of latency")
	flag.DurationVar(&o.duration, "duration", 2*time.Second, "the length of a round of small requests")
	flag.DurationVar(&o.soak, "soak", 20*time.Minute, "the length of the mixed load")
	flag.BoolVar(&o.withoutKafka, "without-kafka", false, "measure kserve alone")
	flag.IntVar(&o.commits, "commits", 1_000_000, "offset commits in a round of commits")
	flag.Parse()

	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: choose rows with -rows", flag.Arg(0))
	}
	if o.rounds < 1 || o.megabytes < 1 || o.rate < 1 || o.duration <= 0 || o.soak < time.Minute {
		log.Fatal("-rounds, -mb, -rate and -duration must be positive, and -soak at least a minute")
	}
	if o.commits < 10*commitPartitions {
		log.Fatalf("-commits must be at least %d, so that a tenth of them reaches every partition", 10*commitPartitions)
	}
	var chosen []scenario
	for name := range strings.SplitSeq(*rows, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			log.Fatalf("-rows names %q: choose among %s", name, strings.Join(names, ", "))
		}
		chosen = append(chosen, scenarios[i])
	}
	if err := run(chosen, o); err != nil {
		log.Fatal(err)
	}
}

// run prints the rows that it has, even if a later one fails.
func run(chosen []scenario, o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer kserve.RemoveBinary()

	b := bench{options: o}
	defer func() { fmt.Print(b.table.markdown(), b.table.markdownAlone()) }()
	defer b.closeClusters()
	for _, s := range chosen {
		if err := b.run(ctx, s); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}
