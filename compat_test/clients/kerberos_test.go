//go:build ecosystem

package clients_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/kdc"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/pki"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// kerberized is two nodes that have no secret, and log in to each other with Kerberos. Only the users kafka, alice and
// etl-job may do anything, so a client that works has the right principal.
type kerberized struct {
	*rig.Cluster
	t     *testing.T
	realm *kdc.Realm
	addr  string // of the first broker's listener for logins
}

const kerberosTopic = "kerberized"

func keytabEntry(realm *kdc.Realm, principal string) string {
	return fmt.Sprintf(`sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true `+
		`keyTab="%s" principal="%s@%s";`, realm.Keytab(principal), principal, kdc.Name)
}

func startKerberized(t *testing.T) *kerberized {
	realm := kdc.Start(t, "kafka/localhost", "kafka/127.0.0.1", "alice", "ETL/job", "mallory")
	c, err := kserve.Prepare(kserve.Options{Brokers: 2, Layout: kserve.Combined, Settings: []string{
		"listener.security.protocol.map=OPEN:PLAINTEXT,LOGIN:SASL_PLAINTEXT,QUORUM:SASL_PLAINTEXT",
		"inter.broker.listener.name=LOGIN", "controller.listener.names=QUORUM",
		"sasl.enabled.mechanisms=GSSAPI,SCRAM-SHA-256", "java.security.krb5.conf=" + realm.ConfigFile(),
		"listener.name.login.gssapi." + keytabEntry(realm, "kafka/localhost"),
		"listener.name.quorum.gssapi." + keytabEntry(realm, "kafka/127.0.0.1"),
		"sasl.kerberos.principal.to.local.rules=RULE:[2:$1-$2](ETL-.*)/L,DEFAULT", "delegation.token.secret.key=the-key-of-the-tokens",
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:kafka;User:alice;User:etl-job",
	}})
	must.NoError(t, err)
	logins := must.Value(c.ReservePorts(2))
	for i, n := range c.Nodes {
		named := strings.Replace(logins[i], "127.0.0.1", "localhost", 1)
		n.Command = append(n.Command, "--listen", "OPEN://"+n.Addrs[0]+",LOGIN://"+logins[i],
			"--set", "advertised.listeners=OPEN://"+n.Addrs[0]+",LOGIN://"+named)
		logins[i] = named
	}
	return &kerberized{c.StartFor(t), t, realm, logins[0]}
}

// kserve runs one of kserve's commands as a principal.
func (k *kerberized) kserve(principal, args string) (string, error) {
	line := append([]string{must.Value(kserve.Binary())}, strings.Fields(args)...)
	line = append(line, "-b", k.addr, "--kerberos-principal", principal, "--kerberos-keytab", k.realm.Keytab(principal))
	return rig.Run(rig.Context(k.t), k.realm.Command(line...))
}

func (k *kerberized) kcat(principal, stdin string, args ...string) (string, error) {
	line := []string{"kcat", "-F", os.DevNull, "-b", k.addr, "-t", kerberosTopic, "-X", "security.protocol=SASL_PLAINTEXT",
		"-X", "sasl.kerberos.principal=" + principal, "-X", "sasl.kerberos.keytab=" + k.realm.Keytab(principal)}
	cmd := k.realm.Command(append(line, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return rig.Run(rig.Context(k.t), cmd)
}

func (k *kerberized) javaLogin(principal string) string {
	return " --command-config " + pki.Write(k.t, "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=GSSAPI\nsasl.kerberos.service.name=kafka\n"+
		keytabEntry(k.realm, principal))
}

func TestClientsAndNodesLogInThroughAKDC(t *testing.T) {
	t.Parallel()
	k := startKerberized(t)
	// A write to this topic is acknowledged only if one broker has logged in to the other.
	_, err := k.kserve("alice", "topics create "+kerberosTopic+" --replication-factor 2 --config min.insync.replicas=2")
	must.NoError(t, err)

	t.Run("kcat", func(t *testing.T) {
		_, err := k.kcat("ETL/job", "from kcat", "-P")
		must.NoError(t, err)
		if got, err := k.kcat("alice", "", "-C", "-c", "1"); got != "from kcat\n" {
			t.Errorf("read %q: %v", got, err)
		}
		if _, err := k.kcat("mallory", "refused", "-P"); !strings.Contains(fmt.Sprint(err), "authorization failed") {
			t.Errorf("a user without rights: %v", err)
		}
	})
	t.Run("Sarama", k.saramaLogsIn)
	t.Run("Java", k.javaCreatesAndUsesAToken)
	t.Run("new keys", func(t *testing.T) {
		k.realm.NewKeys("kafka/localhost")
		clustertest.Eventually(t, func() error {
			_, err := k.kserve("alice", "topics list")
			return err
		})
	})
	t.Run("a host without a principal", func(t *testing.T) {
		if _, err := k.kserve("alice", "topics list --kerberos-service other"); !strings.Contains(fmt.Sprint(err), "PRINCIPAL_UNKNOWN") {
			t.Errorf("got %v", err)
		}
	})
}

func (k *kerberized) saramaLogsIn(t *testing.T) {
	config := sarama.NewConfig()
	config.Net.SASL.Enable, config.Net.SASL.Mechanism, config.Producer.Return.Successes = true, sarama.SASLTypeGSSAPI, true
	config.Net.SASL.GSSAPI = sarama.GSSAPIConfig{
		AuthType: sarama.KRB5_KEYTAB_AUTH, KeyTabPath: k.realm.Keytab("alice"), KerberosConfigPath: k.realm.ConfigFile(),
		ServiceName: "kafka", Username: "alice", Realm: kdc.Name, DisablePAFXFAST: true,
	}
	config.Net.ReadTimeout = 10 * time.Second
	producer, err := sarama.NewSyncProducer([]string{k.addr}, config)
	must.NoError(t, err)
	_, _, err = producer.SendMessage(&sarama.ProducerMessage{Topic: kerberosTopic, Value: sarama.StringEncoder("from Sarama")})
	must.NoError(t, err)
	must.NoError(t, producer.Close())
}

func (k *kerberized) javaCreatesAndUsesAToken(t *testing.T) {
	printed := new(transcript)
	jvm := startDriver(t, javaProgram("testdata/Tools.java"), printed, "java.security.krb5.conf="+k.realm.ConfigFile())
	tools, alice, job := &toolbox{t, k.addr, jvm, printed}, k.javaLogin("alice"), k.javaLogin("ETL/job")

	created := tools.run(kafka.DelegationTokens, "--create --max-life-time-period -1 --renewer-principal User:etl-job"+alice)
	fields := regexp.MustCompile(`(\S{22}) (\S{86}==) User:alice User:alice \[User:etl-job\]`).FindStringSubmatch(created.text)
	if fields == nil {
		t.Fatalf("the tool printed %s", created.text)
	}
	id, hmac := fields[1], fields[2]
	holder := " --command-config " + pki.Write(t, "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-256\n"+
		`sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="`+id+`" password="`+hmac+`" tokenauth="true";`)
	tools.run(kafka.Topics, "--list"+holder).is(kerberosTopic)
	standIn := func(login string) (string, error) {
		line := must.Value(kserve.Binary()) + " tool kafka-topics --list --bootstrap-server " + k.addr + login
		return rig.Run(rig.Context(t), k.realm.Command(strings.Fields(line)...))
	}
	for _, login := range []string{holder, job} {
		if got, err := standIn(login); got != kerberosTopic+"\n" {
			t.Errorf("kserve's kafka-topics printed %q: %v", got, err)
		}
	}

	tools.run(kafka.DelegationTokens, "--renew --renew-time-period 3600000 --hmac "+hmac+job).has("Completed renew operation")
	tools.run(kafka.DelegationTokens, "--describe --owner-principal User:alice"+job).has("Total number of tokens : 1", id)
	tools.run(kafka.DelegationTokens, "--describe"+k.javaLogin("mallory")).has("Total number of tokens : 0")
	tools.run(kafka.DelegationTokens, "--expire --expiry-time-period -1 --hmac "+hmac+alice).has("Completed expire operation")
	if _, err := standIn(holder); !strings.Contains(fmt.Sprint(err), "refused the login") {
		t.Errorf("a login with the deleted token: %v", err)
	}
	if logs := k.Logs(); strings.Contains(logs, hmac) || strings.Contains(logs, "the-key-of-the-tokens") {
		t.Error("a log has a secret")
	}
}
