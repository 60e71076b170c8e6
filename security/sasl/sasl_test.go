package sasl

import (
	"context"
	"crypto/pbkdf2"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"

	franz "github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

type tcp struct{}

func (tcp) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

func newServer(t *testing.T, cfg Settings, stored metadata.Credentials) *Server {
	t.Helper()
	s, err := NewServer(Options{
		Config: cfg, Credentials: func() metadata.Credentials { return stored }, Dialer: tcp{}, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func salted(t *testing.T, s metadata.Scram, password string, salt []byte, iterations int) []byte {
	t.Helper()
	key, err := pbkdf2.Key(s.Hash, password, salt, iterations, s.Hash().Size())
	if err != nil {
		t.Fatal(err)
	}
	return key
}

// passwordServer has static users, and credentials for SCRAM-SHA-256 that are stored.
func passwordServer(t *testing.T) *Server {
	t.Helper()
	d := metadata.Empty().Edit()
	for _, user := range []string{"stored", "alice"} {
		credential := metadata.ScramSHA256.Credential(salted(t, metadata.ScramSHA256, "kept", []byte("salt"), 5000), []byte("salt"), 5000)
		if err := d.Apply(&metadata.CredentialSet{ID: metadata.CredentialID{User: user, Mechanism: metadata.ScramSHA256}, Credential: credential}); err != nil {
			t.Fatal(err)
		}
	}
	users := config.Users{"alice": {"secret", "second"}, "a,b=2C": {"secret"}, "zoë": {"x\u00a0y"}}
	return newServer(t, Settings{
		Mechanisms: []string{config.Plain, config.ScramSHA256, config.ScramSHA512},
		Users:      map[string]config.Users{config.Plain: users, config.ScramSHA256: users, config.ScramSHA512: users},
	}, d.Credentials)
}

// logIn runs one of franz-go's mechanisms, which must itself be content if the server is.
func logIn(t *testing.T, s *Server, m franz.Mechanism) (*Session, error) {
	t.Helper()
	client, token, err := m.Authenticate(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	for e := s.Begin(m.Name()); ; {
		answer, session, err := e.Step(t.Context(), token)
		if err != nil {
			return nil, err
		}
		var done bool
		done, token, err = client.Challenge(answer)
		switch {
		case err != nil && e.Abandoned() != nil:
			return nil, e.Abandoned()
		case err != nil || done != (session != nil):
			t.Fatalf("the client is done: %v, with %v, and the server has the session %v", done, err, session)
		case done:
			return session, nil
		}
	}
}

// expect checks for a session of the user or, given a part of its cause, for a refusal.
func expect(t *testing.T, what string, session *Session, err error, user, cause string) {
	t.Helper()
	refusal, refused := errors.AsType[*LoginFailure](err)
	if cause == "" && (err != nil || session == nil || session.User != user) ||
		cause != "" && (!refused || session != nil || !strings.Contains(refusal.Cause, cause) || refusal.User != user) {
		t.Errorf("%s: got %+v and %#v, want the user %q and the cause %q", what, session, err, user, cause)
	}
}

func TestPasswords(t *testing.T) {
	s := passwordServer(t)
	const wrong, unknown, another = "wrong password", "unknown user", "authorization id"
	for name, tc := range map[string]struct {
		zid, user, password string
		causes              [3]string // for PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512
	}{
		"right":                    {"", "alice", "secret", [3]string{}},
		"second password":          {"", "alice", "second", [3]string{}},
		"wrong":                    {"", "alice", "secre", [3]string{wrong, wrong, wrong}},
		"unknown":                  {"", "bob", "secret", [3]string{unknown, unknown, unknown}},
		"own authorization id":     {"alice", "alice", "secret", [3]string{}},
		"another authorization id": {"root", "alice", "secret", [3]string{another, another, another}},
		"name that needs escapes":  {"a,b=2C", "a,b=2C", "secret", [3]string{}},
		"password as it is":        {"", "zoë", "x\u00a0y", [3]string{}},
		"password after SASLprep":  {"", "zoë", "x y", [3]string{wrong}},
		"stored":                   {"", "stored", "kept", [3]string{unknown, "", unknown}},
		"stored, wrong":            {"", "stored", "secret", [3]string{unknown, wrong, unknown}},
		"hidden by a static user":  {"", "alice", "kept", [3]string{wrong, wrong, wrong}},
	} {
		auth := scram.Auth{Zid: tc.zid, User: tc.user, Pass: tc.password}
		for i, m := range []franz.Mechanism{
			plain.Auth{Zid: tc.zid, User: tc.user, Pass: tc.password}.AsMechanism(), auth.AsSha256Mechanism(), auth.AsSha512Mechanism(),
		} {
			session, err := logIn(t, s, m)
			expect(t, name+", "+m.Name(), session, err, tc.user, tc.causes[i])
		}
	}
	session, err := logIn(t, s, scram.Auth{User: "alice", Pass: "secret", IsToken: true}.AsSha256Mechanism())
	expect(t, "a delegation token", session, err, "alice", "delegation")
	if s.Begin(config.OAuthBearer) != nil {
		t.Error("a mechanism that is not enabled can begin")
	}
}

func TestAStrangerDoesNotLearnWhoExists(t *testing.T) {
	s := passwordServer(t)
	for _, mechanism := range []func(user string) franz.Mechanism{
		func(user string) franz.Mechanism { return plain.Auth{User: user, Pass: "guess"}.AsMechanism() },
		func(user string) franz.Mechanism { return scram.Auth{User: user, Pass: "guess"}.AsSha512Mechanism() },
	} {
		var known, unknown *LoginFailure
		_, a := logIn(t, s, mechanism("alice"))
		_, b := logIn(t, s, mechanism("bob"))
		if !errors.As(a, &known) || !errors.As(b, &unknown) || known.Message != unknown.Message {
			t.Errorf("the refusals differ: %#v and %#v", a, b)
		}
	}
	challenge := func(user string) string {
		answer, _, err := s.Begin(config.ScramSHA256).Step(t.Context(), []byte("n,,n="+user+",r=x"))
		if err != nil {
			t.Fatal(err)
		}
		_, saltAndIterations, _ := strings.Cut(string(answer), ",")
		return saltAndIterations
	}
	if bob := challenge("bob"); bob != challenge("bob") || bob == challenge("carol") || len(bob) != len(challenge("alice")) {
		t.Errorf("the challenge %s gives away that its user is unknown", bob)
	}
}

func TestFinalScramMessage(t *testing.T) {
	s, h := passwordServer(t), metadata.ScramSHA256
	key := salted(t, h, "kept", []byte("salt"), 5000)
	for start, cause := range map[string]string{
		"c=biws,r=NONCE":         "",
		"c=biws,r=mineNONCE":     "",
		"c=biws,r=NONCE,x=y":     "",
		"c=biws,r=otherNONCE":    "wrong nonce",
		"c=biws,r=minemineNONCE": "wrong nonce",
		"c=biws,r=mine":          "wrong nonce",
		"c=eSws,r=NONCE":         "header",
		"c=biws":                 "malformed",
	} {
		const first = "n=stored,r=mine,tokenauth=false,other=1"
		e := s.Begin(config.ScramSHA256)
		challenge, _, err := e.Step(t.Context(), []byte("n,,"+first))
		if err != nil {
			t.Fatal(err)
		}
		nonce, _, _ := strings.Cut(string(challenge[2:]), ",")
		final := strings.Replace(start, "NONCE", nonce, 1)
		proof := h.MAC(key, "Client Key")
		subtle.XORBytes(proof, proof, h.MAC(h.Sum(proof), first+","+string(challenge)+","+final))
		_, session, err := e.Step(t.Context(), []byte(final+",p="+base64.StdEncoding.EncodeToString(proof)))
		expect(t, start, session, err, "stored", cause)
	}
}

func TestMalformedFirstMessages(t *testing.T) {
	s, long := passwordServer(t), strings.Repeat("x", 1000)
	for _, tc := range []struct{ mechanism, token, user, cause string }{
		{config.Plain, "", "", "malformed"},
		{config.Plain, "alice\x00secret", "", "malformed"},
		{config.Plain, "\x00alice\x00secret\x00", "", "malformed"},
		{config.Plain, "\x00\x00secret", "", "no user"},
		{config.Plain, "\x00bob\x00", "bob", "no password"},
		{config.Plain, "\x00" + long + "\x00secret", long[:maxLogged] + "...", "unknown"},
		{config.ScramSHA256, "", "", "malformed"},
		{config.ScramSHA256, "p=tls-unique,,n=alice,r=x", "", "malformed"},
		{config.ScramSHA256, "n,,m=must,n=alice,r=x", "", "malformed"},
		{config.ScramSHA256, "n,,n=a=b,r=x", "", "malformed"},
		{config.ScramSHA256, "n,,n=alice,r=", "alice", "malformed"},
		{config.ScramSHA256, "n,,n=alice,r=" + strings.Repeat("x", maxScramBytes), "", "more than"},
	} {
		_, session, err := s.Begin(tc.mechanism).Step(t.Context(), []byte(tc.token))
		expect(t, clip(tc.token), session, err, tc.user, tc.cause)
	}
}

// converse runs an account's login, and lets tamper change the server's answers.
func converse(t *testing.T, s *Server, login Login, tamper func(string) string) (session *Session, err error) {
	t.Helper()
	account, err := NewAccount(login, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	client := must.Value(account.Begin(t.Context(), ""))
	var answer []byte
	for e := s.Begin(client.Mechanism()); ; {
		token, done, err := client.Step([]byte(tamper(string(answer))))
		if done || err != nil {
			return session, err
		}
		answer, session, err = e.Step(t.Context(), token)
		if err != nil {
			return nil, err
		}
	}
}

func TestAccounts(t *testing.T) {
	s, honest := passwordServer(t), func(answer string) string { return answer }
	for _, mechanism := range s.Mechanisms() {
		session, err := converse(t, s, Login{Mechanism: mechanism, User: "a,b=2C", Password: "secret"}, honest)
		expect(t, mechanism, session, err, "a,b=2C", "")
		session, err = converse(t, s, Login{Mechanism: mechanism, User: "alice", Password: "guess"}, honest)
		expect(t, mechanism, session, err, "alice", "wrong password")
	}
	impostor := func(answer string) string {
		if strings.HasPrefix(answer, "v=") {
			return "v=AAAA"
		}
		return answer
	}
	if _, err := converse(t, s, Login{Mechanism: config.ScramSHA256, User: "alice", Password: "secret"}, impostor); err == nil {
		t.Error("the account trusts a server that does not know its password")
	}

	rules := TokenRules{Unsecured: true, SubjectClaim: "who", ScopeClaim: "may", Scopes: []string{"kafka"}}
	login := Login{Mechanism: config.OAuthBearer, User: "node", Tokens: rules}
	session, err := converse(t, tokenServer(t, rules), login, honest)
	expect(t, "an unsecured token", session, err, "node", "")
	rules.Scopes = []string{"other"}
	if _, err := converse(t, tokenServer(t, rules), login, honest); err == nil {
		t.Error("the account takes an error challenge for success")
	}
}
