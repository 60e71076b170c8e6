package main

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

// toolCommand is in the grammar for its help and its completion. A call that names a tool does not
// reach kong, whose flags are not Kafka's.
type toolCommand struct {
	List bool   `help:"Print the names of the tools, as is done without a name."`
	Name string `arg:"" optional:"" help:"The tool, followed by its own flags."`
}

func (*toolCommand) Help() string {
	return `kserve also acts as a tool when it is called through a link with the tool's name, with or without .sh.

Examples:

  kserve tool --list
  kserve tool kafka-topics --bootstrap-server localhost:9092 --list
  kserve tool kafka-topics --help`
}

// Run lists the tools.
func (*toolCommand) Run(streams cli.Streams) error {
	_, err := fmt.Fprintln(streams.Out, strings.Join(slices.Sorted(maps.Keys(tools())), "\n"))
	return err
}

func tools() map[string]cli.tool {
	all := cli.tools()
	all["kafka-storage"], all["kafka-server-start"] = storageTool, serverStartTool
	return all
}

// toolCall reports whether the process was called as a tool, by its own name or by kserve tool.
func toolCall(argv []string) (name string, args []string, ok bool) {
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

// runTool returns the exit code. Kafka's tools have 1 for a wrong command line too.
func runTool(name string, args []string, streams cli.Streams) int {
	tool := tools()[name]
	switch {
	case tool == nil:
		fmt.Fprintf(streams.Err, "kserve: there is no tool %q: kserve tool --list shows the names\n", name)
		return exitUsage
	case slices.Equal(args, []string{"--version"}):
		fmt.Fprintln(streams.Out, "kserve", buildVersion())
		return 0
	}
	if err := tool(cli.newCall(name, args, streams)); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintf(streams.Err, "%s: %s\n", name, strings.ReplaceAll(err.Error(), "\n", "; "))
		return exitFailure
	}
	return 0
}

// serverStartTool runs a broker as kserve --config FILE does.
func serverStartTool(l *cli.call) error {
	const usage = "FILE [--override NAME=VALUE]..."
	overrides := l.repeated("Set a setting, as NAME=VALUE.", "override")
	daemon := l.Bool("daemon", false, "Not supported.")
	switch err := l.read(usage, 1); {
	case err != nil:
		return err
	case *daemon:
		return errors.New("kserve stays in the foreground: drop -daemon, and end the line with &")
	case len(l.words) == 0:
		return fmt.Errorf("name a properties file: %s", usage)
	}
	args := []string{"serve", "--config=" + l.words[0]}
	for _, pair := range *overrides {
		args = append(args, "--set="+pair)
	}
	command, err := newParser(args).Parse(args)
	if err != nil {
		return withoutSecrets(err, args)
	}
	return command.Run(l.Streams)
}
