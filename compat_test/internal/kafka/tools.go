package kafka

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// A Program is the main class of one of Kafka's tools, or the path of a .java file that uses its jars.
type Program string

// Kafka's command-line tools.
const (
	Topics              Program = "org.apache.kafka.tools.TopicCommand"                        // kafka-topics.sh
	DumpLog             Program = "org.apache.kafka.tools.DumpLogSegments"                     // kafka-dump-log.sh
	Reassign            Program = "org.apache.kafka.tools.reassign.ReassignPartitionsCommand"  // kafka-reassign-partitions.sh
	LeaderElection      Program = "org.apache.kafka.tools.LeaderElectionCommand"               // kafka-leader-election.sh
	MetadataQuorum      Program = "org.apache.kafka.tools.MetadataQuorumCommand"               // kafka-metadata-quorum.sh
	ConsumerGroups      Program = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand" // kafka-consumer-groups.sh
	StreamsGroups       Program = "org.apache.kafka.tools.streams.StreamsGroupCommand"         // kafka-streams-groups.sh
	ShareGroups         Program = "org.apache.kafka.tools.consumer.group.ShareGroupCommand"    // kafka-share-groups.sh
	ConsoleConsumer     Program = "org.apache.kafka.tools.consumer.ConsoleConsumer"            // kafka-console-consumer.sh
	Transactions        Program = "org.apache.kafka.tools.TransactionsCommand"                 // kafka-transactions.sh
	Configs             Program = "org.apache.kafka.tools.ConfigCommand"                       // kafka-configs.sh
	ACLs                Program = "org.apache.kafka.tools.AclCommand"                          // kafka-acls.sh
	DelegationTokens    Program = "org.apache.kafka.tools.DelegationTokenCommand"              // kafka-delegation-tokens.sh
	LogDirs             Program = "org.apache.kafka.tools.LogDirsCommand"                      // kafka-log-dirs.sh
	Features            Program = "org.apache.kafka.tools.FeatureCommand"                      // kafka-features.sh
	DeleteRecords       Program = "org.apache.kafka.tools.DeleteRecordsCommand"                // kafka-delete-records.sh
	GetOffsets          Program = "org.apache.kafka.tools.GetOffsetShell"                      // kafka-get-offsets.sh
	ClientMetrics       Program = "org.apache.kafka.tools.ClientMetricsCommand"                // kafka-client-metrics.sh
	ProducerPerformance Program = "org.apache.kafka.tools.ProducerPerformance"                 // kafka-producer-perf-test.sh
	ConsumerPerformance Program = "org.apache.kafka.tools.ConsumerPerformance"                 // kafka-consumer-perf-test.sh
	storage             Program = "kafka.tools.StorageTool"                                    // kafka-storage.sh
	server              Program = "kafka.Kafka"                                                // kafka-server-start.sh
)

var (
	// lightJVM starts quickly and takes little from tests that run beside it.
	lightJVM = []string{"-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"}

	// productionJVM is what kafka-server-start.sh and kafka-run-class.sh pass, less JMX and the GC log.
	productionJVM = []string{
		"-Xms1G", "-Xmx1G", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
		"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent",
		"-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
	}
)

// Run runs the program and returns its stdout, which holds no log lines. An error quotes both.
func (p Program) Run(ctx context.Context, stdin string, args ...string) (string, error) {
	line, err := p.commandLine(lightJVM, args...)
	if err != nil {
		return "", err
	}
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Stdin = strings.NewReader(stdin)
	return rig.Run(ctx, cmd)
}

// RunAtFullSpeed is Run with the JVM's optimizing compiler, for a program that moves much data.
func (p Program) RunAtFullSpeed(ctx context.Context, args ...string) (string, error) {
	line, err := p.commandLine([]string{"-Xmx512m", "-XX:+UseParallelGC", "-XX:-UsePerfData"}, args...)
	if err != nil {
		return "", err
	}
	return rig.Run(ctx, exec.Command(line[0], line[1:]...))
}

// RunOnOldClient is Run for a .java file that is to see the jars of OldClientJars instead.
func (p Program) RunOnOldClient(ctx context.Context, args ...string) (string, error) {
	return p.RunOn(ctx, OldClientJars, args...)
}

// RunOn is Run for a .java file that is to see other jars, such as TestcontainersJars.
func (p Program) RunOn(ctx context.Context, fetch func() (string, error), args ...string) (string, error) {
	jars, err := fetch()
	if err != nil {
		return "", err
	}
	line := p.commandLineWith(jars, lightJVM, args)
	return rig.Run(ctx, exec.Command(line[0], line[1:]...))
}

func (p Program) commandLine(jvm []string, args ...string) ([]string, error) {
	jars, err := Jars()
	if err != nil {
		return nil, err
	}
	return p.commandLineWith(jars, jvm, args), nil
}

func (p Program) commandLineWith(jars string, jvm, args []string) []string {
	return slices.Concat([]string{"java"}, jvm, []string{
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-cp", filepath.Join(jars, "*"), string(p),
	}, args)
}
