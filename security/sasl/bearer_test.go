package sasl

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
)

func tokenServer(t *testing.T, rules TokenRules) *Server {
	t.Helper()
	return newServer(t, Settings{Mechanisms: []string{config.OAuthBearer}, Tokens: rules}, metadata.Credentials{})
}

// mint makes a valid token for alice, with some claims changed, or removed where they are nil.
func mint(method jwt.SigningMethod, id string, key crypto.PrivateKey, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"sub": "alice", "exp": time.Now().Add(time.Hour).Unix(), "iss": "issuer", "aud": "kafka"}
	maps.Copy(claims, changes)
	for name := range changes {
		if changes[name] == nil {
			delete(claims, name)
		}
	}
	token := jwt.NewWithClaims(method, claims)
	if id != "" {
		token.Header["kid"] = id
	}
	return must.Value(token.SignedString(key))
}

func unsigned(changes jwt.MapClaims) string {
	return mint(jwt.SigningMethodNone, "", jwt.UnsafeAllowNoneSignatureType, changes)
}

func present(t *testing.T, s *Server, token string) (*Session, error) {
	t.Helper()
	return logIn(t, s, oauth.Auth{Token: token, Extensions: map[string]string{"logicalCluster": "a=b"}}.AsMechanism())
}

var encode = base64.RawURLEncoding.EncodeToString

func edwardsKey(id string) (ed25519.PrivateKey, string) {
	key := ed25519.NewKeyFromSeed([]byte((rand.Text() + rand.Text())[:ed25519.SeedSize]))
	return key, fmt.Sprintf(`{"kid":%q,"kty":"OKP","crv":"Ed25519","x":%q}`, id, encode(key[ed25519.SeedSize:]))
}

func TestSignedTokens(t *testing.T) {
	rsaKey, ecKey := must.Value(rsa.GenerateKey(rand.Reader, 2048)), must.Value(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	edKey, edPublic := edwardsKey("ed")
	forger, _ := edwardsKey("ed")
	n, point := base64.URLEncoding.EncodeToString(rsaKey.N.Bytes()), must.Value(ecKey.PublicKey.Bytes())
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys":[{"kid":"rsa","kty":"RSA","n":%[1]q,"e":"AQAB","x5t":"flawed="},
			 {"kid":"rs256","alg":"RS256","kty":"RSA","n":%[1]q,"e":"AQAB"},
			{"kid":"enc","use":"enc","kty":"RSA","n":%[1]q,"e":"AQAB"}, {"kid":"hs","kty":"oct","k":"c2VjcmV0"},
			{"kid":"ec","kty":"EC","crv":"P-256","x":%q,"y":%q}, %s]}`, n, encode(append([]byte{0}, point[1:33]...)), encode(point[33:]), edPublic)
	}))
	defer endpoint.Close()
	rules := TokenRules{KeysURL: endpoint.URL, Refresh: time.Hour, SubjectClaim: "sub", Issuer: "issuer", Audiences: []string{"x", "kafka"}}
	s := tokenServer(t, rules)
	with := func(changes jwt.MapClaims) string { return mint(jwt.SigningMethodEdDSA, "ed", edKey, changes) }

	for name, tc := range map[string]struct{ token, user, cause string }{
		"RS256":              {mint(jwt.SigningMethodRS256, "rs256", rsaKey, nil), "alice", ""},
		"PS512":              {mint(jwt.SigningMethodPS512, "rsa", rsaKey, nil), "alice", ""},
		"ES256":              {mint(jwt.SigningMethodES256, "ec", ecKey, nil), "alice", ""},
		"no key id":          {mint(jwt.SigningMethodES256, "", ecKey, nil), "alice", ""},
		"not the key's alg":  {mint(jwt.SigningMethodPS256, "rs256", rsaKey, nil), "alice", "signature"},
		"another kind's key": {mint(jwt.SigningMethodES256, "rsa", ecKey, nil), "alice", "signature"},
		"key for encrypting": {mint(jwt.SigningMethodRS256, "enc", rsaKey, nil), "alice", "not among"},
		"forged":             {mint(jwt.SigningMethodEdDSA, "ed", forger, nil), "alice", "signature"},
		"unsigned":           {unsigned(nil), "alice", "algorithm is none"},
		"shared secret":      {mint(jwt.SigningMethodHS256, "hs", []byte("secret"), nil), "alice", "algorithm is HS256"},
		"opaque":             {"abc", "", "not a JSON web token"},
		"expired":            {with(jwt.MapClaims{"exp": 1000}), "alice", "expired at 1970-01-01T00:16:40Z"},
		"no expiry":          {with(jwt.MapClaims{"exp": nil}), "alice", "expiry"},
		"no subject":         {with(jwt.MapClaims{"sub": nil}), "", "no user name"},
		"other issuer":       {with(jwt.MapClaims{"iss": "me"}), "alice", "issuer"},
		"no issuer":          {with(jwt.MapClaims{"iss": nil}), "alice", "issuer"},
		"several audiences":  {with(jwt.MapClaims{"aud": []string{"web", "kafka"}}), "alice", ""},
		"other audience":     {with(jwt.MapClaims{"aud": "web"}), "alice", "audience"},
		"no audience":        {with(jwt.MapClaims{"aud": nil}), "alice", "audience"},
	} {
		session, err := present(t, s, tc.token)
		expect(t, name, session, err, tc.user, tc.cause)
	}

	rules.Audiences, rules.Issuer = nil, ""
	session, err := present(t, tokenServer(t, rules), with(nil))
	expect(t, "an audience, where none is expected", session, err, "alice", "")
	session, err = present(t, tokenServer(t, rules), with(jwt.MapClaims{"aud": nil, "iss": "me"}))
	expect(t, "no audience, where none is expected", session, err, "alice", "")
}

func TestLifetime(t *testing.T) {
	v, now := validator{rules: TokenRules{ClockSkew: 30 * time.Second}}, time.Unix(1000, 0)
	for claims, want := range map[string]time.Duration{ // 0: refused
		`{"exp":970}`:              0,
		`{"exp":970.5}`:            500 * time.Millisecond,
		`{"exp":"2000"}`:           0,
		`{"exp":-1e300}`:           0,
		`{"exp":1e300}`:            time.Date(2200, 1, 1, 0, 0, 30, 0, time.UTC).Sub(now),
		`{"exp":1030,"nbf":1030}`:  time.Minute,
		`{"exp":1030,"nbf":1031}`:  0,
		`{"exp":1030,"nbf":"now"}`: 0,
	} {
		var parsed jwt.MapClaims
		if err := json.Unmarshal([]byte(claims), &parsed); err != nil {
			t.Fatal(err)
		}
		if end, err := v.lifetime(parsed, now); (err != nil) != (want == 0) || err == nil && end.Sub(now) != want {
			t.Errorf("%s: ends at %v with %v, want after %v", claims, end, err, want)
		}
	}
}

func TestUnsecuredTokensAndTheErrorChallenge(t *testing.T) {
	s := tokenServer(t, TokenRules{Unsecured: true, SubjectClaim: "sub", ScopeClaim: "scope", Scopes: []string{"kafka"}})
	key, _ := edwardsKey("")
	good := unsigned(jwt.MapClaims{"scope": "web kafka", "exp": 5e9})
	if session, err := present(t, s, good); err != nil || session.User != "alice" || session.Expires.Unix() != 5e9 {
		t.Errorf("got %+v, %v", session, err)
	}
	session, err := logIn(t, s, oauth.Auth{Zid: "root", Token: good}.AsMechanism())
	expect(t, "another authorization id", session, err, "alice", "authorization id")
	for _, message := range []string{"", "\x01", "n,,\x01auth=Basic x\x01\x01", "n,,\x01auth=Bearer " + good, strings.Repeat("x", maxBearerBytes+1)} {
		_, session, err := s.Begin(config.OAuthBearer).Step(t.Context(), []byte(message))
		expect(t, clip(message), session, err, "", "OAUTHBEARER message")
	}

	for _, tc := range []struct{ token, challenge, cause string }{
		{unsigned(jwt.MapClaims{"exp": 1}), `{"status":"invalid_token"}`, "expired"},
		{mint(jwt.SigningMethodEdDSA, "", key, nil), `{"status":"invalid_token"}`, "is signed"},
		{unsigned(jwt.MapClaims{"scope": []string{"web"}}), `{"status":"insufficient_scope", "scope":"kafka"}`, "lacks the scope"},
	} {
		e := s.Begin(config.OAuthBearer)
		challenge, session, err := e.Step(t.Context(), []byte("n,,\x01auth=Bearer "+tc.token+"\x01\x01"))
		if string(challenge) != tc.challenge || session != nil || err != nil || e.Abandoned() == nil {
			t.Fatalf("%s: got %s, %v, %v", tc.cause, challenge, session, err)
		}
		_, session, err = e.Step(t.Context(), []byte{1})
		expect(t, "after the challenge", session, err, "alice", tc.cause)
		if e.Abandoned() != nil {
			t.Errorf("%s: the refusal would be logged twice", tc.cause)
		}
	}
	if _, err := NewServer(Options{Config: Settings{Mechanisms: []string{config.OAuthBearer}}}); err == nil {
		t.Error("a server without keys takes unsecured tokens unasked")
	}
}

func TestKeySources(t *testing.T) {
	_, public := edwardsKey("ed")
	set, dir := `{"keys":[`+public+`]}`, t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a b.json"), []byte("\ufeff"+set+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	for path, body := range map[string]string{
		"/good": set, "/huge": set + strings.Repeat(" ", maxKeySetBytes), "/page": "<html>", "/discovery": `{"issuer":"x"}`,
		"/weak": `{"keys":[{"kty":"RSA","n":"` + encode([]byte(strings.Repeat("x", 128))) + `","e":"AQAB"}]}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
	}
	mux.Handle("/moved", http.RedirectHandler("/good", http.StatusFound))
	endpoint, untrusted := httptest.NewServer(mux), httptest.NewUnstartedServer(mux)
	defer endpoint.Close()
	untrusted.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo)
	untrusted.StartTLS()
	defer untrusted.Close()

	for location, want := range map[string]string{
		"file:" + dir + "/a b.json":     "<nil>",
		"file://" + dir + "/a%20b.json": "<nil>",
		"file:" + dir + "/absent":       "no such file",
		endpoint.URL + "/good":          "<nil>",
		endpoint.URL + "/huge":          "larger than the limit",
		endpoint.URL + "/page":          "not JSON",
		endpoint.URL + "/discovery":     "no signing key",
		endpoint.URL + "/weak":          "no signing key",
		endpoint.URL + "/moved":         "status 302",
		untrusted.URL + "/good?hunter2": "certificate",
	} {
		keys, err := must.Value(newKeySource(location, tcp{})).read(t.Context())
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") || err == nil && len(keys) != 1 {
			t.Errorf("%s: got %d keys and %v, want %s", location, len(keys), err, want)
		}
	}
}

func TestKeysAreReadOnlyWhenNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const latency = 100 * time.Millisecond
		var (
			published = "a" // empty: the endpoint is down
			reads     int
		)
		c := &keyCache{maxAge: time.Hour, logger: slog.New(slog.DiscardHandler), read: func(context.Context) ([]signingKey, error) {
			reads++
			time.Sleep(latency)
			if published == "" {
				return nil, errors.New("down")
			}
			return []signingKey{{id: published}}, nil
		}}
		for _, step := range []struct {
			what          string
			after         time.Duration
			published, id string
			found         bool
			reads         int
		}{
			{"the first logins share a read", 0, "a", "a", true, 1},
			{"a new key, too soon", fetchPause - 1, "b", "b", false, 1},
			{"a new key", 1, "b", "b", true, 2},
			{"fresh keys", time.Hour - 1, "", "b", true, 2},
			{"old keys outlast the endpoint", 1, "", "b", true, 3},
			{"a failure is not repeated at once", 0, "", "b", true, 3},
			{"an unknown key", fetchPause, "c", "x", false, 4},
			{"a withdrawn key", 0, "c", "b", false, 4},
			{"a known key", time.Hour, "c", "c", true, 5},
		} {
			time.Sleep(step.after)
			published = step.published
			var logins sync.WaitGroup
			for range 5 {
				logins.Go(func() {
					if _, err := c.find(t.Context(), step.id); (err == nil) != step.found {
						t.Errorf("%s: got %v", step.what, err)
					}
				})
			}
			logins.Wait()
			if reads != step.reads {
				t.Fatalf("%s: %d reads so far, want %d", step.what, reads, step.reads)
			}
		}
		time.Sleep(time.Hour)
		published = "d"
		if _, err := c.find(t.Context(), "c"); err == nil {
			t.Error("a key that was withdrawn an hour ago is still in use")
		}
	})
}
