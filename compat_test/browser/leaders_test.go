//go:build ecosystem

package browser_test

import "testing"

func TestOverviewDoesNotCallMissingLeadersPreferred(t *testing.T) {
	c := startConsole(t, "--topic=orders:3:1")
	p := c.open(t, "#/")
	p.See("The cluster is healthy", "Every leader is the preferred one")
	c.fault(t, "kill", 3)
	p.SeeIn(".card-head", "Brokers", "1 partition without a leader")
	p.Gone("Every leader is the preferred one")
}
