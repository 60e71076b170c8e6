package handlers_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestALoggersLevelDecidesWhatItsPackagesLog(t *testing.T) {
	const loggers = kmsg.ConfigResourceTypeBrokerLogger
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		logsCreation := func(name string) bool {
			newTopic(t, m, name, 1)
			return strings.Contains(c.History.String(), "topic "+name+" created")
		}
		wantCode(t, "another logger", alterConfigs(m, 1, loggers, "1", setTo("kafka.log", "ERROR")), nil)
		equal(t, "with another logger quiet", logsCreation("a"), true)
		equal(t, "a child's level", valueOf(m, loggers, "1", "kafka.log.remote"), "ERROR")

		wantCode(t, "the root", alterConfigs(m, 1, loggers, "1", setTo("root", "WARN")), nil)
		equal(t, "with the root quiet", logsCreation("b"), false)

		wantCode(t, "one bad of two", alterConfigs(m, 1, loggers, "1", setTo("kafka.controller", "INFO"), setTo("kafka", "LOUD")), kerr.InvalidConfig)
		equal(t, "after the refusal", valueOf(m, loggers, "1", "kafka.controller"), "WARN")

		wantCode(t, "its own", alterConfigs(m, 1, loggers, "1", setTo("kafka.controller", "INFO")), nil)
		equal(t, "with a level of its own", logsCreation("c"), true)

		wantCode(t, "deleting", alterConfigs(m, 1, loggers, "1", unset("kafka.controller")), nil)
		equal(t, "with its parent's level again", logsCreation("d"), false)
	})
}
