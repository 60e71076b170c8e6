package fleet

import (
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestARefusalIsWhyANodeIsNotReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, trusted := newSite(t), newIssuer(t)
		start := func(id int, name string) *process {
			return s.start(id, 0, slices.Concat(scatteredQuorum, brokerSettings(id, "SSL", "SSL"), trusted.holder(name, loopback).asNode, []string{
				"ssl.truststore.certificates=" + pemOf("CERTIFICATE", trusted.cert.Raw), "ssl.client.auth=required",
				authorizer, "super.users=User:CN=node",
			})...)
		}
		says := func(p *process, texts ...string) {
			t.Helper()
			p.expect(http.StatusServiceUnavailable, "GET /readyz", p.HTTPToken(), texts...)
		}
		listed, unlisted := start(1, "node"), start(9, "unlisted")
		for range 20 {
			time.Sleep(time.Second)
			says(listed, "this node refuses voter 9", "lacks ClusterAction")
			says(unlisted, "voter 1 refuses this node", "lacks ClusterAction")
		}
		unlisted.machine.check(unlisted.Close())
		time.Sleep(10 * time.Second)
		says(listed, "the metadata quorum has no leader")
	})
}
