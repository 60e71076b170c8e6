package handlers_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestListTransactionsAtEveryVersion(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		newTopic(t, m, "t", 1)
		idle, old, young := newTxnClient(c, newerFlow, "idle"), newTxnClient(c, newerFlow, "old"), newTxnClient(c, newerFlow, "young")
		old.write("a", "t")
		time.Sleep(time.Second)
		young.write("b", "t")

		type filter = kmsg.ListTransactionsRequest
		all, matching := "idle old young", func(pattern string) filter { return filter{DurationFilterMillis: -1, TransactionalIDPattern: &pattern} }
		eachVersion(m, kmsg.ListTransactions, func(v int16) {
			for name, tc := range map[string]struct {
				req  filter
				want string
			}{
				"no filter":             {matching(""), all},
				"a state":               {filter{DurationFilterMillis: -1, StateFilters: []string{"Ongoing", "Dead"}}, "old young"},
				"only an unknown state": {filter{DurationFilterMillis: -1, StateFilters: []string{"ongoing"}}, "?ongoing"},
				"producer ids":          {filter{DurationFilterMillis: -1, ProducerIDFilters: []int64{young.id, 999, idle.id}}, "idle young"},
				"a state and an id":     {filter{DurationFilterMillis: -1, StateFilters: []string{"Empty"}, ProducerIDFilters: []int64{old.id}}, ""},
				"a shorter duration":    {filter{DurationFilterMillis: 999}, since(v, 1, "idle old", all)},
				"the very duration":     {filter{DurationFilterMillis: 1000}, since(v, 1, "idle", all)},
				"a pattern":             {matching("o|old|.*g"), since(v, 2, "old young", all)},
				"a part of an id":       {matching("l"), since(v, 2, "", all)},
				"a broken pattern":      {matching("("), since(v, 2, "INVALID_REGULAR_EXPRESSION", all)},
				"too long a pattern":    {matching(strings.Repeat("a", 4097)), since(v, 2, "INVALID_REGULAR_EXPRESSION", all)},
			} {
				tc.req.Version = v
				resp := sim.Ask[*kmsg.ListTransactionsResponse](m, &tc.req)
				var got []string
				if err := kerr.TypedErrorForCode(resp.ErrorCode); err != nil {
					got = append(got, err.Message)
				}
				for _, state := range resp.UnknownStateFilters {
					got = append(got, "?"+state)
				}
				for _, found := range resp.TransactionStates {
					got = append(got, found.TransactionalID)
					described := describeTxns(m, found.TransactionalID)[0]
					equal(t, at(v, name), found, kmsg.ListTransactionsResponseTransactionState{
						TransactionalID: found.TransactionalID, ProducerID: described.ProducerID, TransactionState: described.State,
					})
				}
				equal(t, at(v, name), strings.Join(got, " "), tc.want)
			}
		})
	})
}
