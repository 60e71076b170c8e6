package certs

import (
	"crypto/tls"
	"reflect"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
)

func TestCheckListener(t *testing.T) {
	for _, tc := range []struct{ pairs, problem, warns string }{
		{pairs: "ssl.principal.mapping.rules=RULE:a/b", problem: "cannot be read from"},
		{pairs: "ssl.principal.mapping.rules=RULE:(?!a)/b/", problem: "without lookarounds"},
		{pairs: "ssl.principal.mapping.rules=RULE:a/b$/", problem: "must name a group"},
		{pairs: "ssl.enabled.protocols=TLSv1.2,TLSv1.1", warns: "versions before TLSv1.2"},
		{pairs: "ssl.cipher.suites=TLS_AES_256_GCM_SHA384", problem: "list all of"},
		{pairs: "ssl.cipher.suites=TLS_RSA_WITH_RC4_128_SHA", problem: "leaves no cipher suite"},
		{pairs: "ssl.cipher.suites=" + tls13Suites + " ssl.enabled.protocols=TLSv1.2", problem: "leaves no cipher suite"},
		{pairs: "ssl.cipher.suites=TLS_DHE_RSA_WITH_AES_128_GCM_SHA256," + tls13Suites, warns: `does not have "TLS_DHE`},
		{pairs: "ssl.cipher.suites=TLS_AES_256_GCM_SHA384,TLS_RSA_WITH_AES_128_GCM_SHA256", warns: "TLSv1.3 is off"},
	} {
		var values []source.Value
		for pair := range strings.FieldsSeq("listeners=SSL://a:1 ssl.keystore.location=k " + tc.pairs) {
			name, text, _ := strings.Cut(pair, "=")
			values = append(values, source.Value{Name: name, Text: text, Origin: "--set"})
		}
		check := func(d *config.Draft) error { return CheckListener(d, "SSL") }
		_, warnings, err := config.Load(values, check, check) // it warns only once
		if (err == nil) != (tc.problem == "") || err != nil && (!strings.Contains(err.Error(), tc.problem) || !strings.Contains(err.Error(), "(--set)")) {
			t.Errorf("%s: got %v, want %q", tc.pairs, err, tc.problem)
		}
		if len(warnings) != min(len(tc.warns), 1) || !strings.Contains(strings.Join(warnings, ""), tc.warns) {
			t.Errorf("%s: warned %q, want %q", tc.pairs, warnings, tc.warns)
		}
	}
}

func TestCiphers(t *testing.T) {
	const v12, v13, suite = tls.VersionTLS12, tls.VersionTLS13, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384
	name := tls.CipherSuiteName(suite)
	for settings, want := range map[config.TLS]ciphers{
		{}:                                       {MinVersion: v12, MaxVersion: v13},
		{Protocols: "TLSv1.2"}:                   {MinVersion: v12, MaxVersion: v12},
		{Protocols: "TLSv1.3"}:                   {MinVersion: v13, MaxVersion: v13},
		{CipherSuites: tls13Suites}:              {MinVersion: v13, MaxVersion: v13},
		{CipherSuites: name}:                     {MinVersion: v12, MaxVersion: v12, Suites: []uint16{suite}},
		{CipherSuites: name + "," + tls13Suites}: {MinVersion: v12, MaxVersion: v13, Suites: []uint16{suite}},
	} {
		if got, err := chooseCiphers(settings); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q with %q: got %+v, %v", settings.Protocols, settings.CipherSuites, got, err)
		}
	}
}

// The names are those that Kafka's SslPrincipalMapper gives.
func TestPrincipalRules(t *testing.T) {
	const subject = "CN=Alice/1,OU=Ops,C=DE"
	for text, want := range map[string]string{
		`DEFAULT`:                                subject,
		``:                                       "no match",
		`RULE:CN=Alice/x/`:                       "no match",
		`RULE:^CN=(.*?),OU=Ops.*$/$1/`:           "Alice/1",
		`RULE:^CN=(\w+)\/1,OU=(\w+).*/$1_$2/L`:   "alice_ops",
		`RULE:^CN=Bob.*/b/ , RULE:^.*=(.*)/$1/U`: "DE",
		`RULE:^CN=Bob.*/b/,DEFAULT,`:             subject,
		`RULE:CN=(?<n>\w+).*/${n}\/\$/`:          "Alice/$",
		`RULE:CN=(\w+).*/$12@$4/`:                "Alice2@$4",
		`RULE:CN=(.*?)/<$1>/`:                    "<>Alice/1,OU=Ops,C=DE",
		`RULE:.*/x/`:                             "xx",
		`RULE:^.*$/x/`:                           "x",
		`RULE:(.*)/[$0]/`:                        "[" + subject + "][]",
	} {
		rules, err := parsePrincipalRules(text)
		got, matched := rules.apply(subject)
		if !matched {
			got = "no match"
		}
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}
