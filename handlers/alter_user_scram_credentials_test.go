package handlers_test

import (
	"crypto/pbkdf2"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
)

type (
	scramUpsertion = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	scramDeletion  = kmsg.AlterUserSCRAMCredentialsRequestDeletion
)

// scramPassword sets a user's password, as a client would.
func scramPassword(user, password string, mechanism metadata.Scram, iterations int32) scramUpsertion {
	salt := []byte("some salt")
	salted, err := pbkdf2.Key(mechanism.Hash, password, salt, int(iterations), mechanism.Hash().Size())
	if err != nil {
		panic(err)
	}
	return scramUpsertion{Name: user, Mechanism: int8(mechanism), Iterations: iterations, Salt: salt, SaltedPassword: salted}
}

func alterCredentials(m *sim.Machine, deletions []scramDeletion, upsertions ...scramUpsertion) []kmsg.AlterUserSCRAMCredentialsResponseResult {
	return sim.Ask[*kmsg.AlterUserSCRAMCredentialsResponse](m, &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: deletions, Upsertions: upsertions}).Results
}

// credentialsOf describes users as NAME:MECHANISM/ITERATIONS..., or NAME:ERROR.
func credentialsOf(m *sim.Machine, users ...string) string {
	req := &kmsg.DescribeUserSCRAMCredentialsRequest{}
	for _, user := range users {
		req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: user})
	}
	var described []string
	for _, r := range sim.Ask[*kmsg.DescribeUserSCRAMCredentialsResponse](m, req).Results {
		line := r.User
		for _, info := range r.CredentialInfos {
			line += fmt.Sprintf(":%d/%d", info.Mechanism, info.Iterations)
		}
		if r.ErrorCode != 0 {
			line += ":" + nameOf(kerr.TypedErrorForCode(r.ErrorCode))
		}
		described = append(described, line)
	}
	return strings.Join(described, " ")
}

func TestAlterAndDescribeCredentials(t *testing.T) {
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		equal(t, "at first", credentialsOf(m), "")
		of := func(user string, mechanism int8, iterations int32) scramUpsertion {
			return scramUpsertion{Name: user, Mechanism: mechanism, Iterations: iterations, Salt: []byte("s"), SaltedPassword: []byte("p")}
		}
		salty, blank, long := of("salty", 1, 4096), of("blank", 1, 4096), strings.Repeat("x", 513)
		salty.Salt, blank.SaltedPassword = make([]byte, 257), nil
		want := map[string]*kerr.Error{
			"a": nil, "b": nil, "absent": kerr.ResourceNotFound, "twice": kerr.DuplicateResource, "odd": kerr.UnsupportedSaslMechanism,
			"few": kerr.UnacceptableCredential, "many": kerr.UnacceptableCredential, "": kerr.UnacceptableCredential,
			long: kerr.UnacceptableCredential, "salty": kerr.UnacceptableCredential, "blank": kerr.UnacceptableCredential,
		}
		results := alterCredentials(m, []scramDeletion{{Name: "absent", Mechanism: 1}}, of("b", 2, 16384), of("a", 1, 4096), salty, blank,
			of("twice", 1, 4096), of("twice", 2, 4096), of("odd", 3, 4096), of("few", 1, 4095), of("many", 2, 16385), of("", 1, 4096), of(long, 1, 4096))
		equal(t, "results", len(results), len(want))
		for _, r := range results {
			wantCode(t, "user "+r.User, r.ErrorCode, want[r.User])
		}
		alterCredentials(m, nil, of("b", 1, 5000), of("a", 1, 6000))
		equal(t, "all users", credentialsOf(m), "a:1/6000 b:1/5000:2/16384")
		equal(t, "named users", credentialsOf(m, "b", "x", "a", "b"), "b:DUPLICATE_RESOURCE x:RESOURCE_NOT_FOUND a:1/6000")

		wantCode(t, "deleting and storing", alterCredentials(m, []scramDeletion{{Name: "b", Mechanism: 1}}, of("b", 2, 4096))[0].ErrorCode, kerr.DuplicateResource)
		alterCredentials(m, []scramDeletion{{Name: "a", Mechanism: 1}, {Name: "b", Mechanism: 2}})
		equal(t, "after deletions", credentialsOf(m), "b:1/5000")
	})
}

// scramLogin logs in with SCRAM-SHA-512, on a connection of its own.
func scramLogin(t *testing.T, m *sim.Machine, user, password string) error {
	t.Helper()
	conn := m.Connect()
	if _, err := conn.Do(t.Context(), &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-512"}); err != nil {
		return err
	}
	session, token, err := scram.Auth{User: user, Pass: password}.AsSha512Mechanism().Authenticate(t.Context(), "")
	for done := false; !done && err == nil; {
		var resp kmsg.Response
		resp, err = conn.Do(t.Context(), &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: token})
		if err != nil {
			return err
		}
		answer := resp.(*kmsg.SASLAuthenticateResponse)
		if err = kerr.ErrorForCode(answer.ErrorCode); err == nil {
			done, token, err = session.Challenge(answer.SASLAuthBytes)
		}
	}
	return err
}

func TestCredentialsOutliveControllersAndRestarts(t *testing.T) {
	// Every entry makes a snapshot, so the restart reads the credentials from one.
	layout := sim.Layout{Brokers: 3, Secured: true, Settings: []string{"metadata.log.max.record.bytes.between.snapshots=1"}}
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		alterCredentials(c.Node(1), nil, scramPassword("alice", "old", metadata.ScramSHA512, 4096), scramPassword("bob", "gone", metadata.ScramSHA512, 4096))
		controller := c.Node(ids.Node(quorumOf(c.Node(1), 2).LeaderID))
		controller.Kill()
		for _, r := range alterCredentials(c.AnyBroker(), []scramDeletion{{Name: "bob", Mechanism: 2}}, scramPassword("alice", "new", metadata.ScramSHA512, 4097)) {
			wantCode(t, "under the next controller, "+r.User, r.ErrorCode, nil)
		}
		for _, m := range c.Machines() {
			if m != controller {
				m.Kill()
			}
		}
		for _, m := range c.Machines() {
			m.Start()
		}
		c.AwaitReady()
		for _, m := range c.Machines() {
			equal(t, "stored", credentialsOf(m), "alice:2/4097")
			equal(t, "the new password", scramLogin(t, m, "alice", "new"), nil)
		}
		equal[error](t, "the old password", scramLogin(t, controller, "alice", "old"), kerr.SaslAuthenticationFailed)
		equal[error](t, "a deleted user", scramLogin(t, controller, "bob", "gone"), kerr.SaslAuthenticationFailed)
	})
}
