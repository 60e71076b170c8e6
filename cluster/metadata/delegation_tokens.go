package metadata

import (
	"cmp"
	"iter"
	"slices"

	"github.com/benbjohnson/immutable"

	"github.com/kserve-broker/kserve/base/wire"
)

// DelegationToken lets its holder log in as its owner for a limited time (KIP-48). It holds nothing secret: brokers
// derive the token's HMAC from its id. Principals are written as TYPE:NAME, and times in Unix milliseconds.
type DelegationToken struct {
	ID    string
	Owner string
	// Requester created the token. It differs from Owner if one user has created a token for another (KIP-373).
	Requester string
	// Renewers may renew and expire the token, as the owner may.
	Renewers []string
	IssuedMs int64
	// ExpiresMs is the last moment at which the token is valid. A renewal moves it, but never past MaxMs.
	ExpiresMs, MaxMs int64
}

// ExpiredAt reports whether the token is no longer valid at a time.
func (t *DelegationToken) ExpiredAt(nowMs int64) bool { return t.ExpiresMs < nowMs }

// RenewableBy reports whether a principal may renew and expire the token.
func (t *DelegationToken) RenewableBy(principal string) bool {
	return principal == t.Owner || slices.Contains(t.Renewers, principal)
}

// Involves reports whether a principal is the token's owner, its requester or one of its renewers.
func (t *DelegationToken) Involves(principal string) bool {
	return principal == t.Requester || t.RenewableBy(principal)
}

func (*DelegationToken) kind() kind { return kindDelegationToken }

// Fields implements [wire.Struct].
func (t *DelegationToken) Fields(c *wire.Codec) {
	c.String(&t.ID)
	c.String(&t.Owner)
	c.String(&t.Requester)
	wire.List(c, &t.Renewers, (*wire.Codec).String)
	wire.Int(c, &t.IssuedMs)
	wire.Int(c, &t.ExpiresMs)
	wire.Int(c, &t.MaxMs)
}

// apply notes no change: a login reads the tokens when it needs them.
func (t *DelegationToken) apply(d *Draft) error {
	d.DelegationTokens.byID = setOrDeleteSorted(d.DelegationTokens.byID, tokenOrder{}, t.ID, t, true)
	return nil
}

// DelegationTokenRemoved deletes a token.
type DelegationTokenRemoved struct {
	ID string
}

func (*DelegationTokenRemoved) kind() kind { return kindDelegationTokenRemoved }

// Fields implements [wire.Struct].
func (r *DelegationTokenRemoved) Fields(c *wire.Codec) { c.String(&r.ID) }

func (r *DelegationTokenRemoved) apply(d *Draft) error {
	d.DelegationTokens.byID = setOrDeleteSorted(d.DelegationTokens.byID, tokenOrder{}, r.ID, nil, false)
	return nil
}

type tokenOrder struct{}

func (tokenOrder) Compare(a, b string) int { return cmp.Compare(a, b) }

// DelegationTokens is an immutable set of tokens. It includes expired ones until the controller deletes them.
type DelegationTokens struct {
	byID *immutable.SortedMap[string, *DelegationToken] // nil if empty
}

// Len returns the number of tokens.
func (s DelegationTokens) Len() int {
	if s.byID == nil {
		return 0
	}
	return s.byID.Len()
}

// Get returns a token, or nil.
func (s DelegationTokens) Get(id string) *DelegationToken {
	if s.byID == nil {
		return nil
	}
	t, _ := s.byID.Get(id)
	return t
}

// All yields the tokens in the order of their ids.
func (s DelegationTokens) All() iter.Seq[*DelegationToken] {
	return func(yield func(*DelegationToken) bool) {
		yieldSorted(s.byID, func(_ string, t *DelegationToken) bool { return yield(t) })
	}
}

func (s DelegationTokens) records() (records []Record) {
	for t := range s.All() {
		records = append(records, t)
	}
	return records
}
