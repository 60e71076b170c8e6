package controller

import (
	"errors"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

func newTokenWorld(t *testing.T) *world {
	w := newWorld(t)
	w.emit(&metadata.FormatSet{Format: metadata.Format2})
	w.now = time.UnixMilli(1000)
	return w
}

func (w *world) createToken(id, owner string) error {
	_, err := (&TokenCreation{Token: metadata.DelegationToken{ID: id, Owner: owner}}).decide(w.decision)
	return err
}

func TestTheNumberOfTokensIsBounded(t *testing.T) {
	for name, tc := range map[string]struct {
		limit int
		owner func(i int) string
	}{
		"for one owner":   {MaxDelegationTokensPerOwner, func(int) string { return "User:a" }},
		"for the cluster": {MaxDelegationTokens, strconv.Itoa},
	} {
		w := newTokenWorld(t)
		for i := range tc.limit - 1 {
			w.emit(&metadata.DelegationToken{ID: strconv.Itoa(i), Owner: tc.owner(i), ExpiresMs: 2000})
		}
		if err := w.createToken("last", "User:a"); err != nil {
			t.Errorf("%s: the last token: %v", name, err)
		}
		w.now = time.UnixMilli(2000)
		if err := w.createToken("one more", "User:a"); !errors.Is(err, kerr.PolicyViolation) {
			t.Errorf("%s: one token too many: %v", name, err)
		}
		w.now = time.UnixMilli(2001)
		if err := w.createToken("one more", "User:a"); err != nil || w.DelegationTokens.Len() != 2 {
			t.Errorf("%s: once the others have expired: %v, with %d tokens", name, err, w.DelegationTokens.Len())
		}
	}
}

func TestARetriedCreationChangesNothing(t *testing.T) {
	w := newTokenWorld(t)
	first := w.createToken("id", "User:a")
	w.now = time.UnixMilli(5000)
	retry := w.createToken("id", "User:a")
	if token := w.DelegationTokens.Get("id"); first != nil || retry != nil || token.IssuedMs != 1000 {
		t.Errorf("the attempts gave %v and %v, and left %+v", first, retry, token)
	}
}

func TestTheLongestLifetimeDoesNotOverflow(t *testing.T) {
	w := newTokenWorld(t)
	w.cfg.Security.DelegationTokens.MaxLifetimeMs, w.cfg.Security.DelegationTokens.RenewalMs = math.MaxInt64, math.MaxInt64
	err := w.createToken("id", "User:a")
	if token := w.DelegationTokens.Get("id"); err != nil || token.ExpiresMs != math.MaxInt64 {
		t.Errorf("created %+v: %v", token, err)
	}
}
