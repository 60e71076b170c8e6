package kafkatool

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/cli/serveflags"
)

// toolTimeout is Kafka's default.api.timeout.ms, for which its tools wait for a broker.
const toolTimeout = time.Minute

// A call is one run of a tool. The tool declares its flags and then reads them. Package flag
// accepts what Kafka's parser does: one dash or two, and a value after a space or an equals sign.
type call struct {
	*flag.FlagSet
	Program
	// words are the arguments that belong to no flag.
	words []string

	args       []string
	bootstrap  string
	zookeeper  string
	clientFile string
	// fileIsANodes says that clientFile holds the settings of a node, beside those of the client.
	fileIsANodes bool
	clientPairs  *[]string
}

// newCall takes the arguments that follow the tool's name.
func newCall(name string, args []string, p Program) *call {
	l := &call{FlagSet: flag.NewFlagSet(name, flag.ContinueOnError), Program: p, args: args, clientPairs: new([]string)}
	l.SetOutput(io.Discard)
	return l
}

// repeated declares a flag that may be given several times, under any of the names.
func (l *call) repeated(usage string, names ...string) *[]string {
	values := new([]string)
	for _, name := range names {
		l.Func(name, usage, func(value string) error {
			*values = append(*values, value)
			return nil
		})
	}
	return values
}

// optional declares a flag whose value may be left out, and is then the implied one.
func (l *call) optional(name, implied, usage string) *string {
	for i, arg := range l.args {
		if (arg == "--"+name || arg == "-"+name) && (i+1 == len(l.args) || strings.HasPrefix(l.args[i+1], "-")) {
			l.args[i] += "=" + implied
		}
	}
	return l.String(name, "", usage)
}

// alias gives a declared flag more names.
func (l *call) alias(name string, others ...string) {
	for _, other := range others {
		l.Var(l.Lookup(name).Value, other, "The same as --"+name+".")
	}
}

// read parses the line, which may hold that many words among its flags. Usage shows them in the help.
func (l *call) read(usage string, words int) error {
	for args := l.args; len(args) > 0; {
		switch err := l.Parse(args); {
		case errors.Is(err, flag.ErrHelp):
			fmt.Fprintf(l.Out, "Usage: %s %s\n\nThis is kserve, standing in for Kafka's tool.\n\n", l.Name(), usage)
			l.VisitAll(func(f *flag.Flag) { fmt.Fprintf(l.Out, "  --%-30s %s\n", f.Name, f.Usage) })
			return err
		case err != nil:
			if name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); unknown {
				return fmt.Errorf("kserve's %s has no flag --%s: --help lists those that it has", l.Name(), name)
			}
			return fmt.Errorf("%w (see --help)", err)
		}
		args = l.Args()
		if len(args) > 0 {
			l.words, args = append(l.words, args[0]), args[1:]
		}
	}
	if len(l.words) > words { // The word is not quoted, since it may be part of a password.
		return errors.New("an argument belongs to no flag: put quotes around a value that has spaces (see --help)")
	}
	return nil
}

// given returns those of the flags that the line has.
func (l *call) given(names ...string) (found []string) {
	l.Visit(func(f *flag.Flag) {
		if slices.Contains(names, f.Name) {
			found = append(found, f.Name)
		}
	})
	return found
}

func (l *call) has(names ...string) bool { return len(l.given(names...)) > 0 }

func (l *call) isOn(name string) bool { return l.Lookup(name).Value.String() == "true" }

// oneOf returns the only one of the flags that the line has.
func (l *call) oneOf(names ...string) (string, error) {
	if found := l.given(names...); len(found) == 1 {
		return found[0], nil
	}
	return "", fmt.Errorf("give exactly one of --%s", strings.Join(names, ", --"))
}

// action declares a flag for each action, and reads the line. Each action maps to its flags. A flag
// that is listed for some action is refused with the actions that do not list it.
func (l *call) action(flagsOf map[string]string) (string, error) {
	var actions, bound []string
	for action, flags := range flagsOf {
		l.Bool(action, false, "An action.")
		actions, bound = append(actions, action), append(bound, strings.Fields(flags)...)
	}
	slices.Sort(actions)
	if err := l.read("--bootstrap-server HOST:PORT --"+strings.Join(actions, "|--")+" [FLAGS]", 0); err != nil {
		return "", err
	}
	action, err := l.oneOf(actions...)
	for _, name := range l.given(bound...) {
		if err == nil && !slices.Contains(strings.Fields(flagsOf[action]), name) {
			err = fmt.Errorf("--%s does not go with --%s: drop it", name, action)
		}
	}
	return action, err
}

// declareConnectionFlags declares the flags of the connection. configNames are older names of --command-config.
func (l *call) declareConnectionFlags(configNames ...string) {
	l.StringVar(&l.bootstrap, "bootstrap-server", "", "The brokers to ask first, as HOST:PORT,...")
	l.StringVar(&l.zookeeper, "zookeeper", "", "Use $KSERVE_BOOTSTRAP_SERVER, or in a container its own broker.")
	l.StringVar(&l.clientFile, "command-config", "", "A properties file with the client's settings.")
	l.alias("command-config", configNames...)
}

// connection turns the flags and the properties into those of kserve's own commands. A tool that has
// properties of its own reads them in more.
func (l *call) connection(more func(properties) ([]kgo.Opt, error)) (*cli.Connection, error) {
	p, err := loadProperties(l.clientFile, "--command-property", *l.clientPairs)
	if err == nil {
		err = p.fill()
	}
	if err != nil {
		return nil, err
	}
	c, err := p.connection()
	if err == nil && more != nil {
		var options []kgo.Opt
		options, err = more(p)
		c.ExtraOptions = append(c.ExtraOptions, options...)
	}
	servers := cmp.Or(l.bootstrap, p.get("bootstrap.servers"), os.Getenv("KSERVE_BOOTSTRAP_SERVER"))
	if err := cmp.Or(p.checkFilled(), err); err != nil {
		return nil, err
	}
	if l.zookeeper != "" {
		// Outside a container, whatever listens on this host need not be the cluster that was meant.
		if servers == "" && serveflags.InContainer(os.Environ()) {
			servers = "127.0.0.1:9092"
		}
		if servers == "" {
			return nil, errors.New("there is no ZooKeeper: replace --zookeeper with --bootstrap-server HOST:PORT")
		}
		fmt.Fprintf(l.Err, "There is no ZooKeeper, so %s is asked instead. To name another broker, "+
			"replace --zookeeper with --bootstrap-server.\n", visible.Line(servers))
	}
	c.BootstrapServer = cli.SplitList(servers)
	if unused := p.unused(); len(unused) > 0 && !l.fileIsANodes { // This is no error, since one file may serve many programs.
		fmt.Fprintf(l.Err, "These properties have no effect here: %s\n", visible.Line(strings.Join(unused, ", ")))
	}
	return c, c.Validate()
}

func (l *call) run(work cli.Job) error {
	c, err := l.connection(nil)
	if err != nil {
		return err
	}
	return c.RunWithTimeout(l.Streams, work)
}

// number declares a tool's flag that takes a number from least to most.
func (l *call) number(name string, unset, least, most int64, usage string) *int64 {
	value := &unset
	l.Func(name, usage, func(text string) (err error) {
		*value, err = cli.ParseWhole(text, least, most)
		return err
	})
	return value
}
