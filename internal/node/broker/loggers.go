package broker

import (
	"log/slog"
	"reflect"
	"strings"

	"github.com/kserve-broker/kserve/base/loggers"
)

// newLoggers divides a node's log into the loggers that a client can set as BROKER_LOGGER. docs/operations.md lists them.
func newLoggers(logger *slog.Logger) *loggers.Set {
	module := strings.TrimSuffix(reflect.TypeFor[Node]().PkgPath(), "/internal/node/broker")
	return loggers.New(logger.Handler(), map[string]string{
		module:                           "kafka",
		module + "/cluster/controller":   "kafka.controller",
		module + "/cluster/quorum":       "kafka.raft",
		module + "/cluster/replica":      "kafka.cluster",
		module + "/cluster/replica/tier": "kafka.log.remote",
		module + "/cluster":              "kafka.server",
		module + "/handlers":             "kafka.server",
		module + "/internal/node":        "kafka.server",
		module + "/coordinator":          "kafka.coordinator",
		module + "/coordinator/group":    "kafka.coordinator.group",
		module + "/coordinator/txn":      "kafka.coordinator.transaction",
		module + "/log":                  "kafka.log",
		module + "/log/remote":           "kafka.log.remote",
		module + "/protocol":             "kafka.network",
		module + "/security":             "kafka.security",
	})
}
