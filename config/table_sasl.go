package config

// UserPrefix starts the name of a setting whose value is the password of the user named by the rest.
const UserPrefix = "sasl.user."

func userRow(name string) *setting {
	return &setting{name: name, kind: password, def: null, byName: true,
		doc: "The password of a user who may log in with PLAIN or SCRAM on every SASL listener."}
}

// These are the names of the SASL settings that code outside the table looks up.
const (
	EnabledMechanisms    = "sasl.enabled.mechanisms"
	JAASConfig           = "sasl.jaas.config"
	JAASFile             = "java.security.auth.login.config"
	InterBrokerMechanism = "sasl.mechanism.inter.broker.protocol"
	ControllerMechanism  = "sasl.mechanism.controller.protocol"

	// Bitnami's variables, such as KAFKA_INTER_BROKER_USER, give these four.
	interBrokerUser     = "sasl.inter.broker.user"
	interBrokerPassword = "sasl.inter.broker.password"
	controllerUser      = "sasl.controller.user"
	controllerPassword  = "sasl.controller.password"

	JWKSURL          = "sasl.oauthbearer.jwks.endpoint.url"
	JWKSRefresh      = "sasl.oauthbearer.jwks.endpoint.refresh.ms"
	ExpectedAudience = "sasl.oauthbearer.expected.audience"
	ExpectedIssuer   = "sasl.oauthbearer.expected.issuer"
	AllowAnyAudience = "sasl.oauthbearer.allow.unverified.audience"
	AllowAnyIssuer   = "sasl.oauthbearer.allow.unverified.issuer"
	AllowUnsecured   = "sasl.oauthbearer.allow.unsecured"
	SubjectClaim     = "sasl.oauthbearer.sub.claim.name"
	TokenClockSkew   = "sasl.oauthbearer.clock.skew.seconds"

	KerberosServiceName = "sasl.kerberos.service.name"
	KerberosRules       = "sasl.kerberos.principal.to.local.rules"
	KerberosConfigFile  = "java.security.krb5.conf"

	ServerHandler  = "sasl.server.callback.handler.class"
	ClientHandler  = "sasl.client.callback.handler.class"
	LoginHandler   = "sasl.login.callback.handler.class"
	LoginClass     = "sasl.login.class"
	TokenValidator = "sasl.oauthbearer.jwt.validator.class"

	// KafkaSecurityPackage is the Java package of Kafka's own login modules and handlers.
	KafkaSecurityPackage = "org.apache.kafka.common.security."
	ownClassOnly         = "May name only one of Kafka's own classes, since kserve runs no Java."
)

// None of these is dynamic, though some are in Kafka. The metadata must not hold users' passwords, and the other
// settings would be of no use without the passwords.
var saslSettings = []setting{
	{name: EnabledMechanisms, kind: list, def: GSSAPI, perListener: true,
		doc: "Which of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER and GSSAPI a SASL listener offers. If unset, " +
			"it offers the first three if there is a sasl.user.NAME, and otherwise the mechanisms that have settings."},
	{name: JAASConfig, kind: password, def: null, perListener: true,
		doc: "A JAAS entry. It lists the users of PLAIN, names the keytab for GSSAPI, " +
			"and holds the login that this node uses with other nodes."},
	{name: JAASFile, kind: text, def: null, byName: true, internal: true,
		doc: "A JAAS file. A listener without sasl.jaas.config uses its section LISTENER.KafkaServer, or else KafkaServer."},
	{name: InterBrokerMechanism, kind: text, def: GSSAPI, perListener: true,
		doc: "The mechanism with which this broker logs in to other brokers. " +
			"If unset, it is the first enabled mechanism whose JAAS entry holds a login."},
	{name: ControllerMechanism, kind: text, def: GSSAPI, perListener: true,
		doc: "The mechanism with which this node logs in to the controllers. " +
			"If unset, it is the first enabled mechanism whose JAAS entry holds a login."},
	{name: interBrokerUser, kind: text, def: "user", byName: true, internal: true,
		doc: "The user that goes with sasl.inter.broker.password."},
	{name: interBrokerPassword, kind: password, def: null, byName: true, internal: true,
		doc: "The password with which brokers log in to each other, if the inter-broker listener has no JAAS entry. " +
			"That listener accepts it for PLAIN. For SCRAM, a new cluster stores it as a credential."},
	{name: controllerUser, kind: text, def: "controller_user", byName: true, internal: true,
		doc: "The user that goes with sasl.controller.password."},
	{name: controllerPassword, kind: password, def: null, byName: true, internal: true,
		doc: "The password with which nodes log in to the controllers. It works as sasl.inter.broker.password does."},

	{name: JWKSURL, kind: text, def: null, perListener: true,
		doc: "The https, http or file URL of the keys that sign OAUTHBEARER tokens."},
	{name: JWKSRefresh, kind: long, def: "3600000", check: atLeast(0), perListener: true,
		doc: "How long the signing keys are cached. The first login after that time makes the broker read them again."},
	{name: ExpectedAudience, kind: list, perListener: true,
		doc: "A signed token must be meant for one of these audiences."},
	{name: ExpectedIssuer, kind: text, def: null, perListener: true,
		doc: "A signed token must come from this issuer."},
	{name: AllowAnyAudience, kind: boolean, def: "false", perListener: true,
		doc: "Whether a listener with signing keys may start without an expected audience. It then accepts tokens for any audience."},
	{name: AllowAnyIssuer, kind: boolean, def: "false", perListener: true,
		doc: "Whether a listener with signing keys may start without an expected issuer. It then accepts tokens from any issuer."},
	{name: SubjectClaim, kind: text, def: "sub", perListener: true,
		doc: "The claim of a token that holds the user's name."},
	{name: TokenClockSkew, kind: integer, def: "30", check: atLeast(0), perListener: true,
		doc: "How far the clock of a signed token's issuer may differ from the broker's."},
	{name: AllowUnsecured, kind: boolean, def: "false", perListener: true, internal: true,
		doc: "Whether a listener without signing keys takes unsigned tokens, with which anybody can claim any name."},

	{name: KerberosServiceName, kind: text, def: null, perListener: true,
		doc: "The first part of the other nodes' Kerberos principals. If unset, it is the first part of this node's."},
	{name: KerberosRules, kind: list, def: "DEFAULT", perListener: true,
		doc: "The rules that turn a client's Kerberos principal into a user's name. The first rule that matches wins."},
	{name: KerberosConfigFile, kind: text, def: null, byName: true, internal: true,
		doc: "The krb5.conf that gives the default realm, the clock skew and the KDCs. If unset, it is /etc/krb5.conf."},

	{name: ServerHandler, kind: class, def: null, perListener: true, doc: ownClassOnly},
	{name: ClientHandler, kind: class, def: null, perListener: true, doc: ownClassOnly},
	{name: LoginHandler, kind: class, def: null, perListener: true, doc: ownClassOnly},
	{name: LoginClass, kind: class, def: null, perListener: true, doc: ownClassOnly},
	{name: TokenValidator, kind: class, def: KafkaSecurityPackage + "oauthbearer.DefaultJwtValidator",
		perListener: true, doc: ownClassOnly},
}
