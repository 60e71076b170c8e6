package clients_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	kgoscram "github.com/twmb/franz-go/pkg/sasl/scram"
	"github.com/xdg-go/scram"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/pki"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

const (
	alicePassword, storedPassword, wrongPassword = "wonder,land: 1", "kept-as-a-hash", "open-sesame"

	loginTopic = "logins"
)

// An attempt is one way to connect. Every attempt is over TLS.
type attempt struct {
	addr      string
	trusts    *pki.Holder
	shows     *pki.Holder // may be nil
	mechanism string      // may be empty
	user      string
	secret    string // the password or the token
	// refusal, unless empty, is what the broker logs as it refuses.
	refusal string
}

// A guarded broker has a listener for logins, one for unsigned tokens and one for certificates.
type guarded struct {
	*rig.Cluster
	attempts map[string]attempt
	unsigned attempt
}

func startGuarded(t *testing.T) *guarded {
	t.Helper()
	ca, rogue := pki.NewCA(t, "the test's CA"), pki.NewCA(t, "another CA")
	c, err := kserve.Prepare(kserve.Options{Brokers: 1, Settings: []string{
		"listener.security.protocol.map=OPEN:PLAINTEXT,LOGIN:SASL_SSL,UNSIGNED:SASL_SSL,MUTUAL:SSL", "inter.broker.listener.name=OPEN",
		"ssl.keystore.location=" + ca.Issue(t, "broker", net.IPv4(127, 0, 0, 1)).File, "ssl.truststore.location=" + ca.CertFile,
		"ssl.client.auth=required", "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"listener.name.login.sasl.oauthbearer.jwks.endpoint.url=file:" + pki.Write(t, pki.KeySet()),
		"sasl.oauthbearer.expected.issuer=tests", "sasl.oauthbearer.expected.audience=kafka",
		"listener.name.unsigned.sasl.oauthbearer.allow.unsecured=true",
		// Only these may do anything, so an attempt that works has the right principal.
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users=User:ANONYMOUS;User:alice;User:stored;User:CN=carol",
	}})
	must.NoError(t, err)
	addrs, err := c.ReservePorts(3)
	must.NoError(t, err)
	login, unsigned, mutual, n := addrs[0], addrs[1], addrs[2], c.Node(1)
	n.Command = append(n.Command, "--log-level", "debug", "--user", "alice:"+alicePassword,
		"--listen", fmt.Sprintf("OPEN://%s,LOGIN://%s,UNSIGNED://%s,MUTUAL://%s", n.Addrs[0], login, unsigned, mutual))
	c.StartFor(t)

	ctx, admin := rig.Context(t), kadm.NewClient(clustertest.NewClient(t, c))
	_, err = admin.CreateTopic(ctx, 1, 1, nil, loginTopic)
	must.NoError(t, err)
	altered, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: "stored", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: storedPassword}})
	must.NoError(t, err)
	must.NoError(t, altered.Error())

	as := func(mechanism, user, secret, refusal string) attempt {
		return attempt{login, ca, nil, mechanism, user, secret, refusal}
	}
	g := &guarded{Cluster: c, unsigned: attempt{addr: unsigned, trusts: ca, mechanism: "OAUTHBEARER", user: "alice"}}
	g.attempts = map[string]attempt{
		"PLAIN":               as("PLAIN", "alice", alicePassword, ""),
		"SCRAM-SHA-256":       as("SCRAM-SHA-256", "alice", alicePassword, ""),
		"SCRAM-SHA-512":       as("SCRAM-SHA-512", "alice", alicePassword, ""),
		"a stored credential": as("SCRAM-SHA-256", "stored", storedPassword, ""),
		"a signed token":      as("OAUTHBEARER", "alice", pki.Token("alice", time.Now().Add(time.Hour)), ""),
		"a certificate":       {addr: mutual, trusts: ca, shows: ca.Issue(t, "carol")},

		"a wrong PLAIN password":   as("PLAIN", "alice", wrongPassword, `PLAIN as \"alice\": wrong password`),
		"a wrong SCRAM password":   as("SCRAM-SHA-512", "alice", wrongPassword, `SCRAM-SHA-512 as \"alice\": wrong password`),
		"an expired token":         as("OAUTHBEARER", "alice", pki.Token("alice", time.Now().Add(-time.Hour)), "expired"),
		"an untrusted certificate": {addr: mutual, trusts: ca, shows: rogue.Issue(t, "carol"), refusal: "certificate"},
		"distrust of the broker":   {addr: login, trusts: rogue, mechanism: "PLAIN", user: "alice", secret: alicePassword, refusal: "check that it trusts this broker's CA"},
	}
	return g
}

// try makes each attempt with a client that writes a record and reads it back, and checks the
// outcome, the broker's log, and that no secret can be had afterwards.
func (g *guarded) try(t *testing.T, roundTrip func(a attempt, value string) error) {
	t.Helper()
	for name, a := range g.attempts {
		err := roundTrip(a, rand.Text())
		if (err != nil) != (a.refusal != "") {
			t.Errorf("%s: %v", name, err)
		}
		if a.refusal != "" && !t.Failed() {
			clustertest.Eventually(t, func() error { return g.loggedRefusal(a) })
		}
	}
	g.assertNoSecret(t)
}

func (g *guarded) loggedRefusal(a attempt) error {
	log, err := g.Node(1).Log()
	for line := range strings.Lines(log) {
		if strings.Contains(line, "refusing a") && strings.Contains(line, "client=127.0.0.1:") && strings.Contains(line, a.refusal) {
			return nil
		}
	}
	return fmt.Errorf("the log has no refusal with %q (%w)", a.refusal, err)
}

func (g *guarded) assertNoSecret(t *testing.T) {
	t.Helper()
	exposed := map[string]string{}
	var err error
	exposed["the log"], err = g.Node(1).Log()
	must.NoError(t, err)
	described, err := kadm.NewClient(clustertest.NewClient(t, g.Cluster)).DescribeBrokerConfigs(rig.Context(t), 1)
	must.NoError(t, err)
	for _, setting := range described[0].Configs {
		exposed[setting.Key] = setting.MaybeValue()
	}
	must.NoError(t, filepath.WalkDir(g.Node(1).Dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := d.Info(); err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		data, _ := os.ReadFile(path) // a directory has none
		exposed[path] = string(data)
		return nil
	}))
	for place, text := range exposed {
		for name, a := range g.attempts {
			if a.secret != "" && strings.Contains(text, a.secret) {
				t.Errorf("%s has the secret of %s", place, name)
			}
		}
	}
}

func TestFranzGoLogsIn(t *testing.T) {
	t.Parallel()
	startGuarded(t).try(t, func(a attempt, value string) error {
		opts := []kgo.Opt{
			kgo.SeedBrokers(a.addr), kgo.DialTLSConfig(a.trusts.ClientConfig(a.shows)), kgo.RequestRetries(0),
			kgo.DefaultProduceTopic(loginTopic), kgo.ConsumeTopics(loginTopic),
		}
		switch auth := (kgoscram.Auth{User: a.user, Pass: a.secret}); a.mechanism {
		case "PLAIN":
			opts = append(opts, kgo.SASL(plain.Auth{User: a.user, Pass: a.secret}.AsMechanism()))
		case "SCRAM-SHA-256":
			opts = append(opts, kgo.SASL(auth.AsSha256Mechanism()))
		case "SCRAM-SHA-512":
			opts = append(opts, kgo.SASL(auth.AsSha512Mechanism()))
		case "OAUTHBEARER":
			opts = append(opts, kgo.SASL(oauth.Auth{Token: a.secret}.AsMechanism()))
		}
		client, err := kgo.NewClient(opts...)
		must.NoError(t, err)
		defer client.Close()
		ctx := rig.Context(t)
		if err := client.Ping(ctx); err != nil {
			return err
		}
		must.NoError(t, client.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
		return pollFor(ctx, client, value)
	})
}

func pollFor(ctx context.Context, client *kgo.Client, value string) error {
	for {
		fetches := client.PollFetches(ctx)
		for r := range fetches.RecordsAll() {
			if string(r.Value) == value {
				return nil
			}
		}
		if err := fetches.Err(); err != nil {
			return err
		}
	}
}

func TestSaramaLogsIn(t *testing.T) {
	t.Parallel()
	g := startGuarded(t)
	bare := g.attempts["PLAIN"]
	bare.mechanism = "PLAIN after handshake 0"
	g.attempts[bare.mechanism] = bare
	g.try(t, func(a attempt, value string) error {
		config := sarama.NewConfig()
		config.Metadata.Retry.Max, config.Producer.Return.Successes, config.Consumer.MaxWaitTime = 0, true, 20*time.Millisecond
		config.Net.TLS.Enable, config.Net.TLS.Config = true, a.trusts.ClientConfig(a.shows)
		login := &config.Net.SASL
		login.Enable, login.Mechanism = a.mechanism != "", sarama.SASLMechanism(a.mechanism)
		login.User, login.Password, login.TokenProvider = a.user, a.secret, fixedToken(a.secret)
		login.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient {
			return &saramaSCRAM{hash: map[string]scram.HashGeneratorFcn{"SCRAM-SHA-256": scram.SHA256, "SCRAM-SHA-512": scram.SHA512}[a.mechanism]}
		}
		if a == bare {
			login.Mechanism, login.Version, config.ApiVersionsRequest = "PLAIN", sarama.SASLHandshakeV0, false
		}
		client, err := sarama.NewClient([]string{a.addr}, config)
		if err != nil {
			return err
		}
		defer func() { must.NoError(t, client.Close()) }()
		producer, err := sarama.NewSyncProducerFromClient(client)
		must.NoError(t, err)
		_, offset, err := producer.SendMessage(&sarama.ProducerMessage{Topic: loginTopic, Value: sarama.StringEncoder(value)})
		must.NoError(t, err)
		must.NoError(t, producer.Close())
		consumer, err := sarama.NewConsumerFromClient(client)
		must.NoError(t, err)
		stream, err := consumer.ConsumePartition(loginTopic, 0, offset)
		must.NoError(t, err)
		if got := string((<-stream.Messages()).Value); got != value {
			t.Errorf("read %q, want %q", got, value)
		}
		return stream.Close()
	})
}

type fixedToken string

func (f fixedToken) Token() (*sarama.AccessToken, error) {
	return &sarama.AccessToken{Token: string(f)}, nil
}

type saramaSCRAM struct {
	*scram.ClientConversation
	hash scram.HashGeneratorFcn
}

func (s *saramaSCRAM) Begin(user, password, as string) error {
	client, err := s.hash.NewClient(user, password, as)
	if err == nil {
		s.ClientConversation = client.NewConversation()
	}
	return err
}

func TestNodesKnowEachOtherByTheirCertificates(t *testing.T) {
	t.Parallel()
	ca, loopback := pki.NewCA(t, "the test's CA"), net.IPv4(127, 0, 0, 1)
	settings := []string{
		"listener.security.protocol.map=PLAINTEXT:SSL,QUORUM:SSL", "controller.listener.names=QUORUM",
		"ssl.client.auth=required", "ssl.truststore.location=" + ca.CertFile,
	}
	c, err := kserve.Prepare(kserve.Options{Brokers: 3, Layout: kserve.Combined, Settings: settings})
	must.NoError(t, err)
	t.Cleanup(func() { must.NoError(t, c.Close()) })
	start := func(n *rig.Node, h *pki.Holder) {
		n.Command = append(n.Command, "--set", "ssl.keystore.location="+h.File, "--listen", "PLAINTEXT://"+n.Addrs[0])
		must.NoError(t, n.Start())
	}
	for _, n := range c.Nodes {
		start(n, ca.Issue(t, fmt.Sprint("node", n.ID), loopback))
	}
	ctx := rig.Context(t)
	for _, n := range c.Nodes {
		must.NoError(t, n.AwaitReadyLine(ctx))
	}

	carol := ca.Issue(t, "carol")
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...), kgo.DialTLSConfig(ca.ClientConfig(carol)))
	must.NoError(t, err)
	defer client.Close()
	clustertest.Eventually(t, func() error {
		_, err := kadm.NewClient(client).CreateTopic(ctx, 1, 3, map[string]*string{"min.insync.replicas": new("3")}, loginTopic)
		return err
	})
	must.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: loginTopic}).FirstErr())
	clustertest.AgreedBatches(t, c, loginTopic, 0, 3)

	impostor, err := kserve.AddBroker(c, settings...)
	must.NoError(t, err)
	start(impostor, carol)
	clustertest.Eventually(t, func() error {
		if clustertest.TimesLogged(t, c, `\"User:CN=carol\" is not known as a node`) == 0 {
			return fmt.Errorf("no voter has refused a client's certificate:\n%s", c.Logs())
		}
		return nil
	})
	brokers, err := kadm.NewClient(client).ListBrokers(ctx)
	if err != nil || len(brokers) != 3 {
		t.Errorf("the brokers are %v, %v", brokers, err)
	}
}
