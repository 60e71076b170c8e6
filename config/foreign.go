package config

import (
	_ "embed" // for foreign.txt
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

//go:embed foreign.txt
var foreignText string

// foreignSettings has the broker settings of Kafka 4.4 that have no effect in kserve. The list is parsed on first use,
// so a start that sets none of them does not pay for it.
var foreignSettings = sync.OnceValue(func() map[string]*setting {
	rows := map[string]*setting{}
	for line := range strings.Lines(foreignText) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		head, def, hasDefault := strings.Cut(strings.TrimSpace(line), "=")
		if !hasDefault {
			def = null
		}
		fields := strings.Fields(head)
		kind, mode, name := fields[0], fields[1], fields[2]
		// A row in kserve's own table wins over the line in the list.
		if settings().broker[name] == nil {
			rows[name] = &setting{name: name, kind: kindNamed(kind), def: def, dynamic: mode == "dynamic", internal: mode == "internal"}
		}
	}
	return rows
})

// kindNamed returns the type that Kafka has a name for.
func kindNamed(name string) kmsg.ConfigType {
	return map[string]kmsg.ConfigType{
		"boolean": boolean, "string": text, "short": short, "int": integer, "long": long,
		"double": double, "list": list, "class": class, "password": password,
	}[name]
}

// retiredNames are those that older Kafka releases, or the images that run them, knew.
var retiredNames = []string{
	"advertised.host.name", "advertised.port", "host.name", "port",
	"broker.id.generation.enable", "reserved.broker.max.id", "control.plane.listener.name",
	"inter.broker.protocol.version", "log.message.format.version", "log.message.downconversion.enable",
	"log.message.timestamp.difference.max.ms", "leader.imbalance.per.broker.percentage",
	"controlled.shutdown.max.retries", "controlled.shutdown.retry.backoff.ms",
	"offsets.commit.required.acks", "auto.include.jmx.reporter", "delegation.token.master.key",
	"quota.consumer.default", "quota.producer.default",
}

func isRetired(name string) bool {
	return strings.HasPrefix(name, "zookeeper.") || slices.Contains(retiredNames, name)
}

// isPluginSetting reports whether the name configures one listener, or a class that Kafka would load.
func isPluginSetting(name string) bool {
	return slices.ContainsFunc([]string{
		"listener.name.", "config.providers.", "password.encoder.", "rsm.config.", "rlmm.config.", "confluent.",
	}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
