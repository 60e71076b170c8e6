package inspect

import (
	"cmp"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// DelegationTokenList is a page of the cluster's delegation tokens. Those that expire first come first.
type DelegationTokenList struct {
	Total  int               `json:"total"`
	Tokens []DelegationToken `json:"tokens"`
}

// DelegationToken describes a token. It lacks the HMAC, without which nobody can use the token.
type DelegationToken struct {
	ID        string    `json:"id"`
	Owner     string    `json:"owner"`
	Requester string    `json:"requester"`
	Renewers  []string  `json:"renewers"`
	Issued    time.Time `json:"issued"`
	Expires   time.Time `json:"expires"`
	// RenewableUntil is the end of the token's maximum lifetime.
	RenewableUntil time.Time `json:"renewable_until"`
	Expired        bool      `json:"expired"`
}

// DelegationTokens lists the tokens whose id or one of whose principals holds what is searched for.
func (c *Cluster) DelegationTokens(search string, page Page) DelegationTokenList {
	found := func(text string) bool { return matches(text, search) }
	var tokens []*metadata.DelegationToken
	for t := range c.Metadata().DelegationTokens.All() {
		if found(t.ID) || found(t.Owner) || found(t.Requester) || slices.ContainsFunc(t.Renewers, found) {
			tokens = append(tokens, t)
		}
	}
	slices.SortStableFunc(tokens, func(a, b *metadata.DelegationToken) int { return cmp.Compare(a.ExpiresMs, b.ExpiresMs) })
	list, nowMs := DelegationTokenList{Total: len(tokens), Tokens: []DelegationToken{}}, time.Now().UnixMilli()
	for _, t := range pageOf(tokens, page) {
		list.Tokens = append(list.Tokens, DelegationToken{
			ID: t.ID, Owner: t.Owner, Requester: t.Requester, Renewers: append([]string{}, t.Renewers...),
			Issued: tokenTime(t.IssuedMs), Expires: tokenTime(t.ExpiresMs), RenewableUntil: tokenTime(t.MaxMs), Expired: t.ExpiredAt(nowMs),
		})
	}
	return list
}

// tokenTime stops at the year 9999, which is the last that JSON's times can hold. The settings allow far later ones.
func tokenTime(ms int64) time.Time {
	last := time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)
	return time.UnixMilli(min(ms, last.UnixMilli())).UTC()
}
