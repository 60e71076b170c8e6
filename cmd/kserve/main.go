// Command kserve runs Kafka-compatible brokers: one, several in one process, or one node of a
// cluster over several hosts. Run kserve --help for its flags.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// version is stamped by the linker: -ldflags "-X main.version=1.2.3".
var version string

const (
	exitFailure = 1
	exitUsage   = 2
)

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

type commandLine struct {
	Version kong.VersionFlag `help:"Show the version."`
	Serve   serveCommand     `cmd:"" default:"withargs" help:"Run the brokers. This is the default command."`
	controlCommands
}

func main() {
	parser := kong.Must(new(commandLine), kong.Name("kserve"), kong.Description(description),
		kong.Vars{"version": "kserve " + buildVersion()}, kong.Help(printHelp))
	command, err := parser.Parse(os.Args[1:])
	if err != nil {
		exit(exitUsage, fmt.Errorf("%w (see kserve --help)", withoutSecrets(err, os.Args[1:])))
	}
	if err := command.Run(); err != nil {
		exit(exitFailure, err)
	}
}

// withoutSecrets keeps kong from quoting a password: one that a space has parted from its flag, or
// one whose flag was taken for the value of another.
func withoutSecrets(err error, args []string) error {
	takesSecret := func(arg string) bool { return strings.HasPrefix(arg, "--user") || strings.HasPrefix(arg, "--set") }
	if !slices.ContainsFunc(args, takesSecret) {
		return err
	}
	switch text := err.Error(); {
	case strings.HasPrefix(text, "unexpected argument"), strings.HasPrefix(text, "unknown flag -") && !strings.HasPrefix(text, "unknown flag --"):
		return errors.New("an argument belongs to no flag, and is not shown as it may be a secret: put quotes around a value that has spaces")
	case strings.HasPrefix(text, "--") && strings.Contains(text, "perhaps try"):
		flag, _, _ := strings.Cut(text, ":")
		return fmt.Errorf("%s needs a value: write one that starts with a dash as %s=VALUE", flag, flag)
	}
	return err
}

// printHelp shows the flags of serve under a plain --help too, since that is what plain kserve runs.
func printHelp(options kong.HelpOptions, ctx *kong.Context) error {
	if ctx.Selected() == nil {
		serve, err := kong.Trace(ctx.Kong, []string{"serve"})
		if err != nil {
			return err
		}
		ctx = serve
		fmt.Fprint(ctx.Stdout, description, "\n\n")
	}
	if err := kong.DefaultHelpPrinter(options, ctx); err != nil {
		return err
	}
	fmt.Fprint(ctx.Stdout, examples)
	return nil
}

func exit(code int, err error) {
	fmt.Fprintln(os.Stderr, "kserve:", strings.ReplaceAll(err.Error(), "\n", "; "))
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
