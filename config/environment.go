package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/textfile"
)

// Environment is a process's variables, read by the conventions of the Kafka images: Apache's,
// Confluent's, Bitnami's and wurstmeister's.
type Environment struct {
	variables map[string]string
	// SecretsDir is where Confluent's convention keeps key stores and their passwords.
	SecretsDir string
	// BitnamiDirs are where Bitnami's image looks for mounted files, the strongest first.
	BitnamiDirs []string
	// InContainer says that loopback reaches nobody, and that the images' files may be mounted.
	InContainer bool
}

// NewEnvironment takes NAME=VALUE pairs.
func NewEnvironment(environ []string) Environment {
	e := Environment{
		variables: map[string]string{}, SecretsDir: "/etc/kafka/secrets",
		BitnamiDirs: []string{"/bitnami/kafka/config", "/opt/bitnami/kafka/config"},
	}
	for _, pair := range environ {
		variable, value, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(variable, "KAFKA_") || variable == clusterID || variable == allowPlaintext {
			e.variables[variable] = value
		}
	}
	e.BitnamiDirs[0] = cmp.Or(e.variables[mountedDir], e.BitnamiDirs[0])
	return e
}

// The variables that stand for a setting in some other way than by spelling its name.
var (
	secretFiles = map[string]string{
		"KAFKA_SSL_KEYSTORE_FILENAME": "ssl.keystore.location", "KAFKA_SSL_TRUSTSTORE_FILENAME": "ssl.truststore.location",
		"KAFKA_SSL_KEYSTORE_CREDENTIALS": "ssl.keystore.password", "KAFKA_SSL_TRUSTSTORE_CREDENTIALS": "ssl.truststore.password",
		"KAFKA_SSL_KEY_CREDENTIALS": "ssl.key.password",
	}
	readElsewhere = []string{
		clientPasswords, createTopics, createTopics + "_SEPARATOR", advertisedHost, advertisedPort, plainPort, allowPlaintext, mountedDir,
		brokerLogin + "USER", brokerLogin + "PASSWORD", voterLogin + "USER", voterLogin + "PASSWORD",
	}
)

// tlsOptions are the options with which a JVM would take fewer TLS clients.
var tlsOptions = []string{"-Dcom.sun.net.ssl.checkRevocation", "-Djdk.tls.server.protocols", "-Djdk.tls.server.cipherSuites"}

const (
	clientUsers, clientPasswords = "KAFKA_CLIENT_USERS", "KAFKA_CLIENT_PASSWORDS"
	createTopics                 = "KAFKA_CREATE_TOPICS"
	clusterID                    = "CLUSTER_ID"

	advertisedHost, advertisedPort, plainPort = "KAFKA_ADVERTISED_HOST_NAME", "KAFKA_ADVERTISED_PORT", "KAFKA_PORT"
)

// Read returns the settings that every other source beats, and those that beat a file. The file and
// the flags may define the config providers that a variable uses.
func (e Environment) Read(file, flags []Value) (defaults, values []Value, err error) {
	err = e.readFiles()
	if err != nil {
		return nil, nil, err
	}
	defaults, err = e.bitnamiDefaults()
	if err != nil {
		return nil, nil, err
	}
	values, err = e.Values()
	providers, _ := NewProviders(slices.Concat(file, values, flags)) // Load reports what is wrong with them
	return append(defaults, e.Implied(providers)...), values, err
}

// Values returns the settings that the variables give. KAFKA_LOG_DIRS is log.dirs, with __ for an
// underscore and ___ for a dash; so is KAFKA_CFG_LOG_DIRS, which wins.
func (e Environment) Values() (values []Value, err error) {
	var stronger []Value
	for _, variable := range slices.Sorted(maps.Keys(e.variables)) {
		value, origin := e.variables[variable], "$"+variable
		name, bitnami := strings.CutPrefix(strings.TrimPrefix(variable, "KAFKA_"), "CFG_")
		more, forTLS := e.bitnamiTLS(variable)
		switch {
		case forTLS:
		case variable == "KAFKA_OPTS":
			more = jaasFileIn(value)
		case variable == clusterID, variable == "KAFKA_KRAFT_CLUSTER_ID":
			more = []Value{{"cluster.id", value, origin}}
		case variable == clientUsers:
			more, err = e.users()
		case secretFiles[variable] != "":
			value, err = e.secret(variable)
			more = []Value{{secretFiles[variable], value, origin}}
		case !slices.Contains(readElsewhere, variable) && !isLauncherVariable(name, value):
			more = []Value{{strings.NewReplacer("___", "-", "__", "_", "_", ".").Replace(strings.ToLower(name)), value, origin}}
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
		if bitnami {
			stronger = append(stronger, more...)
		} else {
			values = append(values, more...)
		}
	}
	return append(values, stronger...), nil
}

// secret returns the path of a store, or the password in a file of credentials.
func (e Environment) secret(variable string) (string, error) {
	path := filepath.Join(e.SecretsDir, e.variables[variable])
	if strings.HasSuffix(variable, "_FILENAME") {
		return path, nil
	}
	const longest = 4096
	return readText(path, longest)
}

// readText returns the value that a file holds, without the spaces around it.
func readText(path string, longest int) (string, error) {
	text, err := textfile.ReadValue(path, longest)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%w: mount the file there", err)
	}
	return strings.TrimSpace(text), err
}

func (e Environment) users() (values []Value, err error) {
	names, passwords := splitList(e.variables[clientUsers]), splitList(e.variables[clientPasswords])
	if len(names) != len(passwords) {
		return nil, fmt.Errorf("it lists %d users, and $%s %d passwords: give one for each, with commas between them", len(names), clientPasswords, len(passwords))
	}
	for i, name := range names {
		values = append(values, Value{UserPrefix + name, passwords[i], "$" + clientUsers})
	}
	return values, nil
}

// Settle adapts a loaded node to where it runs, and refuses what the variables ask for in vain.
func (e Environment) Settle(n *Node) (warnings []string, err error) {
	inUse := n.Security.inUse()
	allowed := e.variables[allowPlaintext]
	if allowed != "" && isOff(allowed) && n.IsBroker && !inUse.TLS && !inUse.SASL {
		return nil, fmt.Errorf("$%s forbids a broker that has neither TLS nor SASL: give a listener one of them, or set it to yes", allowPlaintext)
	}
	for option := range strings.FieldsSeq(e.variables["KAFKA_OPTS"]) {
		name, value, _ := strings.Cut(strings.Trim(option, `"'`), "=")
		if inUse.TLS && slices.Contains(tlsOptions, name) && !isOff(value) {
			return nil, fmt.Errorf("$KAFKA_OPTS has %s, which kserve cannot honour: remove it; kserve checks no revocation, and takes %s and %s",
				name, enabledProtocols, cipherSuites)
		}
	}
	if e.InContainer {
		n.MoveIntoContainer()
		return nil, nil
	}
	return e.confine(n)
}

// Topics returns the entries of KAFKA_CREATE_TOPICS, each NAME:PARTITIONS:REPLICAS[:POLICY].
func (e Environment) Topics() []string {
	entries := splitAt(e.variables[createTopics], cmp.Or(e.variables[createTopics+"_SEPARATOR"], ","))
	return slices.DeleteFunc(entries, func(entry string) bool { return entry == "" })
}

// jaasFileIn picks out of a JVM's options the one that matters here.
func jaasFileIn(options string) (values []Value) {
	const name = "java.security.auth.login.config"
	for option := range strings.FieldsSeq(options) {
		if path, ok := strings.CutPrefix(strings.Trim(option, `"'`), "-D"+name+"="); ok {
			values = append(values, Value{Name: name, Text: strings.Trim(path, `"'=`), Origin: "$KAFKA_OPTS"})
		}
	}
	return values
}

// isLauncherVariable reports whether KAFKA_name is meant for Kafka's scripts or its JVM, or is one
// that Kubernetes sets for a service whose name starts with kafka.
func isLauncherVariable(name, value string) bool {
	if strings.HasPrefix(name, "LISTENER_NAME_") { // a listener may well be named TCP
		return false
	}
	hasPart := func(part string) bool { return strings.Contains("_"+name+"_", "_"+part+"_") }
	return slices.Contains([]string{"", "HOME", "VERSION", "DEBUG", "KRAFT_MODE", "ENABLE_KRAFT"}, name) || strings.HasPrefix(value, "tcp://") ||
		strings.HasPrefix(name, "REST_") || strings.HasPrefix(name, "JVM_") ||
		slices.ContainsFunc([]string{"OPTS", "LOG4J", "JMX", "SERVICE_HOST", "SERVICE_PORT", "TCP"}, hasPart)
}
