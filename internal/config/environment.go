package config

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Environment is a process's variables, read by the conventions of the Kafka images: Apache's,
// Confluent's, Bitnami's and wurstmeister's.
type Environment struct {
	variables map[string]string
	// SecretsDir is where Confluent's convention keeps key stores and their passwords.
	SecretsDir string
}

// NewEnvironment takes NAME=VALUE pairs.
func NewEnvironment(environ []string) Environment {
	e := Environment{variables: map[string]string{}, SecretsDir: "/etc/kafka/secrets"}
	for _, pair := range environ {
		if variable, value, _ := strings.Cut(pair, "="); strings.HasPrefix(variable, "KAFKA_") || variable == clusterID {
			e.variables[variable] = value
		}
	}
	return e
}

// The variables that stand for a setting in some other way than by spelling its name.
var (
	secretFiles = map[string]string{
		"KAFKA_SSL_KEYSTORE_FILENAME": "ssl.keystore.location", "KAFKA_SSL_TRUSTSTORE_FILENAME": "ssl.truststore.location",
		"KAFKA_SSL_KEYSTORE_CREDENTIALS": "ssl.keystore.password", "KAFKA_SSL_TRUSTSTORE_CREDENTIALS": "ssl.truststore.password",
		"KAFKA_SSL_KEY_CREDENTIALS": "ssl.key.password",
	}
	readElsewhere = []string{clientPasswords, createTopics, createTopics + "_SEPARATOR", advertisedHost, advertisedPort, plainPort}
)

const (
	clientUsers, clientPasswords = "KAFKA_CLIENT_USERS", "KAFKA_CLIENT_PASSWORDS"
	createTopics                 = "KAFKA_CREATE_TOPICS"
	clusterID                    = "CLUSTER_ID"

	advertisedHost, advertisedPort, plainPort = "KAFKA_ADVERTISED_HOST_NAME", "KAFKA_ADVERTISED_PORT", "KAFKA_PORT"
)

// Values returns the settings that the variables give. KAFKA_LOG_DIRS is log.dirs, with __ for an
// underscore and ___ for a dash; so is KAFKA_CFG_LOG_DIRS, which wins.
func (e Environment) Values() (values []Value, err error) {
	var stronger []Value
	for _, variable := range slices.Sorted(maps.Keys(e.variables)) {
		value, origin := e.variables[variable], "$"+variable
		name, bitnami := strings.CutPrefix(strings.TrimPrefix(variable, "KAFKA_"), "CFG_")
		var more []Value
		switch {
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
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("%w: mount the file that holds the password there", err)
	}
	defer file.Close() //nolint:errcheck // only read
	data, err := io.ReadAll(io.LimitReader(file, longest+1))
	if len(data) > longest {
		return "", fmt.Errorf("%s has more than %d bytes: name a file that holds only the password", path, longest)
	}
	return strings.TrimSpace(strings.TrimPrefix(decode(data), "\ufeff")), err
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

// Implied returns the listeners that follow from the advertised addresses, for where no source gives
// any. As in the images, they bind all interfaces.
func (e Environment) Implied() []Value {
	for _, variable := range []string{"KAFKA_CFG_ADVERTISED_LISTENERS", "KAFKA_ADVERTISED_LISTENERS"} {
		// Load reports a list that cannot be read.
		if advertised, _ := parseListeners(parsed{items: splitList(e.variables[variable])}); len(advertised) > 0 {
			for i := range advertised {
				advertised[i].Host = ""
			}
			return []Value{{listeners, strings.Join(listenerStrings(advertised), ","), "$" + variable}}
		}
	}
	host, port := e.variables[advertisedHost], e.variables[plainPort]
	if host == "" {
		return nil
	}
	if port == "" || strings.Contains(port, "://") { // Kubernetes sets it to a URL
		port = "9092"
	}
	return []Value{
		{listeners, ":" + port, "$" + advertisedHost},
		{advertisedListeners, net.JoinHostPort(host, cmp.Or(e.variables[advertisedPort], port)), "$" + advertisedHost},
	}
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
	hasPart := func(part string) bool { return strings.Contains("_"+name+"_", "_"+part+"_") }
	return slices.Contains([]string{"", "HOME", "VERSION", "DEBUG", "KRAFT_MODE", "ENABLE_KRAFT"}, name) || strings.HasPrefix(value, "tcp://") ||
		strings.HasPrefix(name, "REST_") || strings.HasPrefix(name, "JVM_") ||
		slices.ContainsFunc([]string{"OPTS", "LOG4J", "JMX", "SERVICE_HOST", "SERVICE_PORT", "TCP"}, hasPart)
}
