//go:build ecosystem

package browser_test

import "testing"

func TestOverviewFollowsABrokerDownAndUp(t *testing.T) {
	inEachLayout(t, []string{"--topic=orders:3:3"}, func(t *testing.T, c console) {
		p := c.open(t, "#/")
		p.See("The cluster is healthy", "3 of 3")
		c.fault(t, "kill", 2)
		p.See("2 of 3")
		c.heal(t)
		c.restart(t, 3)
		p.See("The cluster is healthy", "3 of 3")
	})
}
