package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config"
)

// retentionOf returns what a topic's settings say about the age of its records, or nil if they are not known.
func retentionOf(settings map[string]string) *config.Topic {
	millis, err := strconv.ParseInt(settings["retention.ms"], 10, 64)
	if err != nil {
		return nil
	}
	return &config.Topic{
		RetentionMs:   millis,
		Delete:        strings.Contains(settings["cleanup.policy"], "delete"),
		LogAppendTime: settings["message.timestamp.type"] == "LogAppendTime",
	}
}

// defaultRetention is retentionOf for a topic that a broker with these settings would create.
func defaultRetention(broker map[string]string) *config.Topic {
	for _, source := range []struct {
		name string
		unit time.Duration
	}{{"log.retention.ms", time.Millisecond}, {"log.retention.minutes", time.Minute}, {"log.retention.hours", time.Hour}} {
		if n, err := strconv.ParseInt(broker[source.name], 10, 64); err == nil {
			return retentionOf(map[string]string{
				"retention.ms":           Number(n * source.unit.Milliseconds()),
				"cleanup.policy":         broker["log.cleanup.policy"],
				"message.timestamp.type": broker["log.message.timestamp.type"],
			})
		}
	}
	return nil
}

// brokerSettings returns the settings of some broker, or none if the ACLs keep them from this user.
func (s *Session) brokerSettings(ctx context.Context) (map[string]string, error) {
	brokers, err := s.Kadm.BrokerMetadata(ctx)
	if err != nil || len(brokers.Brokers) == 0 {
		return nil, err
	}
	id := Number(brokers.Controller)
	settings, err := describeConfigs(ctx, s.Client.Broker(int(brokers.Controller)), kmsg.ConfigResourceTypeBroker, false, id)
	return settings[id], err
}

// checkAge refuses a timestamp so old that retention would delete the record at once. If the retention is not known, it
// refuses only what looks like seconds.
func checkAge(retention *config.Topic, at, now time.Time) error {
	switch millis := at.UnixMilli(); {
	case at.IsZero():
	case retention != nil:
		return retention.CheckAge(millis, now)
	case config.LooksLikeSeconds(millis):
		return fmt.Errorf("the timestamp %d is in 1970, so retention may delete the record at once: if it counts seconds, write it in "+
			"milliseconds, as %d; if the topic keeps records so old, allow this user DescribeConfigs on it", millis, millis*1000)
	}
	return nil
}
