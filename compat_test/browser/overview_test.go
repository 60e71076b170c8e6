//go:build ecosystem

package browser_test

import (
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
)

func TestOverviewShowsFaultsAndASilentBroker(t *testing.T) {
	inEachLayout(t, []string{"--topic=orders:3:3"}, func(t *testing.T, c console) {
		p := c.open(t, "#/")
		p.See("The cluster is healthy", "3 of 3", "Topics 1")
		c.fault(t, "fill-disk", 2)
		p.See("The disk of node 2 is full", "Faults in force", "Node 2 has a full disk.")
		p.SeeIn("#health", "1 fault")
		c.heal(t)
		c.fault(t, "kill", 3)
		p.See("2 of 3", "The traffic of broker 3 is not known")
		p.SeeIn(".chart", "Records in –")
		p.Shot("overview-silent")
		c.restart(t, 3)
		p.See("The cluster is healthy", "3 of 3")
	})
}

func TestEveryPageSaysThatItsOwnNodeIsDown(t *testing.T) {
	for name, start := range map[string]func(*testing.T) console{
		"with a token":    func(t *testing.T) console { return startProcesses(t) },
		"without a token": func(t *testing.T) console { return startLayout(t, kserve.Combined, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t)
			p := c.open(t, "#/")
			c.allowNodeDown(p)
			p.Allow("status of 401")
			p.See("The cluster is healthy")
			c.fault(t, "kill", 1)
			p.SeeIn("#outage", "This node is down and cannot see the others")
			p.Gone("The cluster is healthy")
			p.Click("Groups")
			p.SeeIn("#page", "Groups", "This node is down and cannot see the others")
			p.Gone("No groups yet")
			p.Shot("node-down")
			p.Click("Heal this node")
			p.SeeIn("#health", "Healthy")
		})
	}
}
