package source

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
		if strings.HasPrefix(variable, "KAFKA_") || variable == clusterID || variable == AllowPlaintext {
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
		clientPasswords, createTopics, createTopics + "_SEPARATOR", AdvertisedHost, AdvertisedPort, PlainPort, AllowPlaintext, mountedDir,
		brokerLogin + "USER", brokerLogin + "PASSWORD", voterLogin + "USER", voterLogin + "PASSWORD",
	}
)

const (
	clientUsers, clientPasswords = "KAFKA_CLIENT_USERS", "KAFKA_CLIENT_PASSWORDS"
	createTopics                 = "KAFKA_CREATE_TOPICS"
	clusterID                    = "CLUSTER_ID"
)

// The variables that give no setting by themselves. Package config reads them with [Environment.Get].
const (
	AdvertisedHost = "KAFKA_ADVERTISED_HOST_NAME"
	AdvertisedPort = "KAFKA_ADVERTISED_PORT"
	PlainPort      = "KAFKA_PORT"
	AllowPlaintext = "ALLOW_PLAINTEXT_LISTENER"
)

// The settings that the images' variables stand for, where a variable does not spell the setting's name.
const (
	userPrefix  = "sasl.user."
	jaasFile    = "java.security.auth.login.config"
	krb5File    = "java.security.krb5.conf"
	clientAuth  = "ssl.client.auth"
	keyPassword = "ssl.key.password"
	keystore    = "ssl.keystore."
	truststore  = "ssl.truststore."
)

// Get returns the value of one of the images' variables, or "".
func (e Environment) Get(variable string) string { return e.variables[variable] }

// Read returns the variables' settings in two parts: defaults, which every other source overrides, and values,
// which override a properties file. It first reads the files that the variables ending in _FILE name.
func (e Environment) Read() (defaults, values []Value, err error) {
	if err := e.readFiles(); err != nil {
		return nil, nil, err
	}
	defaults, err = e.bitnamiDefaults()
	if err != nil {
		return nil, nil, err
	}
	values, err = e.Values()
	return defaults, values, err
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
			more = append(javaProperty(value, jaasFile), javaProperty(value, krb5File)...)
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
	names, passwords := SplitList(e.variables[clientUsers]), SplitList(e.variables[clientPasswords])
	if len(names) != len(passwords) {
		return nil, fmt.Errorf("it lists %d users, and $%s %d passwords: give one for each, with commas between them",
			len(names), clientPasswords, len(passwords))
	}
	for i, name := range names {
		values = append(values, Value{userPrefix + name, passwords[i], "$" + clientUsers})
	}
	return values, nil
}

// Topics returns the entries of KAFKA_CREATE_TOPICS, each NAME:PARTITIONS:REPLICAS[:POLICY].
func (e Environment) Topics() []string {
	return NonEmpty(SplitAt(e.variables[createTopics], cmp.Or(e.variables[createTopics+"_SEPARATOR"], ",")))
}

// JAASFile returns the path of the JAAS file that KAFKA_OPTS names, or "".
func (e Environment) JAASFile() string { return e.javaPath(jaasFile) }

// KerberosConfigFile returns the path of the krb5.conf that KAFKA_OPTS names, or "".
func (e Environment) KerberosConfigFile() string { return e.javaPath(krb5File) }

func (e Environment) javaPath(property string) (path string) {
	for _, v := range javaProperty(e.variables["KAFKA_OPTS"], property) {
		path = v.Text // the last one wins
	}
	return path
}

// javaProperty picks the values of one system property out of a JVM's options.
func javaProperty(options, name string) (values []Value) {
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
	return slices.Contains([]string{"", "HOME", "VERSION", "DEBUG", "KRAFT_MODE", "ENABLE_KRAFT"}, name) ||
		strings.HasPrefix(value, "tcp://") || strings.HasPrefix(name, "REST_") || strings.HasPrefix(name, "JVM_") ||
		slices.ContainsFunc([]string{"OPTS", "LOG4J", "JMX", "SERVICE_HOST", "SERVICE_PORT", "TCP"}, hasPart)
}
