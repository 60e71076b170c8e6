//go:build ecosystem

package browser_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestDelegationTokensAreListed(t *testing.T) {
	cluster := must.Value(kserve.Prepare(kserve.Options{Brokers: 1, Settings: []string{"sasl.user.alice=pw", "delegation.token.secret.key=k"}}))
	addrs, n := must.Value(cluster.ReservePorts(2)), cluster.Node(1)
	c := console{Cluster: cluster, URL: "http://" + addrs[0], Token: "open-sesame-0123456789"}
	n.Command = append(n.Command, "--http", addrs[0], "--http-token", c.Token, "--listen", "PLAINTEXT://"+n.Addrs[0]+",SASL_PLAINTEXT://"+addrs[1])
	cluster.StartFor(t)
	p := c.open(t, "#/tokens")
	p.See("No delegation tokens")

	alice := must.Value(kadm.NewOptClient(kgo.SeedBrokers(addrs[1]), kgo.SASL(plain.Auth{User: "alice", Pass: "pw"}.AsMechanism())))
	defer alice.Close()
	token, err := alice.CreateDelegationToken(rig.Context(t), kadm.CreateDelegationToken{
		Owner: &kadm.Principal{Type: "User", Name: "<b>job</b>"}, Renewers: []kadm.Principal{{Type: "User", Name: "alice"}},
	})
	must.NoError(t, err)
	p.SeeIn("tr", token.TokenID, "User:<b>job</b>", "requested by User:alice")
	p.Shot("tokens")
	must.Value(alice.ExpireDelegationToken(rig.Context(t), token.HMAC, 0))
	p.SeeIn("tr", token.TokenID, "expired")
	p.Go("#/tokens?search=bob")
	p.See("No token matches")
}
