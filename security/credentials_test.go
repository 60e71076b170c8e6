package security_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/security/sasl"
)

const (
	plainEntry = "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "
	scramEntry = "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required "
	withSASL   = "listener.security.protocol.map=C:SASL_PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT"
)

func wantLogin(t *testing.T, m *sim.Machine, mechanism, user, password string, want bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	account := must.Value(sasl.NewAccount(sasl.Login{Mechanism: mechanism, User: user, Password: password}, nil, nil))
	conn, client := m.Connect(), must.Value(account.Begin(ctx, ""))
	defer conn.Close()
	must.Value(conn.Do(ctx, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism}))
	token, done, err := client.Step(nil)
	for !done && err == nil {
		answer := must.Value(conn.Do(ctx, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: token})).(*kmsg.SASLAuthenticateResponse)
		err = kerr.ErrorForCode(answer.ErrorCode)
		if err == nil {
			token, done, err = client.Step(answer.SASLAuthBytes)
		}
	}
	if done != want {
		t.Errorf("%s as %s:%s on broker %d: %v, want it to succeed: %v", mechanism, user, password, m.ID, err, want)
	}
}

// setPassword changes a credential through broker 1, or deletes it if the password is empty. It wants the refusal to hold the given text.
func setPassword(t *testing.T, c *sim.Cluster, user, password, refusal string) {
	t.Helper()
	scram, salt, req := metadata.ScramSHA512, []byte("salt"), &kmsg.AlterUserSCRAMCredentialsRequest{}
	if password == "" {
		req.Deletions = []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: user, Mechanism: int8(scram)}}
	} else {
		req.Upsertions = []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			{Name: user, Mechanism: int8(scram), Iterations: 4096, Salt: salt, SaltedPassword: scram.Salt(password, salt, 4096)},
		}
	}
	got := sim.Ask[*kmsg.AlterUserSCRAMCredentialsResponse](c.Node(1), req).Results[0]
	switch {
	case refusal == "" && got.ErrorCode != 0:
		t.Errorf("setting %s:%s: %s", user, password, *got.ErrorMessage)
	case refusal != "" && (got.ErrorCode != kerr.PolicyViolation.Code || !strings.Contains(*got.ErrorMessage, refusal)):
		t.Errorf("setting %s:%s: code %d, want a refusal with %q", user, password, got.ErrorCode, refusal)
	}
}

func TestAJAASLoginLetsNobodyIn(t *testing.T) {
	layout := secured("listener.name.sasl_plaintext.scram-sha-512."+scramEntry+`username="own" password="leaked";`,
		"listener.name.sasl_plaintext.plain."+plainEntry+`username="own" password="leaked" user_listed="pw";`)
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		wantLogin(t, m, config.Plain, "listed", "pw", true)
		wantLogin(t, m, config.Plain, "own", "leaked", false)
		wantLogin(t, m, config.ScramSHA512, "own", "leaked", false)
		setPassword(t, c, "own", "fresh", "")
		wantLogin(t, m, config.ScramSHA512, "own", "fresh", true)
		wantLogin(t, m, config.ScramSHA512, "own", "leaked", false)
		setPassword(t, c, "own", "", "")
		wantLogin(t, m, config.ScramSHA512, "own", "fresh", false)
		wantLogin(t, m, config.ScramSHA512, "own", "leaked", false)
	})
}

func TestAChangeThatAnyNodesSettingsWouldHideIsRefused(t *testing.T) {
	sim.Run(t, sim.Layout{Controllers: 1, Brokers: 1, Secured: true}, func(t *testing.T, c *sim.Cluster) {
		setPassword(t, c, sim.Admin, "fresh", "Node 1 has this user in its settings")
		setPassword(t, c, "carol", "stored", "")

		other := c.AddBroker("sasl.user.carol=static")
		c.AwaitReady()
		wantLogged(t, c, `node 2 ignores the stored credential of the user "carol"`)
		wantLogin(t, other, config.ScramSHA512, "carol", "stored", false)
		setPassword(t, c, "carol", "fresh", "Node 2")
		setPassword(t, c, "carol", "", "Node 2")

		// A node that is down would come back with the old password, and a new controller knows that too.
		other.Kill()
		c.Node(sim.FirstController).Kill()
		c.Node(sim.FirstController).Start()
		c.AwaitReady()
		setPassword(t, c, "carol", "fresh", "Node 2")

		other.Set("sasl.user.carol")
		other.Start()
		c.AwaitReady()
		setPassword(t, c, "carol", "fresh", "")
		wantLogin(t, other, config.ScramSHA512, "carol", "fresh", true)
	})
}

// bitnami has the nodes log in to each other as that image's variables say.
func bitnami(mechanism string) []string {
	return []string{
		"cluster.secret", "controller.listener.names=C", withSASL, authorizer, "super.users=User:admin;User:brokers;User:controller_user",
		"sasl.mechanism.inter.broker.protocol=" + mechanism, "sasl.inter.broker.user=brokers", "sasl.inter.broker.password=first",
		"sasl.mechanism.controller.protocol=" + mechanism, "sasl.controller.password=second",
	}
}

func TestNodesLogInToEachOtherAsOnKafka(t *testing.T) {
	for name, layout := range map[string]sim.Layout{
		"a PLAIN entry that lists its own user": {Settings: []string{
			"cluster.secret", "controller.listener.names=C", withSASL, plainEntry + `username="node" password="pw" user_node="pw";`,
		}},
		"Bitnami's PLAIN":                   {Settings: bitnami(config.Plain)},
		"Bitnami's SCRAM":                   {Settings: bitnami(config.ScramSHA512)},
		"Bitnami's SCRAM, with controllers": {Settings: bitnami(config.ScramSHA256), Controllers: 3},
	} {
		t.Run(name, func(t *testing.T) {
			layout.Brokers, layout.Secured = 3, true
			sim.Run(t, layout, func(_ *testing.T, c *sim.Cluster) {
				c.CreateTopic("t", []int32{1, 2, 3}, "min.insync.replicas=3")
				c.Node(1).Produce("t", -1, "at first")
				for _, m := range c.Machines() {
					m.Kill()
				}
				for _, m := range c.Machines() {
					m.Start()
				}
				c.AwaitReady()
				c.Machines()[1].Wipe()
				c.Machines()[1].Start()
				c.AwaitReady()
				c.CreateTopic("u", []int32{1, 2, 3}, "min.insync.replicas=3")
				c.Node(1).Produce("u", -1, "after a restart, and with a new disk")
			})
		})
	}
}

func TestAFirstCredentialStaysChangedOrDeleted(t *testing.T) {
	settings := slices.Concat(bitnami(config.ScramSHA512), []string{"metadata.log.max.record.bytes.between.snapshots=1"})
	sim.Run(t, sim.Layout{Brokers: 1, Secured: true, Settings: settings}, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		wantLogin(t, m, config.ScramSHA512, "brokers", "first", true)
		setPassword(t, c, "brokers", "changed", "")
		wantLogin(t, m, config.ScramSHA512, "brokers", "first", false)
		setPassword(t, c, "brokers", "", "")
		setPassword(t, c, "controller_user", "", "")
		m.Kill()
		m.Start()
		c.AwaitReady()
		wantLogin(t, m, config.ScramSHA512, "brokers", "first", false)
		late := c.AddBroker()
		time.Sleep(time.Second)
		if late.Ready() == nil {
			t.Error("a broker has joined with a deleted credential")
		}
		wantLogged(t, c, "cannot connect to another node", `needs a stored credential for "controller_user"`)
	})
}
