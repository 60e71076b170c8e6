// Package cli holds the commands that act on a cluster as one of its clients: topics, produce,
// consume, groups, cluster and health. They speak nothing but Kafka's protocol, so they work
// against any Kafka. The package also has what its subpackages share: the connection's flags,
// the [Session], and the ways to print a result. Package kafkatool puts the flags and the output of
// Kafka's own tools in front of the same code.
//
// The names of commands and flags, and the fields of what --json prints, do not change. Tables and
// messages are for people and may change. No command prompts for input.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/kserve-broker/kserve/base/visible"
)

// Commands is embedded in a kong grammar. Running one of them needs Streams bound.
type Commands struct {
	Topics  topicsCommand  `cmd:"" help:"Create, list, describe, alter and delete topics."`
	Produce Produce        `cmd:"" help:"Write the lines of stdin to a topic."`
	Consume Consume        `cmd:"" help:"Print the records of a topic."`
	Groups  groupsCommand  `cmd:"" help:"List, describe, reset and delete consumer groups."`
	Cluster clusterCommand `cmd:"" help:"Show the brokers, even out their load, or empty one."`
	Health  healthCommand  `cmd:"" help:"Exit with 0 if clients can be served."`
}

// The exit codes of a command that has failed, and of a command line that is wrong.
const (
	ExitFailure = 1
	ExitUsage   = 2
)

// Streams are a command's stdin, stdout and stderr.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// A boundedCommand has --timeout for all of its work.
type boundedCommand interface {
	run(ctx context.Context, s *Session) error
}

// An openEndedCommand runs until it is done or interrupted, and has --timeout for each step.
type openEndedCommand interface {
	Execute(ctx context.Context, s *Session) error
}

// Run connects, and runs the selected command. Kong calls it for every command at or below the
// one that embeds c.
func (c *Connection) Run(parsed *kong.Context, streams Streams) error {
	switch command := parsed.Selected().Target.Addr().Interface().(type) {
	case boundedCommand:
		return c.RunWithTimeout(streams, command.run)
	case openEndedCommand:
		return c.RunUntilInterrupted(streams, command.Execute)
	default:
		panic(fmt.Sprintf("%T cannot be run", command))
	}
}

// A Job is work on a cluster that has answered.
type Job func(ctx context.Context, s *Session) error

// RunWithTimeout connects and runs a job, which has --timeout for all of its work. It adds remedies to the job's error.
func (c *Connection) RunWithTimeout(streams Streams, work Job) error {
	return c.inSession(streams, func(ctx context.Context, s *Session) error {
		ctx, cancel := s.step(ctx)
		defer cancel()
		return work(ctx, s)
	})
}

// RunUntilInterrupted is like RunWithTimeout, but only a signal ends the job's context.
func (c *Connection) RunUntilInterrupted(streams Streams, work Job) error {
	return c.inSession(streams, func(ctx context.Context, s *Session) error {
		ctx, stop := UntilInterrupted(ctx)
		defer stop()
		return work(ctx, s)
	})
}

func (c *Connection) inSession(streams Streams, work Job) error {
	ctx := context.Background()
	s, err := connect(ctx, c, streams)
	if err != nil {
		return errors.New(visible.Line(err.Error()))
	}
	defer s.Client.Close()
	if err := work(ctx, s); err != nil {
		return errors.New(visible.Line(s.explain(err).Error()))
	}
	return nil
}

// CommandFirst moves a command's name in front of the connection flags that precede it, and reports whether it did. Kong
// cannot take those flags at the root, where --user and --tls are the broker's. Only commands with --bootstrap-server count.
func CommandFirst(grammar *kong.Application, args []string) (reordered []string, moved bool) {
	shared := kong.Must(new(Connection), kong.NoDefaultHelp()).Model.Flags
	for i := 0; i < len(args); i++ {
		name, _, joined := strings.Cut(args[i], "=")
		if slices.ContainsFunc(grammar.Children, func(command *kong.Node) bool {
			return command.Name == name && findFlag(command.Flags, "--bootstrap-server") != nil
		}) {
			return slices.Concat(args[i:i+1], args[:i], args[i+1:]), i > 0
		}
		flag := findFlag(shared, name)
		if flag == nil {
			break
		}
		if !joined && !flag.IsBool() {
			i++ // The next argument is the flag's value.
		}
	}
	return args, false
}

// findFlag returns the flag that an argument such as --timeout or -b names, or nil.
func findFlag(flags []*kong.Flag, arg string) *kong.Flag {
	for _, flag := range flags {
		if arg == "--"+flag.Name || flag.Short != 0 && arg == "-"+string(flag.Short) {
			return flag
		}
	}
	return nil
}

func examples(lines ...string) string { return "Examples:\n\n  " + strings.Join(lines, "\n  ") }

// CheckPairs refuses a value of a repeated flag that is not NAME=VALUE.
func CheckPairs(flag string, pairs []string) error {
	for _, pair := range pairs {
		if name, _, ok := strings.Cut(pair, "="); !ok || name == "" {
			return fmt.Errorf("%s must be NAME=VALUE, not %q", flag, pair)
		}
	}
	return nil
}

// SplitList splits a flag's value at commas and spaces.
func SplitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}
