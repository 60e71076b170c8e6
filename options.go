package kserve

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/internal/node/fleet"
)

// An Option shapes a cluster. Of two that set the same thing, the later wins.
type Option interface{ apply(*plan) error }

type option func(*plan) error

func (o option) apply(p *plan) error { return o(p) }

// plan is a cluster as the options describe it.
type plan struct {
	fleet.Options
	values   []source.Value
	dataDir  string
	inMemory bool
}

// Brokers runs n brokers, with ids from 1. More than one get a controller of their own, so that any
// of them can fail.
func Brokers(n int) Option {
	return option(func(p *plan) error {
		p.Brokers = n
		return atLeastOne("Brokers", n)
	})
}

// Controllers runs n nodes that are only controllers, with ids from 1001. Three can fail over.
func Controllers(n int) Option {
	return option(func(p *plan) error {
		p.Controllers = n
		return atLeastOne("Controllers", n)
	})
}

func atLeastOne(option string, n int) error {
	if n < 1 {
		return fmt.Errorf("%s(%d): give at least 1", option, n)
	}
	return nil
}

// Topic creates a topic at the start, unless it exists. A count of 0 means the brokers' default.
// Each setting is NAME=VALUE, such as "min.insync.replicas=2".
func Topic(name string, partitions, replicas int, settings ...string) Option {
	return option(func(p *plan) error {
		configs := map[string]string{}
		for _, pair := range settings {
			setting, value, ok := strings.Cut(pair, "=")
			if !ok {
				return fmt.Errorf("Topic(%q): write the setting %q as NAME=VALUE", name, pair)
			}
			configs[setting] = value
		}
		return p.Seed.AddTopic("kserve.Topic", name, partitions, replicas, configs)
	})
}

// SeedFile starts the cluster with the topics, records, users and ACLs of a YAML or JSON file.
func SeedFile(path string) Option {
	return option(func(p *plan) error { return p.Seed.AddFile(path) })
}

// Seed is [SeedFile] for the text of such a file.
func Seed(text string) Option {
	return option(func(p *plan) error { return p.Seed.AddText("kserve.Seed", []byte(text)) })
}

// Set gives every node a setting, by its Kafka name. KAFKA_* variables are not read.
func Set(name, value string) Option {
	if name == "log.dirs" || name == "log.dir" {
		return DataDir(value)
	}
	return setting(name, value, "kserve.Set")
}

func setting(name, value, origin string) Option {
	return option(func(p *plan) error {
		p.values = append(p.values, source.Value{Name: name, Text: value, Origin: origin})
		return nil
	})
}

// Listen binds the first broker to HOST:PORT, and the others to the ports after it.
func Listen(addr string) Option { return setting("listeners", addr, "kserve.Listen") }

// KafkaVersion makes the brokers act as a release of Apache Kafka from "2.8" to "4.4", such as the one that runs in
// production. Clients see its API versions, features and settings, and what it lacked fails.
func KafkaVersion(release string) Option {
	return setting(config.KafkaVersion, release, "kserve.KafkaVersion")
}

// User adds a user, and requires a login with PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
func User(name, password string) Option {
	return setting(config.UserPrefix+name, password, "kserve.User")
}

// TLS requires TLS, with a certificate that [Cluster.TLSConfig] trusts. For a certificate of your
// own, [Set] Kafka's ssl.* settings.
func TLS() Option { return setting("ssl.auto", "true", "kserve.TLS") }

// DataDir keeps the data in a directory, which outlasts the cluster and can be started from again.
func DataDir(dir string) Option {
	return option(func(p *plan) error {
		p.dataDir = dir
		if dir == "" {
			return errors.New("DataDir needs the path of a directory")
		}
		return nil
	})
}

// InMemory gives the cluster a network and a disk in memory. Clients connect through [Cluster.Dial].
// Started inside a [testing/synctest] bubble, the cluster runs on its clock, where waiting out a
// timeout takes no time.
func InMemory() Option {
	return option(func(p *plan) error {
		p.inMemory = true
		return nil
	})
}

// Logger sends the nodes' log there.
func Logger(logger *slog.Logger) Option {
	return option(func(p *plan) error {
		p.Logger = logger
		if logger == nil {
			p.Logger = slog.New(slog.DiscardHandler)
		}
		return nil
	})
}

// HTTP serves the health checks and the HTTP API at HOST:PORT. Port 0 takes a free one.
func HTTP(addr string) Option {
	return option(func(p *plan) error {
		p.HTTPAddr = addr
		return nil
	})
}
