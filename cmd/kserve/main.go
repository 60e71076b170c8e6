// Command kserve runs Kafka-compatible brokers: one, several in one process, or one node of a
// cluster over several hosts. It is also their client. Run kserve --help for its commands and flags.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/cli/control"
	"github.com/kserve-broker/kserve/internal/cli/kafkatool"
	"github.com/kserve-broker/kserve/internal/cli/recovery"
)

// version is stamped by the linker: -ldflags "-X main.version=1.2.3".
var version string

const description = `A broker that speaks Apache Kafka's protocol and replicates for real.`

const examples = `
Examples:
  kserve                                   One broker on 127.0.0.1:9092
  kserve --brokers 3                       Three brokers, on 9092, 9093, 9094
  kserve --listen 127.0.0.1:0 --ephemeral  Any free port, and nothing kept
  kserve --user alice:secret --tls auto    Logins over TLS
  kserve --config server.properties --set num.partitions=6
  kserve --node-id 2 --listen h2:9092 --data-dir /var/lib/kserve \
    --voters 1@h1:19092,2@h2:19092,3@h3:19092

Settings have Kafka's names. Flags and --set win over KAFKA_* variables, and
those over the file. Once it can serve, kserve prints one line on stdout:
  kserve ready: HOST:PORT[,HOST:PORT...]
`

// serveLine is the grammar of a line that starts brokers.
type serveLine struct {
	Version kong.VersionFlag `help:"Show the version."`
	Serve   serveCommand     `cmd:"" default:"withargs" help:"Run the brokers. This is the default command."`
}

// commandLine is the whole grammar.
type commandLine struct {
	serveLine
	cli.Commands
	Control    control.Commands  `embed:""`
	Backup     recovery.Backup   `cmd:"" help:"Copy a running cluster to a directory, S3 or HDFS."`
	Restore    recovery.Restore  `cmd:"" help:"Make a new cluster from a backup."`
	Repair     recovery.Repair   `cmd:"" help:"Check a stopped data directory, and repair what is named."`
	Tool       kafkatool.Command `cmd:"" help:"Act as one of Kafka's tools, such as kafka-topics."`
	Completion cli.Completion    `cmd:"" help:"Print a completion script for bash, zsh or fish."`
}

func main() {
	abortOnCrash()
	if name, args, ok := kafkatool.Called(os.Args); ok {
		os.Exit(kafkatool.Run(name, args, kafkatool.Program{Streams: standardStreams(), Version: buildVersion(), Serve: serveForTool}))
	}
	command, err := parse(os.Args[1:])
	if err != nil {
		exit(cli.ExitUsage, usageError(err, os.Args[1:]))
	}
	// Kong lets a command go without its subcommand if it has a Run, as those that connect do.
	if node := command.Selected(); node != nil && len(node.Children) > 0 {
		var names []string
		for _, child := range node.Children {
			names = append(names, child.Name)
		}
		exit(cli.ExitUsage, fmt.Errorf("%s needs one of %s (see %s --help)", node.Name, strings.Join(names, ", "), node.FullPath()))
	}
	if err := command.Run(standardStreams()); err != nil {
		exit(cli.ExitFailure, err)
	}
	flushLog()
}

// serveForTool runs the command line into which kafka-server-start has turned its own.
func serveForTool(args []string) error {
	command, err := parse(args)
	if err != nil {
		return withoutSecrets(err, args)
	}
	return command.Run(standardStreams())
}

func standardStreams() cli.Streams { return cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr} }

// parse tries the grammar of serve alone first, because kong needs milliseconds to build the whole one, and a broker's start
// should not wait for that.
func parse(args []string) (*kong.Context, error) {
	mayServe := len(args) == 0 || args[0] == "serve" || strings.HasPrefix(args[0], "-")
	var serveErr error
	if mayServe && !slices.Contains(args, "--help") && !slices.Contains(args, "-h") {
		var command *kong.Context
		command, serveErr = newParser(new(serveLine)).Parse(args)
		if serveErr == nil {
			return command, nil
		}
	}
	parser := newParser(new(commandLine))
	args, moved := cli.CommandFirst(parser.Model, args)
	if serveErr != nil && !moved {
		return nil, serveErr
	}
	return parser.Parse(args)
}

func newParser(grammar any) *kong.Kong {
	return kong.Must(grammar, append(cli.DecimalNumbers(),
		kong.Name("kserve"), kong.Description(description), kong.Help(printHelp),
		kong.Vars{"version": "kserve " + buildVersion(), "store_urls": objstore.URLForms()},
	)...)
}

func usageError(err error, args []string) error {
	if slices.ContainsFunc(args, func(arg string) bool { return arg == "--zookeeper" || strings.HasPrefix(arg, "--zookeeper=") }) {
		return errors.New("there is no ZooKeeper: " +
			"drop --zookeeper, and point commands at a broker with --bootstrap-server HOST:PORT (default: 127.0.0.1:9092)")
	}
	help := "kserve"
	if failed, ok := errors.AsType[*kong.ParseError](err); ok && failed.Context != nil {
		if command := failed.Context.Selected(); command != nil && command.Name != "serve" {
			help = command.FullPath()
		}
	}
	return fmt.Errorf("%w (see %s --help)", withoutSecrets(err, args), help)
}

// withoutSecrets keeps kong from quoting a password: one that a space has separated from its flag, or
// one whose flag was taken for the value of another.
func withoutSecrets(err error, args []string) error {
	takesSecret := func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		return strings.HasPrefix(flag, "--user") || strings.HasPrefix(flag, "--set") ||
			strings.HasPrefix(flag, "--") && strings.HasSuffix(flag, "token")
	}
	if !slices.ContainsFunc(args, takesSecret) {
		return err
	}
	switch text := err.Error(); {
	case strings.HasPrefix(text, "unexpected argument"),
		strings.HasPrefix(text, "unknown flag -") && !strings.HasPrefix(text, "unknown flag --"):
		return errors.New("an argument belongs to no flag, and is not shown as it may be a secret: " +
			"put quotes around a value that has spaces")
	case strings.HasPrefix(text, "--") && strings.Contains(text, "perhaps try"):
		flag, _, _ := strings.Cut(text, ":")
		return fmt.Errorf("%s needs a value: write one that starts with a dash as %s=VALUE", flag, flag)
	}
	return err
}

// printHelp shows the flags of serve under a plain --help too, since that is what plain kserve runs.
func printHelp(options kong.HelpOptions, ctx *kong.Context) error {
	if ctx.Selected() == nil {
		fmt.Fprint(ctx.Stdout, description, "\n\nCommands, each with its own --help:\n")
		for _, command := range ctx.Model.Children {
			fmt.Fprintf(ctx.Stdout, "  %-12s%s\n", command.Name, command.Help)
		}
		fmt.Fprintln(ctx.Stdout)
		serve, err := kong.Trace(ctx.Kong, []string{"serve"})
		if err != nil {
			return err
		}
		ctx = serve
	}
	if err := kong.DefaultHelpPrinter(options, ctx); err != nil {
		return err
	}
	if ctx.Selected().Name == "serve" {
		fmt.Fprint(ctx.Stdout, examples)
	}
	return nil
}

func exit(code int, err error) {
	fmt.Fprintln(log.Writer(), "kserve:", strings.ReplaceAll(err.Error(), "\n", "; "))
	flushLog()
	os.Exit(code)
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
