package handlers_test

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kserve-broker/kserve/internal/sim"
)

// The differential suite has the answers to single requests. These tests add time, logins and several nodes.

const tokenKey = "delegation.token.secret.key=the-key-of-the-tokens"

type delegationToken = kmsg.CreateDelegationTokenResponse

func newToken(t *testing.T, m *sim.Machine, user string) *delegationToken {
	t.Helper()
	token := askAs(t, m, user, &kmsg.CreateDelegationTokenRequest{Version: 3}).(*delegationToken)
	wantCode(t, "creating a token", token.ErrorCode, nil)
	return token
}

func holderOf(t *testing.T, c *sim.Cluster, token *delegationToken) *kgo.Client {
	auth := scram.Auth{User: token.TokenID, Pass: base64.StdEncoding.EncodeToString(token.HMAC), IsToken: true}
	return sim.NewClient(t, c, kgo.SASL(auth.AsSha256Mechanism()), kgo.RequestRetries(0))
}

func askWith(client *kgo.Client, req kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return client.SeedBrokers()[0].Request(ctx, req)
}

func wantAdmitted(t *testing.T, what string, client *kgo.Client, want bool) {
	t.Helper()
	if _, err := askWith(client, kmsg.NewPtrListGroupsRequest()); (err == nil) != want {
		t.Errorf("%s: the request ended with %v; want it served: %v", what, err, want)
	}
}

func TestATokenHasItsOwnersRightsButCannotManageTokens(t *testing.T) {
	sim.Run(t, guarded(oneBroker, tokenKey), func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		newTopic(t, m, "hers", 1)
		newTopic(t, m, "other", 1)
		allow(t, m, "alice", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "hers")
		token := newToken(t, m, "alice")
		holder := holderOf(t, c, token)
		notAllowed := kerr.DelegationTokenRequestNotAllowed
		for _, tc := range []struct {
			req  kmsg.Request
			want *kerr.Error
		}{
			{&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("hers")}}}, nil},
			{&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("other")}}}, kerr.TopicAuthorizationFailed},
			{&kmsg.CreateDelegationTokenRequest{}, notAllowed},
			{&kmsg.RenewDelegationTokenRequest{HMAC: token.HMAC}, notAllowed},
			{&kmsg.ExpireDelegationTokenRequest{HMAC: token.HMAC}, notAllowed},
			{&kmsg.DescribeDelegationTokenRequest{}, notAllowed},
		} {
			resp, err := askWith(holder, tc.req)
			if err != nil {
				t.Fatal(err)
			}
			equal(t, kmsg.NameForKey(tc.req.Key()), errorsIn(resp), errorList(tc.want))
		}

		forged := *token
		forged.HMAC = newToken(t, m, "bob").HMAC
		wantAdmitted(t, "the HMAC of another token", holderOf(t, c, &forged), false)
		asUser := scram.Auth{User: token.TokenID, Pass: base64.StdEncoding.EncodeToString(token.HMAC)}
		wantAdmitted(t, "without tokenauth", sim.NewClient(t, c, kgo.SASL(asUser.AsSha512Mechanism())), false)
		asUser.IsToken = true
		wantAdmitted(t, "SCRAM-SHA-512", sim.NewClient(t, c, kgo.SASL(asUser.AsSha512Mechanism())), true)
		asToken := scram.Auth{User: "alice", Pass: "pw", IsToken: true}
		wantAdmitted(t, "a password with tokenauth", sim.NewClient(t, c, kgo.SASL(asToken.AsSha512Mechanism())), false)

		group := sim.Ask[*delegationToken](m, &kmsg.CreateDelegationTokenRequest{
			Version: 3, OwnerPrincipalType: new("Group"), OwnerPrincipalName: new(sim.Admin),
		})
		wantCode(t, "a token for a group", group.ErrorCode, nil)
		wantAdmitted(t, "the token of a group that is named like a user", holderOf(t, c, group), false)

		for _, secret := range []string{base64.StdEncoding.EncodeToString(token.HMAC), "the-key-of-the-tokens"} {
			if strings.Contains(c.History.String(), secret) {
				t.Errorf("the log has %s", secret)
			}
		}
	})
}

func TestATokenEndsUnlessItIsRenewed(t *testing.T) {
	settings := []string{tokenKey, "delegation.token.expiry.time.ms=60000", "delegation.token.max.lifetime.ms=100000",
		"delegation.token.expiry.check.interval.ms=120000"}
	sim.Run(t, guarded(oneBroker, settings...), func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		renewed, lapsed, revoked := newToken(t, m, "alice"), newToken(t, m, "alice"), newToken(t, m, "alice")
		renewedHolder, lapsedHolder := holderOf(t, c, renewed), holderOf(t, c, lapsed)
		wantAdmitted(t, "before the revocation", holderOf(t, c, revoked), true)
		askAs(t, m, "alice", &kmsg.ExpireDelegationTokenRequest{Version: 2, HMAC: revoked.HMAC, ExpiryPeriodMillis: -1})
		wantAdmitted(t, "after the revocation", holderOf(t, c, revoked), false)

		time.Sleep(55 * time.Second)
		wantAdmitted(t, "shortly before the expiry", lapsedHolder, true)
		wantAdmitted(t, "before the renewal", renewedHolder, true)
		renewal := askAs(t, m, "alice", &kmsg.RenewDelegationTokenRequest{Version: 2, HMAC: renewed.HMAC})
		equal(t, "the renewed expiry", renewal.(*kmsg.RenewDelegationTokenResponse).ExpiryTimestamp, renewed.IssueTimestamp+100_000)

		time.Sleep(6 * time.Second)
		wantAdmitted(t, "an open connection after the expiry", lapsedHolder, false)
		wantAdmitted(t, "an open connection after the renewal", renewedHolder, true)
		if !strings.Contains(c.History.String(), "the delegation token has expired") {
			t.Error("the log does not say that the token has expired")
		}

		time.Sleep(40 * time.Second)
		wantAdmitted(t, "after the maximum lifetime", renewedHolder, false)
		equal(t, "tokens before the check", c.Metadata().DelegationTokens.Len(), 2)
		time.Sleep(25 * time.Second)
		equal(t, "tokens after the check", c.Metadata().DelegationTokens.Len(), 0)
	})
}

func TestATokenWorksOnEveryBrokerAndOutlastsThem(t *testing.T) {
	layout := guarded(sim.Layout{Brokers: 3}, tokenKey, "metadata.log.max.record.bytes.between.snapshots=1")
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		token := newToken(t, c.Node(2), "alice")
		for _, m := range c.Brokers() {
			listing := askAs(t, m, "alice", &kmsg.DescribeDelegationTokenRequest{Version: 3}).(*kmsg.DescribeDelegationTokenResponse)
			if len(listing.TokenDetails) != 1 || !slices.Equal(listing.TokenDetails[0].HMAC, token.HMAC) {
				t.Errorf("%s lists %+v", m.Addr(), listing)
			}
		}
		restart := func(settings ...string) {
			for _, m := range c.Machines() {
				m.Kill()
			}
			for _, m := range c.Machines() {
				m.Set(settings...)
				m.Start()
			}
			c.AwaitReady()
		}
		restart()
		wantAdmitted(t, "after a restart", holderOf(t, c, token), true)
		restart("delegation.token.secret.key=another-key")
		wantAdmitted(t, "with another key", holderOf(t, c, token), false)
	})
}

func TestTokensNeedAKeyAndAnUpgradedCluster(t *testing.T) {
	old := guarded(oneBroker, tokenKey)
	old.OldRelease = true
	for want, layout := range map[*kerr.Error]sim.Layout{kerr.DelegationTokenAuthDisabled: guarded(oneBroker), kerr.UnsupportedVersion: old} {
		sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
			for _, req := range []kmsg.Request{
				&kmsg.CreateDelegationTokenRequest{Version: 3}, &kmsg.RenewDelegationTokenRequest{Version: 2},
				&kmsg.ExpireDelegationTokenRequest{Version: 2}, &kmsg.DescribeDelegationTokenRequest{Version: 3},
			} {
				equal(t, kmsg.NameForKey(req.Key()), errorsIn(askAs(t, c.Node(1), "alice", req)), errorList(want))
			}
		})
	}
}

func TestATokenHasBoundedPrincipals(t *testing.T) {
	sim.Run(t, guarded(oneBroker, tokenKey), func(t *testing.T, c *sim.Cluster) {
		const room = 2048 - 2*len("User:alice") - len("User:")
		for _, tc := range []struct {
			renewers, nameBytes int
			want                *kerr.Error
		}{{32, 1, nil}, {33, 1, kerr.PolicyViolation}, {1, room, nil}, {1, room + 1, kerr.PolicyViolation}} {
			renewer := []kmsg.CreateDelegationTokenRequestRenewer{{PrincipalType: "User", PrincipalName: strings.Repeat("r", tc.nameBytes)}}
			req := &kmsg.CreateDelegationTokenRequest{Version: 3, Renewers: slices.Repeat(renewer, tc.renewers)}
			wantCode(t, "creating a token", askAs(t, c.Node(1), "alice", req).(*delegationToken).ErrorCode, tc.want)
		}
	})
}
