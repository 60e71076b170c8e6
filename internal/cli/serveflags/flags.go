// Package serveflags turns the flags of kserve serve, the environment and a properties file into a node's settings. The
// commands that work on a stopped node use it too, so that they find the same data directory and store as the server.
package serveflags

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/internal/state/seed"
	"github.com/kserve-broker/kserve/security"
)

// DefaultHTTPAddr is where a server outside a container serves HTTP, and where the commands look for it.
const DefaultHTTPAddr = "127.0.0.1:9080"

// Flags are the flags of kserve serve. A nil one was not given, and leaves its setting to other sources.
type Flags struct {
	Listen       *string  `placeholder:"ADDR" help:"Where to listen: HOST:PORT, or a list of NAME://HOST:PORT. Port 0 takes a free one (default: 127.0.0.1:9092)."`
	Advertise    *string  `placeholder:"ADDR" help:"The address that clients are told to use, if not the one bound. Same forms as --listen."`
	Brokers      *int     `placeholder:"N" help:"Run N brokers in this process, with ids and ports counting up (default: 1)."`
	Controllers  *int     `placeholder:"N" help:"Run N controller-only nodes beside them (default: 1, or none for one broker)."`
	DataDir      *string  `placeholder:"DIR" xor:"data" help:"Where to keep data (default: ./kserve-data)."`
	Ephemeral    bool     `xor:"data" help:"Keep data in a temporary directory, never synced and removed at exit."`
	NodeID       *string  `placeholder:"ID" help:"This node's id, or the first broker's (default: 1)."`
	Voters       *string  `placeholder:"LIST" help:"Be one node of a cluster whose voters are ID@HOST:PORT,..."`
	Rack         *string  `placeholder:"NAME" help:"This broker's rack."`
	User         []string `placeholder:"NAME:PASSWORD" sep:"none" help:"Add a user, and require a login with PLAIN or SCRAM. May be repeated."`
	TLS          *string  `name:"tls" placeholder:"auto" enum:"auto" help:"Require TLS, with a certificate from a local CA, and print the settings for clients."`
	Topic        []string `placeholder:"NAME[:PARTITIONS[:REPLICAS]]" sep:"none" help:"Create a topic at the start, unless it exists. May be repeated."`
	Seed         []string `placeholder:"FILE" sep:"none" help:"Start with the topics, records, users and ACLs of a YAML or JSON file. May be repeated."`
	KafkaVersion *string  `placeholder:"X.Y" env:"KSERVE_KAFKA_VERSION" help:"Show clients the APIs, features and settings of this Kafka release, from 2.8 on (default: 4.4)."`
	Config       *string  `placeholder:"FILE" help:"Read settings from a properties file."`
	Set          []string `placeholder:"NAME=VALUE" sep:"none" help:"Set any setting by its Kafka name. May be repeated."`
	HTTP         string   `name:"http" placeholder:"ADDR|off" help:"Where to serve health checks and the API (default: 127.0.0.1:9080)."`
	HTTPToken    string   `name:"http-token" placeholder:"TOKEN" env:"KSERVE_HTTP_TOKEN" help:"Require this token for the HTTP API. Beyond loopback or in a secured cluster, one is made if none is given."`
	MetricsToken string   `placeholder:"TOKEN" env:"KSERVE_METRICS_TOKEN" help:"Require this token for /metrics, the only route that it opens. One is made wherever the HTTP API has a token."`
	LogLevel     string   `placeholder:"LEVEL" enum:"debug,info,warn,error" default:"info" help:"What to log on stderr: debug, info, warn or error (default: info)."`
}

// Validate is called by kong once it has parsed the flags.
func (c *Flags) Validate() error {
	switch {
	case c.Brokers != nil && *c.Brokers < 1:
		return errors.New("--brokers must be at least 1")
	case c.Controllers != nil && *c.Controllers < 1:
		return errors.New("--controllers must be at least 1")
	case c.DataDir != nil && *c.DataDir == "":
		return errors.New("--data-dir must name a directory")
	case c.Voters != nil && strings.Trim(*c.Voters, ", ") == "":
		// The cause is most likely an unset shell variable. Going on would create a cluster of one node.
		return errors.New("--voters must list at least one ID@HOST:PORT")
	}
	if addr := c.HTTPAddr(); addr != "" {
		if _, _, err := net.SplitHostPort(addr); err != nil {
			return fmt.Errorf("--http must be HOST:PORT or off, not %q", c.HTTP)
		}
	}
	for i, pair := range c.Set {
		if name, _, ok := strings.Cut(pair, "="); !ok || name == "" {
			return fmt.Errorf("--set must be NAME=VALUE, and number %d is not", i+1) // The text is not quoted, as it may hold a secret.
		}
	}
	for _, pair := range c.User {
		if name, password, _ := strings.Cut(pair, ":"); name == "" || password == "" || password != strings.TrimSpace(password) {
			return errors.New("--user must be NAME:PASSWORD, with neither empty and no space around the password")
		}
	}
	return nil
}

// HTTPAddr returns where to serve HTTP, or "" for nowhere.
func (c *Flags) HTTPAddr() string {
	if strings.EqualFold(c.HTTP, "off") {
		return ""
	}
	if InContainer(os.Environ()) {
		return cmp.Or(c.HTTP, containerHTTPAddr)
	}
	return cmp.Or(c.HTTP, DefaultHTTPAddr)
}

// Settings loads the file, the environment, --set and the other flags, each of which overrides those before it.
// Below them all lies what kafka-storage has left in the data directory.
func (c *Flags) Settings(environ []string) (*config.Node, []string, error) {
	node, warnings, err := c.load(environ, nil)
	if err != nil || !node.UsesBootstrapServers() {
		return node, warnings, err
	}
	formatted, err := datadir.PresetSettings(vfs.OS(), node.DataDir)
	if err != nil || formatted == nil || c.Ephemeral {
		return node, warnings, err
	}
	return c.load(environ, formatted)
}

func (c *Flags) load(environ []string, formatted []source.Value) (*config.Node, []string, error) {
	var values []source.Value
	if c.Config != nil {
		var err error
		values, err = source.ReadProperties(*c.Config)
		if err != nil {
			return nil, nil, fmt.Errorf("--config: %w", err)
		}
	}
	env := source.NewEnvironment(environ)
	env.InContainer = InContainer(environ)
	defaults, variables, err := env.Read()
	if err != nil {
		return nil, nil, err
	}
	values = slices.Concat(values, variables, c.Values())
	values = slices.Concat(formatted, containerDefaults(environ), defaults, config.ImpliedListeners(env, values), values)
	// --data-dir is a path rather than Kafka's list of them, so it may hold a comma.
	if c.DataDir != nil || c.Ephemeral {
		values = slices.DeleteFunc(values, namesDataDir)
	}
	node, warnings, err := security.Load(values)
	if err != nil {
		return nil, nil, err
	}
	if err := c.fillFlags(node); err != nil {
		return nil, nil, err
	}
	confined, err := node.AdaptToEnvironment(env)
	if err != nil {
		return nil, nil, err
	}
	warnings = append(warnings, confined...)
	if InContainer(environ) && !c.Ephemeral && c.DataDir == nil && !slices.ContainsFunc(values, namesDataDir) {
		more, err := placeData(node, environ)
		if err != nil {
			return nil, nil, err
		}
		warnings = append(warnings, more...)
	}
	return node, warnings, node.CheckZooKeeperEra(cli.OrZero(c.Brokers))
}

// fillFlags lets the node's config providers fill in the flags that do not pass through its settings.
func (c *Flags) fillFlags(node *config.Node) error {
	var badDir, badToken, badMetricsToken error
	if c.DataDir != nil {
		node.DataDir, badDir = node.Fill("--data-dir", *c.DataDir)
	}
	c.HTTPToken, badToken = node.FillSecret("--http-token", c.HTTPToken)
	c.MetricsToken, badMetricsToken = node.FillSecret("--metrics-token", c.MetricsToken)
	return cmp.Or(badDir, badToken, badMetricsToken)
}

// LoadSeed reads KAFKA_CREATE_TOPICS, the seed files and --topic.
func (c *Flags) LoadSeed(environ []string) (s seed.Seed, err error) {
	for _, entry := range source.NewEnvironment(environ).Topics() {
		if err := s.AddVariable(entry); err != nil {
			return s, err
		}
	}
	for _, path := range c.Seed {
		if err := s.AddFile(path); err != nil {
			return s, err
		}
	}
	for _, topic := range c.Topic {
		if err := s.AddFlag(topic); err != nil {
			return s, err
		}
	}
	return s, nil
}

// Values returns the settings that --set and the shorthand flags give.
func (c *Flags) Values() []source.Value {
	var values []source.Value
	for _, pair := range c.Set {
		name, text, _ := strings.Cut(pair, "=")
		values = append(values, source.Value{Name: strings.TrimSpace(name), Text: text, Origin: "--set"})
	}
	for _, shorthand := range []struct {
		flag, setting string
		text          *string
	}{
		{"--listen", "listeners", c.Listen},
		{"--advertise", "advertised.listeners", c.Advertise},
		{"--node-id", "node.id", c.NodeID},
		{"--voters", "controller.quorum.voters", c.Voters},
		{"--rack", "broker.rack", c.Rack},
		{"--kafka-version", config.KafkaVersion, c.KafkaVersion},
	} {
		if shorthand.text != nil {
			values = append(values, source.Value{Name: shorthand.setting, Text: *shorthand.text, Origin: shorthand.flag})
		}
	}
	for _, pair := range c.User {
		name, password, _ := strings.Cut(pair, ":")
		values = append(values, source.Value{Name: config.UserPrefix + name, Text: password, Origin: "--user"})
	}
	if c.TLS != nil {
		values = append(values, source.Value{Name: "ssl.auto", Text: "true", Origin: "--tls"})
	}
	if c.NodeID != nil { // the flag also wins over an id given under the older name
		values = append(values, source.Value{Name: "broker.id", Text: "-1", Origin: "--node-id"})
	}
	return values
}
