package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/config/source"
)

// loadVariables loads a node from variables alone, as a start does. In them, DIR stands for
// Bitnami's directory, which holds the files.
func loadVariables(t *testing.T, inContainer bool, variables string, files map[string]string) (*Node, []string, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	environ := strings.Fields(variables)
	for i := range environ {
		environ[i] = strings.Replace(environ[i], "=DIR", "="+dir, 1)
	}
	e := source.NewEnvironment(append(environ, "KAFKA_MOUNTED_CONF_DIR="+dir))
	e.InContainer, e.BitnamiDirs = inContainer, e.BitnamiDirs[:1]
	defaults, values, err := e.Read()
	if err != nil {
		return nil, nil, err
	}
	n, warnings, err := LoadChecked(slices.Concat(defaults, ImpliedListeners(e, values), values))
	if err != nil {
		return nil, nil, err
	}
	more, err := n.AdaptToEnvironment(e)
	return n, append(warnings, more...), err
}

func TestBitnamisClientAuth(t *testing.T) {
	const listeners = "KAFKA_CFG_LISTENERS=TCP://:1 KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP=TCP:SSL "
	const ownStores = "KAFKA_SSL_KEYSTORE_LOCATION=k KAFKA_TLS_TRUSTSTORE_FILE=t "
	stores := map[string]string{"certs/kafka.keystore.jks": "", "certs/kafka.truststore.jks": "", "auth": "\ufeffrequested\r\n"}
	for _, tc := range []struct {
		variables string
		files     map[string]string
		want      ClientAuth
	}{
		{"", stores, RequiredClientAuth},
		{"KAFKA_TLS_CLIENT_AUTH=", stores, RequiredClientAuth},
		{ownStores, stores, RequiredClientAuth},
		{"KAFKA_TLS_CLIENT_AUTH=none", stores, NoClientAuth},
		{"KAFKA_TLS_CLIENT_AUTH_FILE=DIR/auth", stores, RequestedClientAuth},
		{"KAFKA_TLS_CLIENT_AUTH=none KAFKA_CFG_SSL_CLIENT_AUTH=requested", stores, RequestedClientAuth},
		{"KAFKA_TLS_CLIENT_AUTH=none KAFKA_TLS_TCP_CLIENT_AUTH=required", stores, RequiredClientAuth},
		{ownStores, nil, NoClientAuth},
		{ownStores, map[string]string{"certs/kafka.keystore.jks": "", "server.properties": ""}, NoClientAuth},
		{ownStores + "KAFKA_TLS_CLIENT_AUTH=required", nil, RequiredClientAuth},
		{ownStores + "KAFKA_LISTENER_NAME_TCP_SSL_CLIENT_AUTH=required", nil, RequiredClientAuth},
	} {
		n, _, err := loadVariables(t, true, listeners+tc.variables, tc.files)
		if err != nil {
			t.Errorf("%s: %v", tc.variables, err)
			continue
		}
		got := n.TLS("TCP", Dynamic{}).ClientAuth
		if got != tc.want {
			t.Errorf("%s with %v: got %s, want %s", tc.variables, tc.files, got, tc.want)
		}
	}
}

func TestBitnamisStores(t *testing.T) {
	const variables = "KAFKA_CFG_LISTENERS=SSL://:1 KAFKA_CERTIFICATE_PASSWORD=pw "
	files := map[string]string{
		"certs/kafka.keystore.jks": "", "certs/kafka.truststore.jks": "",
		"certs/kafka.keystore.key": "KEY\n", "certs/kafka.keystore.pem": "CHAIN\n", "certs/kafka.truststore.pem": "",
	}
	for kind, want := range map[string]string{
		"JKS": "kafka.keystore.jks||pw|kafka.truststore.jks|pw|pw",
		"PEM": ".|KEY\nCHAIN\n||kafka.truststore.pem||pw",
	} {
		n, _, err := loadVariables(t, true, variables+"KAFKA_TLS_TYPE="+kind, files)
		if err != nil {
			t.Fatal(err)
		}
		s := n.TLS("SSL", Dynamic{})
		got := []string{
			filepath.Base(s.Keys.Path), s.Keys.PEM, s.Keys.Password, filepath.Base(s.Trust.Path), s.Trust.Password, s.KeyPassword,
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s: got %q", kind, got)
		}
	}
	_, _, err := loadVariables(t, false, variables, files)
	if err == nil {
		t.Error("the image's directory was read outside a container")
	}
}

func TestVariablesThatCannotBeHonouredStopTheStart(t *testing.T) {
	const tls = "KAFKA_LISTENERS=SSL://:1 KAFKA_SSL_KEYSTORE_LOCATION=k "
	for variables, want := range map[string]string{
		"ALLOW_PLAINTEXT_LISTENER=yes":                            "",
		"ALLOW_PLAINTEXT_LISTENER=no":                             "$ALLOW_PLAINTEXT_LISTENER forbids",
		tls + "ALLOW_PLAINTEXT_LISTENER=no":                       "",
		tls + "KAFKA_OPTS=-Dcom.sun.net.ssl.checkRevocation=true": "cannot honour",
		"KAFKA_OPTS=-Dcom.sun.net.ssl.checkRevocation=true":       "",
		tls + "KAFKA_TLS_CLIENT_AUTH=yes":                         "($KAFKA_TLS_CLIENT_AUTH) must be one of",
		tls + "KAFKA_TLS_CLIENT_AUHT=required":                    "$KAFKA_TLS_CLIENT_AUHT",
		tls + "KAFKA_TLS_SLL_CLIENT_AUTH=required":                "listener that does not exist",
		"KAFKA_CLIENT_PASSWORDS_FILE=DIR/missing":                 "$KAFKA_CLIENT_PASSWORDS_FILE: open",
	} {
		_, _, err := loadVariables(t, true, variables, nil)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", variables, err, want)
		}
	}
}
