// Package kafkatool holds the stand-ins for Kafka's scripts, such as kafka-topics. Each takes the flags of its script and prints
// what other scripts read from it, and does its work with the same code as the commands of package cli.
package kafkatool

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/internal/cli"
)

// A tool stands in for one of Kafka's scripts. It takes that script's flags, and prints what other
// scripts read from it. It returns flag.ErrHelp once it has printed its help.
type tool func(*call) error

// tools returns all tools by name.
func tools() map[string]tool {
	return map[string]tool{
		"cub":                       cubTool,
		"kafka-broker-api-versions": apiVersionsTool,
		"kafka-cluster":             clusterTool,
		"kafka-acls":                aclsTool,
		"kafka-configs":             configsTool,
		"kafka-console-consumer":    consumerTool,
		"kafka-console-producer":    producerTool,
		"kafka-consumer-groups":     groupsTool,
		"kafka-get-offsets":         offsetsTool,
		"kafka-metadata-quorum":     quorumTool,
		"kafka-server-start":        serverStartTool,
		"kafka-storage":             storageTool,
		"kafka-topics":              topicsTool,
	}
}

// Command is the command kserve tool, which is in kong's grammar for its help and its completion. A call that names a tool
// never reaches kong, because Kafka's tools parse flags differently.
type Command struct {
	List bool   `help:"Print the names of the tools, as is done without a name."`
	Name string `arg:"" optional:"" help:"The tool, followed by its own flags."`
}

// Help is shown by kong.
func (*Command) Help() string {
	return `kserve also acts as a tool when it is called through a link with the tool's name, with or without .sh.

Examples:

  kserve tool --list
  kserve tool kafka-topics --bootstrap-server localhost:9092 --list
  kserve tool kafka-topics --help`
}

// Run lists the tools.
func (*Command) Run(streams cli.Streams) error {
	_, err := fmt.Fprintln(streams.Out, strings.Join(slices.Sorted(maps.Keys(tools())), "\n"))
	return err
}

// Called reports whether the process was called as a tool, by its own name or by kserve tool.
func Called(argv []string) (name string, args []string, ok bool) {
	if name := toolName(argv[0]); tools()[name] != nil {
		return name, argv[1:], true
	}
	if len(argv) < 3 || argv[1] != "tool" || strings.HasPrefix(argv[2], "-") {
		return "", nil, false
	}
	return toolName(argv[2]), argv[3:], true
}

func toolName(path string) string {
	return strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".exe"), ".sh")
}

// Program is what the tools need from the kserve program.
type Program struct {
	cli.Streams
	Version string
	// Serve runs a kserve command line that starts brokers.
	Serve func(args []string) error
}

// Run runs a tool, and returns the exit code. As with Kafka's tools, that is 1 for a wrong command line too.
func Run(name string, args []string, p Program) int {
	tool := tools()[name]
	switch {
	case tool == nil:
		fmt.Fprintf(p.Err, "kserve: there is no tool %q: kserve tool --list shows the names\n", name)
		return cli.ExitUsage
	case slices.Equal(args, []string{"--version"}):
		fmt.Fprintln(p.Out, "kserve", p.Version)
		return 0
	}
	if err := tool(newCall(name, args, p)); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintf(p.Err, "%s: %s\n", name, strings.ReplaceAll(err.Error(), "\n", "; "))
		return cli.ExitFailure
	}
	return 0
}
