//go:build ecosystem

package browser_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

type timelineEvent struct {
	Time, Until time.Time
	Kind, Text  string
}

func (c console) timeline(t *testing.T, topic string) (events []timelineEvent, incomplete bool) {
	t.Helper()
	var list struct {
		Incomplete bool
		Events     []timelineEvent
	}
	must.NoError(t, json.Unmarshal([]byte(c.call(t, http.MethodGet, "/events?limit=1000&topic="+topic, "")), &list))
	return list.Events, list.Incomplete
}

var uncleanSeries = regexp.MustCompile(`(?m)^kserve_unclean_leader_elections_total\S* (\S+)$`)

// uncleanElections waits for the process to serve that counter, and returns its values.
func (c console) uncleanElections(t *testing.T) (values []string) {
	t.Helper()
	must.NoError(t, rig.Await(rig.Context(t), func() error {
		for _, series := range uncleanSeries.FindAllStringSubmatch(c.request(t, http.MethodGet, "/metrics", ""), -1) {
			values = append(values, series[1])
		}
		if len(values) == 0 {
			return errors.New("the scrape has no counter of unclean elections")
		}
		return nil
	}))
	return values
}

func TestTimelineSaysBackOnlineAfterAllBrokersWereKilled(t *testing.T) {
	inEachLayout(t, []string{"--topic=orders:3:3", "--topic=wide:20:3"}, func(t *testing.T, c console) {
		p := c.open(t, "#/timeline")
		c.allowNodeDown(p)
		p.See("is the controller")
		for broker := 1; broker <= 3; broker++ {
			c.fault(t, "kill", broker)
		}
		c.heal(t)
		p.SeeIn("tr", "orders-0: back online", "recovery")
		p.SeeIn("tr", "wide: ", "came back online")
		p.Shot("timeline-recovery")

		for broker := 1; broker <= 3; broker++ {
			events, _ := c.of(broker).timeline(t, "")
			for _, e := range events {
				if strings.Contains(e.Text, "unclean") {
					t.Errorf("the timeline of broker %d has %q", broker, e.Text)
				}
			}
			for _, value := range c.of(broker).uncleanElections(t) {
				if value != "0" {
					t.Errorf("the process of broker %d counts %s unclean elections", broker, value)
				}
			}
		}
	})
}

func TestTimelineMarksTheGapWhileItsOwnBrokerIsAway(t *testing.T) {
	for fault, cause := range map[string]string{"kill": "while its node was down", "pause": "while it had no contact with a controller"} {
		t.Run(fault, func(t *testing.T) {
			c := startProcesses(t, "--topic=orders:3:3", "broker.session.timeout.ms=3000", "broker.heartbeat.interval.ms=500")
			other := c.of(2).open(t, "#/timeline?topic=orders")
			p := c.open(t, "#/timeline?topic=orders")
			c.allowNodeDown(p)
			c.fault(t, fault, 1)
			p.SeeIn("tr", "gap", "This process sees nothing", "ongoing")
			other.See("took over as the leader from broker 1")

			healed := time.Now()
			c.heal(t)
			p.SeeIn("tr", "gap", cause)
			p.See("took over as the leader from broker 1")
			p.Shot("timeline-gap-" + fault)

			events, incomplete := c.timeline(t, "orders")
			if !incomplete {
				t.Error("the list passes for complete")
			}
			missed := false
			for _, e := range events {
				missed = missed || strings.Contains(e.Text, "from broker 1") && e.Time.Before(healed)
			}
			if !missed {
				t.Errorf("no election is dated before the return at %v: %v", healed, events)
			}
		})
	}
}
