package inspect_test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestDelegationTokensAreShownWithoutSecretsUntilAReset(t *testing.T) {
	layout := sim.ServerLayout{Brokers: 1, HTTPToken: "open-sesame-0123456789", Settings: []string{
		"sasl.user.alice=pw", "delegation.token.secret.key=k", "delegation.token.max.lifetime.ms=9223372036854775807",
	}}
	sim.RunServer(t, layout, func(t *testing.T, s *sim.Server) {
		alice := kadm.NewClient(sim.NewClient(t, s, kgo.SASL(plain.Auth{User: "alice", Pass: "pw"}.AsMechanism())))
		lasting := must.Value(alice.CreateDelegationToken(t.Context(), kadm.CreateDelegationToken{
			Renewers: []kadm.Principal{{Type: "User", Name: "bob"}},
		}))
		brief := must.Value(alice.CreateDelegationToken(t.Context(), kadm.CreateDelegationToken{MaxLifetime: time.Second}))
		time.Sleep(2 * time.Second)

		got := sim.Get[inspect.DelegationTokenList](s.API, "delegation-tokens").Tokens
		if len(got) != 2 || got[0].ID != brief.TokenID || !got[0].Expired ||
			got[1].Expired || got[1].Owner != "User:alice" || !got[1].Expires.Equal(lasting.ExpiryTimestamp) {
			t.Errorf("the tokens are %+v", got)
		}
		s.Want("GET delegation-tokens?search=BOB", http.StatusOK, `"total":1`)
		if _, body := s.Send("GET delegation-tokens"); strings.Contains(string(body), base64.StdEncoding.EncodeToString(lasting.HMAC)[:8]) {
			t.Errorf("the HMAC is shown: %s", body)
		}

		s.Want("POST reset", http.StatusNoContent, "")
		s.Want("GET delegation-tokens", http.StatusOK, `"total":0`)
	})
}
