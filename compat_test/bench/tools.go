package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
)

var (
	producerTotal = regexp.MustCompile(`(?m)^(\d+) records sent, ([\d.]+) records/sec.* 99\.9th`)
	// The columns: start, end, MB, MB/s, records, records/s, time to join, time to fetch, MB/s and records/s without joining.
	consumerTotal = regexp.MustCompile(`(?m)^\d{4}-(?:[^,]+, ){4}(\d+), (?:[^,]+, ){4}([\d.]+)\s*$`)
)

// perfTools runs Kafka's own kafka-producer-perf-test and kafka-consumer-perf-test, and takes their word for the rate.
func perfTools(ctx context.Context, t trial) (figures []figure, err error) {
	if err := t.createTopic(ctx, throughputPartitions, nil); err != nil {
		return nil, err
	}
	records, servers := strconv.Itoa(t.megabytes*1e6/recordBytes), strings.Join(t.cluster.Addrs(), ",")
	run := func(name string, tool kafka.Program, total *regexp.Regexp, args ...string) error {
		var out string
		c, err := costOf(t.cluster, func() (err error) {
			out, err = tool.RunAtFullSpeed(ctx, append(args, "--topic", t.topic, "--num-records", records, "--bootstrap-server", servers)...)
			return err
		})
		found := total.FindStringSubmatch(out)
		if err != nil || found == nil || found[1] != records {
			return errors.Join(err, fmt.Errorf("%s did not report %s records:\n%s", name, records, out))
		}
		rate, err := strconv.ParseFloat(found[2], 64)
		label := fmt.Sprintf("%s, factor %d", name, len(t.cluster.Addrs()))
		figures = append(figures, figure{label, megabytesPerSecond, rate * recordBytes / 1e6}, figure{label, megabytesPerCPUSecond, float64(t.megabytes) / c.cpu.Seconds()})
		return err
	}
	err = run("kafka-producer-perf-test", kafka.ProducerPerformance, producerTotal, "--record-size", strconv.Itoa(recordBytes), "--throughput", "-1")
	if err == nil {
		err = run("kafka-consumer-perf-test", kafka.ConsumerPerformance, consumerTotal, "--group", t.topic, "--timeout", "60000")
	}
	return figures, errors.Join(err, t.deleteTopic(ctx))
}
