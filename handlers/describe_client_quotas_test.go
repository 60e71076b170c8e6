package handlers_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestDescribeClientQuotasAtEveryVersion(t *testing.T) {
	type filter = []kmsg.DescribeClientQuotasRequestComponent
	match := func(kind string, how kmsg.QuotasMatchType, name *string) kmsg.DescribeClientQuotasRequestComponent {
		return kmsg.DescribeClientQuotasRequestComponent{EntityType: kind, MatchType: how, Match: name}
	}
	const exact, byDefault, whichever = kmsg.QuotasMatchTypeExact, kmsg.QuotasMatchTypeDefault, kmsg.QuotasMatchTypeAny
	u := match("user", exact, new("u"))
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		for _, entity := range []string{"client-id=c", "user", "user=u", "user=u client-id"} {
			setQuota(t, m, entity, writeRate(1))
		}
		setQuota(t, m, "ip=127.0.0.9", quotaOp{Key: "connection_creation_rate", Value: 2})
		eachVersion(m, kmsg.DescribeClientQuotas, func(v int16) {
			for name, tc := range map[string]struct {
				filter filter
				strict bool
				want   string
				err    *kerr.Error
			}{
				"all":                  {want: "client-id=c, user, user=u, user=u client-id, ip=127.0.0.9 connection_creation_rate:2"},
				"strictly nothing":     {strict: true},
				"a user":               {filter: filter{u}, want: "user=u, user=u client-id"},
				"strictly a user":      {filter: filter{u}, strict: true, want: "user=u"},
				"the default":          {filter: filter{match("user", byDefault, nil)}, want: "user"},
				"the empty name":       {filter: filter{match("user", exact, new(""))}},
				"any client id":        {filter: filter{match("client-id", whichever, nil)}, want: "client-id=c, user=u client-id"},
				"both":                 {filter: filter{match("client-id", whichever, nil), u}, strict: true, want: "user=u client-id"},
				"an unknown type":      {filter: filter{match("group", whichever, nil)}, err: kerr.UnsupportedVersion},
				"an empty type":        {filter: filter{match("", whichever, nil)}, err: kerr.InvalidRequest},
				"a type twice":         {filter: filter{u, u}, err: kerr.InvalidRequest},
				"exactly null":         {filter: filter{match("user", exact, nil)}, err: kerr.InvalidRequest},
				"a default with name":  {filter: filter{match("user", byDefault, new("u"))}, err: kerr.InvalidRequest},
				"an unknown match":     {filter: filter{match("user", 3, nil)}, err: kerr.InvalidRequest},
				"an address with user": {filter: filter{u, match("ip", whichever, nil)}, err: kerr.InvalidRequest},
			} {
				resp := sim.Ask[*kmsg.DescribeClientQuotasResponse](m, &kmsg.DescribeClientQuotasRequest{Version: v, Components: tc.filter, Strict: tc.strict})
				wantCode(t, at(v, name), resp.ErrorCode, tc.err)
				equal(t, at(v, name), strings.ReplaceAll(strings.Join(quotasIn(resp), ", "), " producer_byte_rate:1", ""), tc.want)
				equal(t, at(v, name+": null"), resp.Entries == nil, tc.err != nil)
			}
		})
	})
}
