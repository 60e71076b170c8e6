package source

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestConfluentsSecretFiles(t *testing.T) {
	e := NewEnvironment([]string{"KAFKA_SSL_KEYSTORE_FILENAME=k.jks", "KAFKA_SSL_KEYSTORE_CREDENTIALS=creds"})
	e.SecretsDir = t.TempDir()
	if _, err := e.Values(); err == nil || !strings.Contains(err.Error(), "$KAFKA_SSL_KEYSTORE_CREDENTIALS") {
		t.Errorf("with no such file: %v", err)
	}
	want := []Value{
		{"ssl.keystore.password", "pass word", "$KAFKA_SSL_KEYSTORE_CREDENTIALS"},
		{"ssl.keystore.location", filepath.Join(e.SecretsDir, "k.jks"), "$KAFKA_SSL_KEYSTORE_FILENAME"},
	}
	for _, saved := range []string{"pass word", "pass word\n", "\ufeffpass word\r\n"} {
		if err := os.WriteFile(filepath.Join(e.SecretsDir, "creds"), []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := e.Values(); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}

func TestVariablesSpellSettings(t *testing.T) {
	got, err := NewEnvironment([]string{
		"KAFKA_NUM_PARTITIONS=3", "KAFKA_A_B__C___D=x=y", "PATH=/bin", "KAFKA_OPTS=-Dx -Djava.security.auth.login.config=/jaas", "KAFKA_HEAP_OPTS=-Xmx1g", "KAFKA_HOME=/opt",
		"KAFKA_REST_HOST_NAME=h", "KAFKA_JVM_X=1", "KAFKA_KRAFT_MODE=true", "KAFKA_ENABLE_KRAFT=yes", "KAFKA_CREATE_TOPICS=a:1:1",
		"KAFKA_LOG4J_ROOT_LOGLEVEL=WARN", "KAFKA_JMX_PORT=1", "KAFKA_PORT=tcp://10.0.0.1:9092", "KAFKA_SERVICE_HOST=10.0.0.1", "KAFKA_PORT_9092_TCP_PROTO=tcp",
	}).Values()
	want := []Value{{"a.b_c-d", "x=y", "$KAFKA_A_B__C___D"}, {"num.partitions", "3", "$KAFKA_NUM_PARTITIONS"}, {"java.security.auth.login.config", "/jaas", "$KAFKA_OPTS"}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}
