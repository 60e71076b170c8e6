package handlers

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// maxIDPattern bounds the work of matching a pattern against every transactional id.
const maxIDPattern = 4096

// listTransactions serves ListTransactions 0-2, with the ids that this broker coordinates.
//
//	1: only those whose last transaction began more than a given time ago
//	2: only those that a regular expression matches in full
func (b *Broker) listTransactions(ctx context.Context, c *protocol.Call, req *kmsg.ListTransactionsRequest) protocol.Reply {
	c.Release()
	pattern, ok := idPattern(req.TransactionalIDPattern)
	if !ok {
		return protocol.Reply{Body: &kmsg.ListTransactionsResponse{ErrorCode: kerr.InvalidRegularExpression.Code}}
	}
	resp, states := new(kmsg.ListTransactionsResponse), map[kmsg.TransactionState]bool{}
	producers := slices.Sorted(slices.Values(req.ProducerIDFilters))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(req.StateFilters))) {
		if state, err := kmsg.ParseTransactionState(name); err == nil && state.String() == name {
			states[state] = true
		} else {
			resp.UnknownStateFilters = append(resp.UnknownStateFilters, name)
		}
	}
	now := time.Now().UnixMilli()
	found, err := b.Txns.List(ctx, func(st txn.Status) bool {
		_, named := slices.BinarySearch(producers, st.ID)
		return (named || len(producers) == 0) && (states[st.State] || len(req.StateFilters) == 0) &&
			(req.DurationFilterMillis < 0 || now-st.Started > req.DurationFilterMillis)
	})
	resp.ErrorCode = errcode.Of(err)
	rights := b.rightsOf(c)
	for _, id := range slices.Sorted(maps.Keys(found)) {
		if !rights.Sees(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTransactionalId, id) {
			continue
		}
		if pattern == nil || slices.Equal(pattern.FindStringIndex(id), []int{0, len(id)}) {
			resp.TransactionStates = append(resp.TransactionStates, kmsg.ListTransactionsResponseTransactionState{
				TransactionalID: id, ProducerID: found[id].ID, TransactionState: found[id].State.String(),
			})
		}
	}
	return protocol.Reply{Body: resp}
}

// idPattern compiles a filter to find the longest match. It is nil if there is no filter.
func idPattern(source *string) (_ *regexp.Regexp, ok bool) {
	if source == nil || *source == "" {
		return nil, true
	}
	if len(*source) > maxIDPattern {
		return nil, false
	}
	pattern, err := regexp.Compile(*source)
	if err != nil {
		return nil, false
	}
	pattern.Longest()
	return pattern, true
}
