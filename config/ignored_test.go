package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/config/source"
)

// ignoredSafely gives the reason for each ignored setting that sounds as if it protected something.
var ignoredSafely = map[string]string{
	"delegation.token.master.key": "without its successor, no delegation token lets anybody in",

	"sasl.kerberos.kinit.cmd sasl.kerberos.min.time.before.relogin sasl.kerberos.ticket.renew.jitter " +
		"sasl.kerberos.ticket.renew.window.factor": "they only say when and how a node renews its own tickets",

	"sasl.login.connect.timeout.ms sasl.login.read.timeout.ms sasl.login.refresh.buffer.seconds sasl.login.refresh.min.period.seconds " +
		"sasl.login.refresh.window.factor sasl.login.refresh.window.jitter sasl.login.retry.backoff.max.ms sasl.login.retry.backoff.ms " +
		"sasl.oauthbearer.assertion.algorithm sasl.oauthbearer.assertion.claim.aud sasl.oauthbearer.assertion.claim.exp.seconds " +
		"sasl.oauthbearer.assertion.claim.iss sasl.oauthbearer.assertion.claim.jti.include sasl.oauthbearer.assertion.claim.nbf.seconds " +
		"sasl.oauthbearer.assertion.claim.sub sasl.oauthbearer.assertion.file sasl.oauthbearer.assertion.private.key.file " +
		"sasl.oauthbearer.assertion.private.key.passphrase sasl.oauthbearer.assertion.template.file " +
		"sasl.oauthbearer.client.credentials.client.id sasl.oauthbearer.client.credentials.client.secret " +
		"sasl.oauthbearer.jwt.retriever.class sasl.oauthbearer.scope sasl.oauthbearer.token.endpoint.url": "a node fetches no token",

	"sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms sasl.oauthbearer.jwks.endpoint.retry.backoff.ms": "they only pace retries",

	"sasl.oauthbearer.scope.claim.name":          "Kafka's own authorizer reads no scope",
	"ssl.protocol":                               "ssl.enabled.protocols says what a listener offers",
	"ssl.secure.random.implementation":           "the system's own generator is used",
	"ssl.allow.dn.changes ssl.allow.san.changes": "they bind only whoever may alter the trust store too",
	"transaction.partition.verification.enable":  "transactions are always verified",

	"group.share.dlq.manager.class.name group.share.persister.class.name": "share groups use kserve's own",

	"remote.log.metadata.manager.class.name remote.log.metadata.manager.class.path remote.log.storage.manager.class.name " +
		"remote.log.storage.manager.class.path": "nothing is copied to a plugin's store",
}

func TestNoSettingThatProtectsIsIgnoredUnnoticed(t *testing.T) {
	protects := regexp.MustCompile(`ssl|tls|sasl|secur|auth|acl|princip|polic|class|plugin|provider|` +
		`token|secret|passw|crypt|verif|allow|deny|user`)
	var reviewed []string
	for names := range ignoredSafely {
		reviewed = append(reviewed, strings.Fields(names)...)
	}
	ignored := slices.DeleteFunc(brokerNames(), func(name string) bool {
		s := plainSetting(name)
		return s.hasEffect() || s.check != nil
	})
	ignored = append(ignored, retiredNames...)
	for _, name := range ignored {
		s := rowOrUnknown(name)
		if (protects.MatchString(name) || s.kind == class || s.kind == password) && !slices.Contains(reviewed, name) {
			t.Errorf("%s is ignored: honour it, refuse it in pluginSettings, or say in ignoredSafely why it protects nothing", name)
		}
	}
	for _, name := range reviewed {
		if !slices.Contains(ignored, name) {
			t.Errorf("%s is not ignored: take it out of ignoredSafely", name)
		}
	}
}

const (
	withTLS    = "listeners=SSL://a:1 ssl.keystore.location=k ssl.truststore.location=t "
	withSASL   = "listeners=SASL_PLAINTEXT://a:1 sasl.user.u=p "
	withACLs   = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer "
	sharedFile = "controller.quorum.voters=9@c:5 controller.listener.names=CONTROLLER cluster.secret=0123456789abcdef " +
		"listener.security.protocol.map=CONTROLLER:SSL,MY_OUT:SSL,OTHER:SASL_SSL,SSL:SSL ssl.keystore.location=k " +
		"ssl.truststore.location=t "
	onlyBroker     = sharedFile + "process.roles=broker listeners=MY_OUT://a:1 "
	onlyController = sharedFile + "process.roles=controller node.id=9 listeners=CONTROLLER://c:5 "
)

func TestASecuritySettingThatNothingReadsStopsTheStart(t *testing.T) {
	for _, tc := range []struct{ base, pairs, want string }{
		{"", "create.topic.policy.class.name=x.Y alter.config.policy.class.name=x.Y client.quota.callback.class=x.Y", "loads no Java"},
		{withTLS, "security.providers=x.Y ssl.provider=BCJSSE ssl.trustmanager.algorithm=Spiffe " +
			"listener.name.ssl.ssl.keymanager.algorithm=Spiffe",
			"loads no Java"},
		{withACLs, "principal.builder.class=x.Y", "Java class"},
		{withSASL, "sasl.server.max.receive.size=65535", "cannot be honoured"},
		{"", "max.connections.per.ip.overrides=bad.example:0", "must give IP addresses"},
		{"max.connections.per.ip=50 ", "max.connections.per.ip.overrides=bad.example:49", "must give IP addresses"},

		{withTLS, "listener.name.sll.ssl.client.auth=required listener.name.sasl_ssl.ssl.client.auth=required " +
			"listener.name.x.max.connections=1",
			"listener that does not exist: name one of SSL,"},
		{onlyBroker, "listener.name.ssl.ssl.client.auth=required " +
			"listener.name.my.ssl.client.auth=required", "listener that does not exist"},
		{onlyController, "listener.name.controler.ssl.client.auth=required", "listener that does not exist"},
		{withSASL, "listener.name.sasl_plaintext.scram-sha256.connections.max.reauth.ms=1 " +
			"listener.name.sasl_plaintext.plian.sasl.jaas.config=hunter2 " +
			"listener.name.sasl_plaintext.plain.sasl.oauthbearer.expected.issuer=i", "mechanism that does not exist"},
		{withSASL, "listener.name.sasl_plaintext.plain.sasl.enabled.mechanisms=PLAIN", "cannot be set for one mechanism"},
		{withTLS, "listener.name.ssl.super.users=User:a listener.name.ssl.max.connections.per.ip=1 listener.name.ssl." + withACLs,
			"cannot be set for one listener"},
		{"", "listener.name.plaintext.ssl.client.auth=required", "listener PLAINTEXT is PLAINTEXT"},
		{"", "ssl.client.auth=required sasl.enabled.mechanisms=PLAIN", "has no listener that"},

		{"", "ssl.enabled=true tls.enabled=true enable.tls=1 use.ssl=yes ssl=true tls=auto listener=SSL://hunter2:1 " +
			"lsteners=PLAINTEXT://a:1,sasl_ssl://a:2 advertised.listener=SSL://a:1", "asks for TLS"},
		{withSASL, "ssl.enabled=true", "asks for TLS"},
		{"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,OUT:SSL ", "listener=OUT://a:1", "asks for TLS"},
		{"", "sasl.enabled=true auth.enabled=true security.enabled=true listener=SASL_PLAINTEXT://a:1", "asks for logins"},
		{withTLS, "sasl.enabled=true", "asks for logins"},

		{"", "ssl.client.auht=hunter2 SSL.CLIENT_AUTH=hunter2 ssl.clientauth=hunter2 listener.name.ssl.client.auth=hunter2 " +
			"listeners.name.a.ssl.client.auth=hunter2 kafka.ssl.client.auth=hunter2", "looks like the security setting ssl.client.auth"},
		{"", "authoriser.class.name=hunter2 super.user=hunter2 allow.everyone.if.no.acl.fond=false " +
			"cluster.secrte=hunter2 sasl.uesr.al=hunter2 " +
			"sasl.enable.mechanisms=hunter2 create.topics.policy.class.name=hunter2 delete.topics.enable=false max.connection.per.ip=1",
			"looks like the security setting"},
		{withTLS, "ssl.truststore.locaton=hunter2 listener.name.ssl.enabled.protocols=hunter2 " +
			"listener.name.ssl.SSL.ENABLED.PROTOCOLS=hunter2", "looks like the security setting"},
		{"", "authorizer.class=hunter2 acl.enable=true enable.fips=true broker.interceptor.class=hunter2 " +
			"rsm.config.encryption.enabled=true topic.acl.enable=yes topic.encryption=true create.topic.policy=hunter2 " +
			"confluent.authorizer.access.rule.providers=hunter2 " +
			"confluent.security.event.logger.enable=true", "ignores no security setting"},
		{withTLS, "ssl.ciphers=hunter2 ssl.crl.location=hunter2 tls.min.version=hunter2 ssl.require.cert=true " +
			"listener.name.ssl.ssl.ciphers=hunter2",
			"ignores no security setting"},
		{withSASL, "sasl.oauthbearer.audience=hunter2", "ignores no security setting"},
		{withSASL, "listener.name.sasl_plaintext.sasl.user.al=hunter2", "is not known"},
	} {
		for pair := range strings.FieldsSeq(tc.pairs) {
			name, _, _ := strings.Cut(pair, "=")
			_, _, err := LoadChecked(given(tc.base + pair))
			if err == nil || !strings.Contains(err.Error(), tc.want) || !strings.Contains(err.Error(), name) ||
				strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %v, want %q", pair, err, tc.want)
			}
		}
	}
}

func TestWhatSharedFilesHarmlesslyCarryIsAccepted(t *testing.T) {
	const ofOthers = "security.protocol=SSL sasl.mechanism=PLAIN sasl.username=u sasl.password=p ssl.ca.location=c ssl.key.location=k " +
		"ssl.enabled=false ssl.store.pw=p sasl.kerberos.keytab=k client.sasl.mechanism=PLAIN client.listener.name=C acl.enable=false " +
		"zookeeper.set.acl=true zookeeper.ssl.keystore.location=k producer.ssl.truststore.location=t interceptor.classes=x.Y " +
		"metric.reporters=x.Y confluent.metrics.reporter.sasl.jaas.config=j confluent.license.topic.replication.factor=1 " +
		"confluent.security.event.logger.exporter.kafka.topic.replicas=1 confluent.security.event.logger.enable=false " +
		"confluent.ssl.truststore.location=t kafka.rest.client.security.protocol=SSL delete.topics.enable=true " +
		"create.topic.policy.class.name= ssl.provider=SunJSSE ssl.keymanager.algorithm=PKIX ssl.secure.random.implementation=SHA1PRNG " +
		"sasl.server.max.receive.size=65536 listener.name.gone.num.network.threads=1 super.users=User:a"
	const ofApplications = "audit.topic=a audit.enabled=true topic.authorization=a acl.group.id=g revocation.topic.name=r " +
		"ssl.port=9093 sasl.bootstrap.servers=a:1 sasl.oauthbearer.client.id=c sasl.oauthbearer.method=oidc"
	const forEach = "listener.name.controller.ssl.client.auth=required listener.name.my.out.ssl.client.auth=required " +
		"listener.name.other.scram.sha.512.sasl.jaas.config=j listener.name.OTHER.gssapi.sasl.jaas.config=j"
	for _, pairs := range []string{
		ofOthers, withTLS + ofOthers, withSASL + ofOthers, onlyBroker + forEach, onlyController + forEach,
		ofApplications, withTLS + ofApplications, withSASL + ofApplications,
		onlyController + "listener.name.ssl.ssl.client.auth=required",
		"listeners=PLAINTEXT://a:1 ssl.client.auth=required sasl.enabled.mechanisms=PLAIN listener.name.plaintext.ssl.client.auth=none",
		"listeners=PLAINTEXT://a:1,C://a:2 controller.listener.names=C listener.name.c.plain.sasl.jaas.config=j",
		withTLS + "ssl.enabled=true tls.enabled=true auth.enabled=true listener=SSL://a:1", withSASL + "sasl.enabled=true",
		"listener=PLAINTEXT://a:1 tls=off zookeeper.sasl.enabled=true metrics.ssl.enabled=true bootstrap.servers=SSL://a:1 enabled=true",
		"ssl.keystore.locaton=k ssl.ciphers=c sasl.region=r",
		"max.connections.per.ip=50 max.connections.per.ip.overrides=app.example:50",
	} {
		_, _, err := LoadChecked(given(pairs))
		if err != nil {
			t.Errorf("%s: %v", pairs, err)
		}
	}
}

func TestAnUnknownNameIsShownUnlessItMayBeASecret(t *testing.T) {
	for v, shown := range map[source.Value]bool{
		{Name: "superusers", Text: "User:a", Origin: "$KAFKA_SUPERUSERS"}: true,
		{Name: "flavour", Text: "a", Origin: "$KAFKA_FLAVOUR"}:            true,
		{Name: "listener", Text: "a:1", Origin: "--set"}:                  true,
		{Name: "NUM_PARTITIONS", Text: "1", Origin: "f:1"}:                true,
		{Name: "hunter2", Text: "", Origin: "f:1"}:                        false,
		{Name: "MIIE.v+Q/", Text: "", Origin: "f:1"}:                      false,
	} {
		_, warnings, err := Load([]source.Value{v})
		said := fmt.Sprint(warnings, err)
		if strings.Contains(said, source.Quote(v.Name)) != shown || strings.Contains(said, "not shown") == shown {
			t.Errorf("%s: said %s", v.Name, said)
		}
	}
}

func TestTheStrongerSourceWinsHoweverItSpellsAListener(t *testing.T) {
	for _, spellings := range [][2]string{{"MY_OUT", "my.out"}, {"my.out", "MY_OUT"}, {"my.out", "my_out"}} {
		n := mustLoad(t, onlyBroker+"listener.name."+spellings[0]+".ssl.client.auth=none "+
			"listener.name."+spellings[1]+".ssl.client.auth=required")
		if !n.RequiresCertificate("MY_OUT") {
			t.Errorf("%s beat the later %s", spellings[0], spellings[1])
		}
	}
}

func TestASecuritySettingThatNothingReadsIsNotStored(t *testing.T) {
	for pair := range strings.FieldsSeq("ssl.client.auht=required listener.name.ssl.SSL_CLIENT_AUTH=required ssl.provider=BCJSSE " +
		"listener.name.ssl.ssl.trustmanager.algorithm=Spiffe create.topic.policy.class.name=x.Y confluent.authorizer.acl.topic=t") {
		name, value, _ := strings.Cut(pair, "=")
		_, err := AlterBroker(nil, settingTo(name, value))
		if err == nil {
			t.Errorf("%s was stored", pair)
		}
		_, err = AlterBroker(Overrides{name: value}, []Alteration{{Name: name, Op: 1}})
		if err != nil {
			t.Errorf("%s cannot be deleted: %v", pair, err)
		}
	}
	for _, tc := range []struct {
		base, name, value string
		others            []string
		stored            bool
	}{
		{withTLS, "listener.name.ssl.ssl.client.auth", "required", nil, true},
		{withTLS, "listener.name.sll.ssl.client.auth", "required", nil, false},
		{withTLS, "ssl.client.auth", "required", nil, true},
		{withSASL, "ssl.client.auth", "required", nil, false},
		{withSASL, "listener.name.sasl_plaintext.ssl.client.auth", "required", nil, false},
		{withTLS, "listener.name.ssl.max.connections.per.ip", "1", nil, false},
		{withTLS, "listener.name.out.max.connections", "1", []string{"OUT"}, true},
		{withTLS, "listener.name.uot.max.connections", "1", []string{"OUT"}, false},
	} {
		err := mustLoad(t, tc.base).CheckListeners(settingTo(tc.name, tc.value), tc.others)
		if (err == nil) != tc.stored {
			t.Errorf("%+v: %v", tc, err)
		}
	}
}

func TestAVariableThatAPlaceholderReadsIsNoUnknownSetting(t *testing.T) {
	t.Setenv("KAFKA_SSL_STORE", "s")
	variable := valuesOf(t, []string{"KAFKA_SSL_STORE=s"})
	const provider = "config.providers=env config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider "
	for location, starts := range map[string]bool{"${env:KAFKA_SSL_STORE}": true, "k": false} {
		_, _, err := Load(append(given(withTLS+provider+"ssl.keystore.location="+location), variable...))
		if (err == nil) != starts {
			t.Errorf("%s: %v", location, err)
		}
	}
}
