package main

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/config"
)

// printClientSettings tells how to reach the first TLS listener, in Java's terms and librdkafka's.
// It leaves the user's name and password for the reader to fill in.
func printClientSettings(w io.Writer, node *config.Node, caFile string) {
	protocols := node.Security.Protocols
	i := slices.IndexFunc(node.Listeners, func(l config.Listener) bool { return protocols[l.Name].TLS })
	if i < 0 {
		return
	}
	if absolute, err := filepath.Abs(caFile); err == nil {
		caFile = absolute
	}
	caFile = filepath.ToSlash(caFile) // a properties file would swallow backslashes
	p := protocols[node.Listeners[i].Name]
	java := []string{"security.protocol=" + p.String(), "ssl.truststore.type=PEM", "ssl.truststore.location=" + caFile}
	rdkafka := []string{java[0], "ssl.ca.location=" + caFile}
	if p.SASL {
		const mechanism = "sasl.mechanism=SCRAM-SHA-512"
		java = append(java, mechanism,
			`sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="NAME" password="PASSWORD";`)
		rdkafka = append(rdkafka, mechanism, "sasl.username=NAME", "sasl.password=PASSWORD")
	}
	fmt.Fprintf(w, "\nSettings for Java clients and Kafka's tools:\n  %s\nFor kcat and other librdkafka clients:\n  %s\n\n",
		strings.Join(java, "\n  "), strings.Join(rdkafka, "\n  "))
}
