package source

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The variables with which Bitnami's image sets up TLS and the nodes' logins.
const (
	tlsType, tlsClientAuth  = "KAFKA_TLS_TYPE", "KAFKA_TLS_CLIENT_AUTH"
	tlsTrustFile            = "KAFKA_TLS_TRUSTSTORE_FILE"
	certificatePassword     = "KAFKA_CERTIFICATE_PASSWORD"
	brokerLogin, voterLogin = "KAFKA_INTER_BROKER_", "KAFKA_CONTROLLER_"
	mountedDir              = "KAFKA_MOUNTED_CONF_DIR"

	// maxPEMBytes is the most that a key store may have.
	maxPEMBytes = 4 << 20
)

// readFromFiles lists the variables whose value may instead be in the file that VARIABLE_FILE names.
var readFromFiles = []string{
	clientUsers, clientPasswords, brokerLogin + "USER", brokerLogin + "PASSWORD", voterLogin + "USER", voterLogin + "PASSWORD",
	certificatePassword, tlsType, tlsClientAuth, tlsTrustFile, "KAFKA_OPTS", "KAFKA_CFG_SASL_ENABLED_MECHANISMS",
}

// readFiles replaces each VARIABLE_FILE by the variable that it stands for.
func (e Environment) readFiles() error {
	const longest = 1 << 20 // as for a JAAS file, since it may list every user
	for _, variable := range readFromFiles {
		path := e.variables[variable+"_FILE"]
		delete(e.variables, variable+"_FILE")
		if path == "" {
			continue
		}
		value, err := readText(path, longest)
		if err != nil {
			return fmt.Errorf("$%s_FILE: %w", variable, err)
		}
		e.variables[variable] = value
	}
	return nil
}

// bitnamiTLS returns the settings that one of the variables for TLS stands for, if it is one.
func (e Environment) bitnamiTLS(variable string) (values []Value, found bool) {
	var names []string
	plain := strings.Replace(variable, "KAFKA_CFG_", "KAFKA_", 1)
	rest, isTLS := strings.CutPrefix(plain, "KAFKA_TLS_")
	listener, forListener := strings.CutSuffix(rest, "_CLIENT_AUTH")
	switch {
	case plain == tlsClientAuth:
		names = []string{clientAuth}
	case isTLS && forListener:
		names = []string{"listener.name." + Dotted(listener) + "." + clientAuth}
	case plain == tlsType:
		names = []string{keystore + "type", truststore + "type"}
	case plain == tlsTrustFile:
		names = []string{truststore + "location"}
	case plain == certificatePassword && e.usesPEM():
		names = []string{keyPassword}
	case plain == certificatePassword:
		names = []string{keyPassword, keystore + "password", truststore + "password"}
	default:
		return nil, false
	}
	for _, name := range names {
		if e.variables[variable] != "" {
			values = append(values, Value{name, e.variables[variable], "$" + variable})
		}
	}
	return values, true
}

func (e Environment) usesPEM() bool { return strings.EqualFold(e.spelt("TLS_TYPE"), "PEM") }

// spelt returns the value of KAFKA_CFG_name, or else of KAFKA_name.
func (e Environment) spelt(name string) string {
	return strings.TrimSpace(cmp.Or(e.variables["KAFKA_CFG_"+name], e.variables["KAFKA_"+name]))
}

// bitnamiDefaults returns what Bitnami's image takes from its mounted files, and makes of the nodes' logins.
// Every other source wins over them.
func (e Environment) bitnamiDefaults() ([]Value, error) {
	values, err := e.mountedKeys()
	if err != nil {
		return nil, err
	}
	jaas := e.mounted("kafka_jaas.conf")
	if jaas != "" {
		values = append(values, Value{jaasFile, jaas, "found there"})
	}
	return slices.Concat(values,
		e.nodeLogin(brokerLogin, "sasl.inter.broker.user", "sasl.inter.broker.password"),
		e.nodeLogin(voterLogin, "sasl.controller.user", "sasl.controller.password")), nil
}

// mounted returns the path of a file in one of Bitnami's directories, or "".
func (e Environment) mounted(name string) string {
	for _, dir := range e.BitnamiDirs {
		path := filepath.Join(dir, name)
		if e.InContainer && exists(path) {
			return path
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, os.ErrNotExist)
}

// mountedKeys returns the settings for the stores in Bitnami's certs directory. Like that image, it requires client
// certificates by default, and does nothing if a server.properties is mounted.
func (e Environment) mountedKeys() (values []Value, err error) {
	files := map[string]string{keystore + "location": "kafka.keystore.jks", truststore + "location": "kafka.truststore.jks"}
	if e.usesPEM() {
		files = map[string]string{
			keystore + "key":               "kafka.keystore.key",
			keystore + "certificate.chain": "kafka.keystore.pem",
			truststore + "location":        "kafka.truststore.pem",
		}
	}
	protocols := e.spelt("LISTENERS") + e.spelt("ADVERTISED_LISTENERS") + e.spelt("LISTENER_SECURITY_PROTOCOL_MAP")
	if !strings.Contains(strings.ToUpper(protocols), "SSL") || exists(filepath.Join(e.BitnamiDirs[0], "server.properties")) {
		return nil, nil
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := e.mounted(filepath.Join("certs", files[name]))
		if path == "" {
			continue
		}
		if strings.HasPrefix(name, keystore) {
			values = append(values, Value{clientAuth, "required", "the default of " + tlsClientAuth})
		}
		v := Value{name, path, "found there"}
		if !strings.HasSuffix(name, "location") {
			v.Origin = path
			v.Text, err = readText(path, maxPEMBytes)
		}
		if err != nil {
			return nil, err
		}
		if !e.givesStore(name) {
			values = append(values, v)
		}
	}
	return values, nil
}

// givesStore reports whether a variable gives the store that a setting belongs to.
func (e Environment) givesStore(name string) bool {
	ways := []string{"SSL_TRUSTSTORE_LOCATION", "SSL_TRUSTSTORE_CERTIFICATES"}
	if strings.HasPrefix(name, keystore) {
		ways = []string{"SSL_KEYSTORE_LOCATION", "SSL_KEYSTORE_KEY"}
	}
	return slices.ContainsFunc(ways, func(way string) bool { return e.spelt(way) != "" })
}

// nodeLogin returns the settings for the variables prefix+USER and prefix+PASSWORD. Unlike the image, it has no default password.
func (e Environment) nodeLogin(prefix, user, password string) (values []Value) {
	for _, v := range []Value{{Name: user, Origin: prefix + "USER"}, {Name: password, Origin: prefix + "PASSWORD"}} {
		if text := e.variables[v.Origin]; text != "" {
			values = append(values, Value{v.Name, text, "$" + v.Origin})
		}
	}
	return values
}
