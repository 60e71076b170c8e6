package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestToolsFillInTheirProperties(t *testing.T) {
	const class = "org.apache.kafka.common.config.provider."
	dir := filepath.ToSlash(t.TempDir())
	write(t, dir, "secrets/alice", "hunter2\n")
	write(t, dir, "secrets/bob", "a${b:c}")
	addr := launch(t, dir, "KAFKA_CONFIG_PROVIDERS=dir KAFKA_CONFIG_PROVIDERS_DIR_CLASS="+class+"DirectoryConfigProvider "+anyPort+
		"--ephemeral --log-level error --user alice:${dir:secrets:alice} --user bob:${dir:secrets:bob}").ready()[0]
	login := func(name, password string, more ...string) string {
		return "--list --command-config " + writeFile(t, "security.protocol=SASL_PLAINTEXT \nsasl.mechanism=PLAIN \n"+
			"default.api.timeout.ms=60000 \nconfig.providers=mine\nconfig.providers.mine.class="+class+"DirectoryConfigProvider\n"+
			"sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "+
			"username="+name+` password="`+password+"\";\n"+strings.Join(more, "\n"))
	}
	topics := toolCaller(t, "kafka-topics", addr)
	topics.ok(login("alice", "hunter2", "for.another.program=${mine:/absent:absent}"), "")
	topics.ok(login("alice", "${mine:"+dir+"/secrets:alice}"), "")
	topics.ok(login("bob", "a${b:c}"), "")
	topics.fails(login("alice", "${dir:secrets:alice}"), "refused the login")
	topics.fails(login("alice", "${mine:"+dir+":absent}"), `sasl.jaas.config \(.*:6\) cannot be filled in`)
	topics.fails("--list --command-config "+writeFile(t, "security.protocol=SSL\nconfig.providers=mine\n"+
		"config.providers.mine.class="+class+"DirectoryConfigProvider\n"+
		"ssl.truststore.location=${mine:"+dir+"/secrets:alice}"), "cannot be read")
}
