//go:build ecosystem

package clients_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/manual"
	"github.com/kserve-broker/kserve/compat_test/internal/pki"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func (a attempt) securityProtocol() string {
	if a.mechanism == "" {
		return "security.protocol=SSL"
	}
	return "security.protocol=SASL_SSL"
}

func TestJavaLogsIn(t *testing.T) {
	t.Parallel()
	g, printed := startGuarded(t), new(transcript)
	g.attempts["an unsigned token"] = g.unsigned
	java := startDriver(t, javaProgram("testdata/Logins.java"), printed)
	g.try(t, func(a attempt, value string) error {
		const module = "sasl.jaas.config=org.apache.kafka.common.security."
		settings := []string{
			"bootstrap.servers=" + a.addr, a.securityProtocol(), "sasl.mechanism=" + a.mechanism, "fetch.max.wait.ms=20", "enable.idempotence=false",
			"ssl.truststore.type=PEM", "ssl.truststore.location=" + a.trusts.CertFile,
		}
		switch login := fmt.Sprintf(" required username=%q password=%q;", a.user, a.secret); {
		case a.shows != nil:
			settings = append(settings, "ssl.keystore.type=PEM", "ssl.keystore.location="+a.shows.File)
		case a.mechanism == "PLAIN":
			settings = append(settings, module+"plain.PlainLoginModule"+login)
		case a.mechanism != "OAUTHBEARER":
			settings = append(settings, module+"scram.ScramLoginModule"+login)
		case a.secret == "":
			settings = append(settings, module+"oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="+a.user+";")
		default:
			settings = append(settings, module+"oauthbearer.OAuthBearerLoginModule required;", "sasl.oauthbearer.token.endpoint.url=file:"+pki.Write(t, a.secret),
				"sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler")
		}
		java.do(pki.Write(t, strings.Join(settings, "\n")), loginTopic, value)
		got := strings.Join(printed.take(), "")
		if got == value {
			return nil
		}
		if !strings.HasSuffix(got, "AuthenticationException") {
			t.Errorf("Java was not told that its login failed, but: %s", got)
		}
		return errors.New(got)
	})
}

func TestKcatLogsIn(t *testing.T) {
	t.Parallel()
	g := startGuarded(t)
	// The only tokens that kcat can send are unsigned ones that it has just made.
	delete(g.attempts, "a signed token")
	delete(g.attempts, "an expired token")
	g.attempts["an unsigned token"] = g.unsigned
	g.try(t, func(a attempt, value string) error {
		settings := []string{a.securityProtocol(), "ssl.ca.location=" + a.trusts.CertFile}
		switch {
		case a.shows != nil:
			settings = append(settings, "ssl.key.location="+a.shows.File, "ssl.certificate.location="+a.shows.CertFile)
		case a.mechanism == "OAUTHBEARER":
			settings = append(settings, "sasl.mechanism=OAUTHBEARER", "enable.sasl.oauthbearer.unsecure.jwt=true", "sasl.oauthbearer.config=principal="+a.user)
		default:
			settings = append(settings, "sasl.mechanism="+a.mechanism, "sasl.username="+a.user, "sasl.password="+a.secret)
		}
		run := func(args ...string) (string, error) {
			cmd := exec.Command("kcat", append([]string{"-F", os.DevNull, "-b", a.addr, "-t", loginTopic}, args...)...)
			for _, setting := range settings {
				cmd.Args = append(cmd.Args, "-X", setting)
			}
			cmd.Stdin = strings.NewReader(value)
			return rig.Run(rig.Context(t), cmd)
		}
		if _, err := run("-P"); err != nil {
			return err
		}
		got, err := run("-C", "-o", "-1", "-c", "1", "-p", "0")
		if err == nil && got != value+"\n" {
			t.Errorf("read %q, want %q", got, value)
		}
		return err
	})
}

func TestTheSecurityPagesFirstSteps(t *testing.T) {
	t.Parallel()
	blocks, shell := manual.Blocks(t, "docs/security.md", "From nothing to SASL over TLS with ACLs", "sh"), manual.NewShell(t)
	must.NoError(t, kafka.WriteScripts(shell.Bin))
	server, steps, forbidden := shell.Serve(blocks[0]), blocks[1:len(blocks)-1], blocks[len(blocks)-1]
	if out := shell.Run(strings.Join(steps, "\n")); !strings.Contains(out, "\nhello\n") {
		t.Errorf("alice has not read her record:\n%s", out)
	}
	if out, err := shell.Try(forbidden); err == nil || !strings.Contains(out, "Topic authorization failed") {
		t.Errorf("alice wrote to a topic that is not hers: %v\n%s", err, out)
	}
	log, err := server.Log()
	must.NoError(t, err)
	for _, want := range []string{"security.protocol=SASL_SSL", "/kserve-data/tls/ca.pem", "User:alice"} {
		if !strings.Contains(log, want) {
			t.Errorf("the broker has not printed %s", want)
		}
	}
}
