package handlers_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

type (
	quotaOp    = kmsg.AlterClientQuotasRequestEntryOp
	quotaEntry = kmsg.AlterClientQuotasRequestEntry
)

func writeRate(rate float64) quotaOp { return quotaOp{Key: "producer_byte_rate", Value: rate} }
func readRate(rate float64) quotaOp  { return quotaOp{Key: "consumer_byte_rate", Value: rate} }
func lifted(op quotaOp) quotaOp      { return quotaOp{Key: op.Key, Remove: true} }

// quotaFor takes an entity such as "user=alice client-id", where a bare type is its default.
func quotaFor(entity string, ops ...quotaOp) quotaEntry {
	entry := quotaEntry{Ops: ops}
	for part := range strings.FieldsSeq(entity) {
		kind, name, named := strings.Cut(part, "=")
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: kind, Name: &name})
		if !named {
			entry.Entity[len(entry.Entity)-1].Name = nil
		}
	}
	return entry
}

func alterQuotas(m *sim.Machine, entries ...quotaEntry) []kmsg.AlterClientQuotasResponseEntry {
	return sim.Ask[*kmsg.AlterClientQuotasResponse](m, &kmsg.AlterClientQuotasRequest{Version: 1, Entries: entries}).Entries
}

func setQuota(t *testing.T, m *sim.Machine, entity string, ops ...quotaOp) {
	t.Helper()
	wantCode(t, "altering the quotas of "+entity, alterQuotas(m, quotaFor(entity, ops...))[0].ErrorCode, nil)
}

// quotasIn lists entities as quotaFor takes them, with their values.
func quotasIn(resp *kmsg.DescribeClientQuotasResponse) (lines []string) {
	for _, e := range resp.Entries {
		var words []string
		for _, part := range e.Entity {
			words = append(words, part.Type)
			if part.Name != nil {
				words[len(words)-1] += "=" + *part.Name
			}
		}
		for _, v := range e.Values {
			words = append(words, fmt.Sprint(v.Key, ":", v.Value))
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

func allQuotas(m *sim.Machine) []string {
	return quotasIn(sim.Ask[*kmsg.DescribeClientQuotasResponse](m, &kmsg.DescribeClientQuotasRequest{Version: 1}))
}

func TestAlterClientQuotasAtEveryVersion(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		eachVersion(m, kmsg.AlterClientQuotas, func(v int16) {
			req := &kmsg.AlterClientQuotasRequest{Version: v, ValidateOnly: true, Entries: []quotaEntry{
				quotaFor("client-id user=u", writeRate(5), quotaOp{Key: "request_percentage", Value: 0.5}), quotaFor("user=bad", writeRate(0)),
			}}
			for _, want := range [][]string{nil, {"user=u client-id producer_byte_rate:5 request_percentage:0.5"}} {
				got := sim.Ask[*kmsg.AlterClientQuotasResponse](m, req).Entries
				equal(t, at(v, "the answer"), got[0], kmsg.AlterClientQuotasResponseEntry{
					Entity: []kmsg.AlterClientQuotasResponseEntryEntity{{Type: "client-id"}, {Type: "user", Name: new("u")}},
				})
				wantCode(t, at(v, "its neighbour"), got[1].ErrorCode, kerr.InvalidRequest)
				equal(t, at(v, "stored"), allQuotas(m), want)
				req.ValidateOnly = false
			}
			setQuota(t, m, "user=u client-id", lifted(writeRate(0)), quotaOp{Key: "unknown", Remove: true})
			equal(t, at(v, "after removing one"), allQuotas(m), []string{"user=u client-id request_percentage:0.5"})
			setQuota(t, m, "user=u client-id", quotaOp{Key: "request_percentage", Remove: true})
		})
	})
}

func TestAlterClientQuotasRefusals(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m, good := c.Node(1), writeRate(5)
		for name, entries := range map[string][]quotaEntry{
			"no entity":         {quotaFor("", good)},
			"an unknown type":   {quotaFor("group=g", good)},
			"an empty name":     {quotaFor("user=", good)},
			"a long name":       {quotaFor("user="+strings.Repeat("u", 1025), good)},
			"ip with user":      {quotaFor("ip user", good)},
			"a host name":       {quotaFor("ip=host.example", quotaOp{Key: "connection_creation_rate", Value: 1})},
			"bytes for an ip":   {quotaFor("ip", good)},
			"an ip's key":       {quotaFor("user", quotaOp{Key: "connection_creation_rate", Value: 1})},
			"too large an int":  {quotaFor("ip", quotaOp{Key: "connection_creation_rate", Value: 3e9})},
			"an unknown key":    {quotaFor("user", good, quotaOp{Key: "x", Value: 1})},
			"a repeated key":    {quotaFor("user", good, good)},
			"a repeated entity": {quotaFor("user client-id", good), quotaFor("client-id user", good)},
			"a fraction":        {quotaFor("user", good, readRate(1.5))},
			"too large a long":  {quotaFor("user", readRate(1e19))},
			"negative":          {quotaFor("user", readRate(-1))},
			"not a number":      {quotaFor("user", readRate(math.NaN()))},
			"infinite":          {quotaFor("user", quotaOp{Key: "request_percentage", Value: math.Inf(1)})},
		} {
			got := alterQuotas(m, entries...)
			equal(t, name+": answers", len(got), 1)
			wantCode(t, name, got[0].ErrorCode, kerr.InvalidRequest)
		}
		equal(t, "stored", allQuotas(m), nil)

		var many []quotaEntry
		for i := range 10_001 {
			many = append(many, quotaFor("user="+strconv.Itoa(i), good))
		}
		got := alterQuotas(m, many...)
		wantCode(t, "the last that fits", got[9_999].ErrorCode, nil)
		wantCode(t, "one more", got[10_000].ErrorCode, kerr.PolicyViolation)
		setQuota(t, m, "user=0", readRate(1))
	})
}

func TestQuotasOutliveControllersAndRestarts(t *testing.T) {
	for name, settings := range map[string][]string{"log": nil, "snapshot": {"metadata.log.max.record.bytes.between.snapshots=1"}} {
		sim.Run(t, sim.Layout{Brokers: 3, Settings: settings}, func(t *testing.T, c *sim.Cluster) {
			var want []string
			for _, m := range c.Brokers() { // one of them is the controller
				m.Kill()
				entity := fmt.Sprint("user=", m.ID)
				c.Eventually(func() error {
					return kerr.ErrorForCode(alterQuotas(c.AnyBroker(), quotaFor(entity, writeRate(5)))[0].ErrorCode)
				})
				want = append(want, entity+" producer_byte_rate:5")
				m.Start()
				c.AwaitReady()
			}
			for _, m := range c.Brokers() {
				m.Kill()
			}
			for _, m := range c.Brokers() {
				m.Start()
			}
			c.AwaitReady()
			for _, m := range c.Brokers() {
				equal(t, "from the "+name, allQuotas(m), want)
			}
		})
	}
}
