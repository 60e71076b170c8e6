package config

import (
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/config/source"
)

// tlsDraft has the listeners SSL and SASL_SSL, and the settings.
func tlsDraft(pairs string) (*Draft, error) {
	d := &Draft{Node: Node{static: map[string]string{}}, Given: map[string]source.Value{}}
	d.Security.Protocols = map[string]Protocol{"SSL": {TLS: true}, "SASL_SSL": {TLS: true, SASL: true}}
	for _, v := range given(pairs) {
		d.Given[v.Name] = v
	}
	return d, d.checkEachValue()
}

func TestSettleTLS(t *testing.T) {
	const keys = "ssl.keystore.location=k "
	for _, tc := range []struct {
		pairs, listener string
		dials, auto     bool
		problem, warns  string
	}{
		{pairs: keys + "ssl.keystore.type=pkcs12 ssl.engine.factory.class=" + kafkaEngineFactory},
		{problem: "ssl.keystore.location (unset) must name the key and certificate for listener SSL, which has TLS: set it, or start with --tls auto"},
		{dials: true, pairs: "ssl.client.auth=required"},
		{auto: true, pairs: "ssl.client.auth=required"},
		{auto: true, pairs: keys + "ssl.client.auth=required", problem: "set ssl.truststore.location"},
		{pairs: keys + "ssl.client.auth=REQUESTED", problem: "set ssl.truststore.location"},
		{pairs: keys + "ssl.client.auth=required", listener: "SASL_SSL", warns: "set listener.name.sasl_ssl.ssl.client.auth"},
		{pairs: keys + "ssl.client.auth=true", problem: "must be one of required"},
		{pairs: keys + "listener.name.ssl.ssl.keystore.type=PKCS11", problem: `listener.name.ssl.ssl.keystore.type="PKCS11" (--set) must be JKS`},
		{pairs: "ssl.keystore.key=secret", problem: "ssl.keystore.key (--set) needs ssl.keystore.certificate.chain"},
		{pairs: "ssl.keystore.certificate.chain=secret", problem: "needs ssl.keystore.key"},
		{pairs: keys + "ssl.truststore.location=t ssl.truststore.certificates=secret", problem: "are both set"},
		{pairs: keys + "listener.name.ssl.ssl.keystore.location= ssl.keystore.key=secret ssl.keystore.certificate.chain=secret"},
		{pairs: keys + "ssl.engine.factory.class=my.Factory", problem: "Java class"},
		{pairs: keys + "listener.name.ssl.principal.builder.class=my.Builder", problem: "Java class"},
		{pairs: keys + "ssl.endpoint.identification.algorithm=ldaps", problem: "must be https"},
		{pairs: keys + "ssl.enabled.protocols=TLSv1.1", problem: "must list TLSv1.2 or TLSv1.3"},
		{pairs: keys + "ssl.enabled.protocols=TLS1.3", problem: "may list only"},
	} {
		d, err := tlsDraft(tc.pairs)
		d.Security.AutoTLS = tc.auto
		if tc.listener == "" {
			tc.listener = "SSL"
		}
		for i := 0; i < 2 && err == nil; i++ { // and warns only once
			err = d.checkListenerTLS(tc.listener, !tc.dials)
		}
		if (err == nil) != (tc.problem == "") || err != nil && (!strings.Contains(err.Error(), tc.problem) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%s: got %v, want %q", tc.pairs, err, tc.problem)
		}
		if len(d.warnings) != min(len(tc.warns), 1) || !strings.Contains(strings.Join(d.warnings, ""), tc.warns) {
			t.Errorf("%s: warned %q, want %q", tc.pairs, d.warnings, tc.warns)
		}
	}
}

func TestTLSOfAListener(t *testing.T) {
	d, err := tlsDraft("ssl.keystore.password=p ssl.client.auth=required listener.name.ssl.ssl.endpoint.identification.algorithm=")
	if err != nil {
		t.Fatal(err)
	}
	d.Security.AutoTLS, d.Security.AutoPEM = true, PEM{Key: "k", Chain: "c", Trusted: "t"}
	const location = "listener.name.ssl.ssl.keystore.location"
	dynamic := Dynamic{Broker: Overrides{location: "new"}}
	for _, want := range []TLS{
		{Listener: "SSL", ClientAuth: RequiredClientAuth, Keys: TLSStore{Setting: location, Path: "new", Password: "p"}, Trust: TLSStore{Setting: "ssl.truststore.location"}},
		{Listener: "SASL_SSL", ClientAuth: NoClientAuth, VerifyHost: true, Keys: TLSStore{Setting: "--tls auto", PEM: "kc"}, Trust: TLSStore{Setting: "--tls auto", PEM: "t"}},
	} {
		want.KeyPassword, want.Protocols, want.PrincipalRules = "p", "TLSv1.2,TLSv1.3", "DEFAULT"
		if got := d.TLS(want.Listener, dynamic); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if !d.RequiresCertificate("SSL") || d.RequiresCertificate("SASL_SSL") {
		t.Error("the plain ssl.client.auth must reach SSL alone")
	}
	d.static["listener.name.sasl.ssl.ssl.client.auth"] = "required" // as a variable spells it
	if !d.RequiresCertificate("SASL_SSL") {
		t.Error("SASL_SSL must heed its own ssl.client.auth")
	}
}
