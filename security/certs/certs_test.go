package certs

import (
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/config"
)

func TestServerJudgesClients(t *testing.T) {
	const required, requested = config.RequiredClientAuth, config.RequestedClientAuth
	ca := newCA()
	own, alice, stranger := newLeaf(ca, "broker", serverOnly), newLeaf(ca, "alice"), newLeaf(newCA(), "mallory")
	for name, tc := range map[string]struct {
		auth          config.ClientAuth
		trusts, shows *tls.Certificate
		user, refusal string
	}{
		"not asked":                  {config.NoClientAuth, ca, stranger, "", ""},
		"requested, none":            {requested, ca, nil, "", ""},
		"requested, trusted":         {requested, ca, alice, "CN=alice", ""},
		"requested, stranger":        {requested, ca, stranger, "", `"CN=mallory", issued by`},
		"required, none":             {required, ca, nil, "", "didn't provide a certificate"},
		"required, trusted":          {required, ca, alice, "CN=alice", ""},
		"required, stranger":         {required, ca, stranger, "", "unknown authority"},
		"expired":                    {required, ca, newLeaf(ca, "bob", expired), "", "expired"},
		"another server's":           {required, ca, newLeaf(ca, "web", serverOnly), "", "key usage"},
		"trusted by itself":          {required, stranger, stranger, "CN=mallory", ""},
		"no trust store":             {required, nil, alice, "", "no trust store"},
		"its own":                    {required, nil, own, "CN=broker", ""},
		"its own name":               {required, ca, newLeaf(newCA(), "broker"), "", "unknown authority"},
		"its own, without its key":   {required, ca, &tls.Certificate{Certificate: own.Certificate, PrivateKey: alice.PrivateKey}, "", "invalid signature"},
		"a stranger's with their CA": {required, ca, withIssuer(newCA(), "mallory"), "", "unknown authority"},
	} {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			s, client := must.Value(open(settingsFor(own, tc.trusts, tc.auth))), clientOf(ca, tc.shows)
			client.MaxVersion = version
			state, _, err := shake(s.Server(), client)
			wantError(t, name, err, tc.refusal)
			if user := must.Value(s.User(state)); err == nil && user != tc.user {
				t.Errorf("%s: the user is %q, want %q", name, user, tc.user)
			}
		}
	}
}

func withIssuer(ca *tls.Certificate, name string) *tls.Certificate {
	leaf := newLeaf(ca, name)
	leaf.Certificate = append(leaf.Certificate, ca.Leaf.Raw)
	return leaf
}

func TestClientJudgesPeers(t *testing.T) {
	ca := newCA()
	own, peer := newLeaf(ca, "one"), newLeaf(ca, "two")
	bare := newLeaf(ca, "two", func(c *x509.Certificate) { c.DNSNames, c.IPAddresses = nil, nil })
	for name, tc := range map[string]struct {
		trusts, peer *tls.Certificate
		host         string
		anyHost      bool
		refusal      string
	}{
		"by name":                      {trusts: ca, peer: peer, host: "localhost"},
		"by address":                   {trusts: ca, peer: peer, host: "::1"},
		"another address":              {trusts: ca, peer: peer, host: "127.0.0.2", refusal: "not 127.0.0.2"},
		"common name beside DNS names": {trusts: ca, peer: peer, host: "two", refusal: "not two"},
		"common name alone":            {trusts: ca, peer: bare, host: "two"},
		"another common name":          {trusts: ca, peer: bare, host: "three", refusal: "not three"},
		"any host":                     {trusts: ca, peer: peer, host: "three", anyHost: true},
		"any host, but not any CA":     {trusts: newCA(), peer: peer, host: "three", anyHost: true, refusal: "is not trusted"},
		"the system's CAs":             {peer: peer, host: "localhost", refusal: "is not trusted"},
		"its own":                      {peer: own, host: "three"},
		"its own, without its key": {host: "localhost", refusal: "invalid signature",
			peer: &tls.Certificate{Certificate: own.Certificate, PrivateKey: peer.PrivateKey}},
	} {
		settings := settingsFor(own, tc.trusts, config.NoClientAuth)
		settings.VerifyHost = !tc.anyHost
		server := &tls.Config{Certificates: []tls.Certificate{*tc.peer}, ClientAuth: tls.RequireAnyClientCert}
		_, _, err := shake(server, must.Value(open(settings)).Client(tc.host))
		wantError(t, name, err, tc.refusal)
	}
}

func TestANodeWithoutAKeyDials(t *testing.T) {
	ca := newCA()
	server := must.Value(open(settingsFor(newLeaf(ca, "voter"), ca, config.RequestedClientAuth)))
	dialler := must.Value(open(config.TLS{Trust: config.TLSStore{PEM: certPEM(ca)}, VerifyHost: true}))
	_, _, err := shake(server.Server(), dialler.Client("localhost"))
	must.NoError(t, err)
	if server.OwnUser() != "CN=voter" || dialler.OwnUser() != "" {
		t.Errorf("the own users are %q and %q", server.OwnUser(), dialler.OwnUser())
	}
}

func TestCiphersAreNegotiatedAsListed(t *testing.T) {
	ca := newCA()
	settings := settingsFor(newLeaf(ca, "broker"), nil, config.NoClientAuth)
	settings.CipherSuites = "TLS_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
	state, _, err := shake(must.Value(open(settings)).Server(), clientOf(ca, nil))
	if err != nil || state.CipherSuite != tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384 {
		t.Errorf("got %s, %v", tls.CipherSuiteName(state.CipherSuite), err)
	}

	settings.CipherSuites, settings.Protocols = "", "TLSv1.3"
	old := clientOf(ca, nil)
	old.MaxVersion = tls.VersionTLS12
	_, _, err = shake(must.Value(open(settings)).Server(), old)
	wantError(t, "a TLS 1.2 client", err, "unsupported versions")
}

func TestRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := newCA()
		store := func(name string) string { // all of one size
			text := pairPEM(newLeaf(ca, name))
			return text + strings.Repeat("\n", 2000-len(text))
		}
		file, link := writeFile(t, store("a")), filepath.Join(t.TempDir(), "link")
		must.NoError(t, os.Symlink(file, link))
		settings := config.TLS{Keys: config.TLSStore{Path: link}}
		var log strings.Builder
		s := must.Value(Open(func() config.TLS { return settings }, slog.New(slog.NewTextHandler(&log, nil))))
		write := func(text string) func() { return func() { must.NoError(t, os.WriteFile(file, []byte(text), 0o600)) } }

		shown := "a"
		for _, step := range []struct {
			name          string
			change        func()
			shows, logged string
		}{
			{"rewritten alike", write(string(must.Value(os.ReadFile(file)))), "a", ""},
			{"rewritten at the same size", write(store("b")), "b", "INFO"},
			{"half written", write(store("c")[:400]), "b", "WARN"},
			{"another's key", write(must.Value(encodeKey(*ca)) + certPEM(newLeaf(ca, "c"))), "b", "matches none"},
			{"missing", func() { must.NoError(t, os.Remove(link)) }, "b", "cannot be read"},
			{"linked elsewhere", func() { must.NoError(t, os.Symlink(writeFile(t, store("d")), link)) }, "d", `subject="CN=d"`},
			{"other settings", func() { settings.Keys = config.TLSStore{PEM: store("e")} }, "e", "INFO"},
			{"no settings", func() { settings.Keys = config.TLSStore{} }, "e", "no longer name a key"},
		} {
			log.Reset()
			step.change()
			for _, wait := range []time.Duration{checkInterval - 1, 1, checkInterval} {
				time.Sleep(wait)
				_, state, err := shake(s.Server(), clientOf(ca, nil))
				must.NoError(t, err)
				if got := state.PeerCertificates[0].Subject.CommonName; got != shown {
					t.Errorf("%s, after %v more: shows %s, want %s", step.name, wait, got, shown)
				}
				shown = step.shows
			}
			if got := log.String(); !strings.Contains(got, step.logged) || strings.Count(got, "\n") != min(len(step.logged), 1) {
				t.Errorf("%s: logged %q, want %q once", step.name, got, step.logged)
			}
		}

		log.Reset()
		for range 2 {
			time.Sleep(2 * serverLife)
			s.Server()
		}
		if strings.Count(log.String(), "has expired") != 1 {
			t.Errorf("logged %q, want one warning of the expiry", log.String())
		}
	})
}

func TestWhatCannotBeLoadedAdmitsNobodyMore(t *testing.T) {
	wide, narrow := newCA(), newCA()
	own, alice, mallory := newLeaf(newCA(), "broker"), newLeaf(narrow, "alice"), newLeaf(wide, "mallory")
	missing := config.TLSStore{Path: filepath.Join(t.TempDir(), "missing")}
	for name, tc := range map[string]struct {
		change func(*config.TLS)
		admits []*tls.Certificate
	}{
		"another key":         {func(s *config.TLS) { s.Keys, s.Trust.PEM = missing, certPEM(narrow) }, []*tls.Certificate{alice}},
		"another trust store": {func(s *config.TLS) { s.Trust = missing }, []*tls.Certificate{own}},
		"both":                {func(s *config.TLS) { s.Keys, s.Trust = missing, missing }, nil},
		"the same key":        {func(s *config.TLS) { s.Keys.Failure = "no password" }, []*tls.Certificate{own, mallory}},
		"the same trust store": {
			func(s *config.TLS) { s.Trust.PEM, s.Trust.Failure = s.Trust.Written, "no secret" }, []*tls.Certificate{own, mallory},
		},
		"rules":   {func(s *config.TLS) { s.PrincipalRules = "RULE:(" }, []*tls.Certificate{own}},
		"ciphers": {func(s *config.TLS) { s.CipherSuites = "none" }, []*tls.Certificate{own, mallory}},
	} {
		settings := settingsFor(own, wide, config.NoClientAuth)
		settings.Trust.Written = "${dir:/secrets:ca}"
		s := must.Value(Open(func() config.TLS { return settings }, slog.New(slog.DiscardHandler)))
		settings.ClientAuth = config.RequiredClientAuth
		tc.change(&settings)
		s.Reload()
		for who, shows := range map[string]*tls.Certificate{"nobody": nil, "itself": own, "alice": alice, "mallory": mallory} {
			_, _, err := shake(s.Server(), clientOf(own, shows))
			if want := slices.Contains(tc.admits, shows); (err == nil) != want {
				t.Errorf("%s: %s gets %v, want to be admitted: %t", name, who, err, want)
			}
		}
	}
}

func TestAResumedSessionIsJudgedAgain(t *testing.T) {
	for name, change := range map[string]func(*config.TLS){
		"another CA":     func(s *config.TLS) { s.Trust.PEM = certPEM(newCA()) },
		"the CA expires": func(*config.TLS) { time.Sleep(2 * time.Hour) },
	} {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			synctest.Test(t, func(t *testing.T) {
				ca := newCA()
				template := caTemplate(time.Now())
				template.NotAfter = time.Now().Add(time.Hour)
				clientsCA := new(must.Value(newPair(template, nil)))
				settings := settingsFor(newLeaf(ca, "broker"), clientsCA, config.RequiredClientAuth)
				s := must.Value(Open(func() config.TLS { return settings }, slog.New(slog.DiscardHandler)))
				client := clientOf(ca, newLeaf(clientsCA, "alice"))
				client.ClientSessionCache, client.MaxVersion = tls.NewLRUClientSessionCache(1), version
				for _, resumes := range []bool{false, true} {
					state, _, err := shake(s.Server(), client)
					if user := must.Value(s.User(state)); err != nil || state.DidResume != resumes || user != "CN=alice" {
						t.Fatalf("resumed: %t, want %t; user %q, error %v", state.DidResume, resumes, user, err)
					}
				}
				change(&settings)
				time.Sleep(checkInterval)
				_, _, err := shake(s.Server(), client)
				wantError(t, name, err, "is not trusted")
			})
		}
	}
}
