package config

// UserPrefix starts the name of a setting whose value is the password of the user named by the rest.
const UserPrefix = "sasl.user."

func userRow(name string) *setting {
	return &setting{name: name, kind: password, def: null, byName: true,
		doc: "The password of a user who may log in with PLAIN or SCRAM on every SASL listener."}
}

const (
	enabledMechanisms    = "sasl.enabled.mechanisms"
	jaasConfig           = "sasl.jaas.config"
	jaasFile             = "java.security.auth.login.config"
	interBrokerMechanism = "sasl.mechanism.inter.broker.protocol"
	controllerMechanism  = "sasl.mechanism.controller.protocol"

	// Bitnami's variables, such as KAFKA_INTER_BROKER_USER, give these four.
	interBrokerUser     = "sasl.inter.broker.user"
	interBrokerPassword = "sasl.inter.broker.password"
	controllerUser      = "sasl.controller.user"
	controllerPassword  = "sasl.controller.password"

	jwksURL          = "sasl.oauthbearer.jwks.endpoint.url"
	jwksRefresh      = "sasl.oauthbearer.jwks.endpoint.refresh.ms"
	expectedAudience = "sasl.oauthbearer.expected.audience"
	expectedIssuer   = "sasl.oauthbearer.expected.issuer"
	anyAudience      = "sasl.oauthbearer.allow.unverified.audience"
	anyIssuer        = "sasl.oauthbearer.allow.unverified.issuer"
	allowUnsecured   = "sasl.oauthbearer.allow.unsecured"
	subjectClaim     = "sasl.oauthbearer.sub.claim.name"
	tokenClockSkew   = "sasl.oauthbearer.clock.skew.seconds"

	serverHandler  = "sasl.server.callback.handler.class"
	clientHandler  = "sasl.client.callback.handler.class"
	loginHandler   = "sasl.login.callback.handler.class"
	loginClass     = "sasl.login.class"
	tokenValidator = "sasl.oauthbearer.jwt.validator.class"

	// kafkaSecurity is the Java package of Kafka's own login modules and handlers.
	kafkaSecurity = "org.apache.kafka.common.security."
	ownClassOnly  = "May name only one of Kafka's own classes, since kserve runs no Java."
)

// None of these is dynamic, though some are in Kafka: the metadata must not hold users' passwords,
// and the others make sense only together with those.
var saslSettings = []setting{
	{name: enabledMechanisms, kind: list, def: gssapi, perListener: true,
		doc: "Which of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER a SASL listener offers. " +
			"Unless set, it is the first three if there is a sasl.user.NAME, and otherwise those that have settings."},
	{name: jaasConfig, kind: password, def: null, perListener: true,
		doc: "A JAAS entry, with the users of PLAIN and this node's own login to the others."},
	{name: jaasFile, kind: text, def: null, byName: true, internal: true,
		doc: "A JAAS file, whose section LISTENER.KafkaServer or KafkaServer stands in for sasl.jaas.config."},
	{name: interBrokerMechanism, kind: text, def: gssapi, perListener: true,
		doc: "The mechanism with which this broker logs in to the others. Unless set, it is the first enabled one whose JAAS entry holds a login."},
	{name: controllerMechanism, kind: text, def: gssapi, perListener: true,
		doc: "The mechanism with which this node logs in to the controllers. Unless set, it is the first enabled one whose JAAS entry holds a login."},
	{name: interBrokerUser, kind: text, def: "user", byName: true, internal: true,
		doc: "The user that goes with sasl.inter.broker.password."},
	{name: interBrokerPassword, kind: password, def: null, byName: true, internal: true,
		doc: "The brokers' login to each other, where the listener has no JAAS entry. PLAIN takes it there; for SCRAM, a new cluster stores it."},
	{name: controllerUser, kind: text, def: "controller_user", byName: true, internal: true,
		doc: "The user that goes with sasl.controller.password."},
	{name: controllerPassword, kind: password, def: null, byName: true, internal: true,
		doc: "The nodes' login to the controllers, in the same way as sasl.inter.broker.password."},

	{name: jwksURL, kind: text, def: null, perListener: true,
		doc: "The https, http or file URL of the keys that sign OAUTHBEARER tokens."},
	{name: jwksRefresh, kind: long, def: "3600000", check: atLeast(0), perListener: true,
		doc: "The age at which a login makes the broker read the signing keys again."},
	{name: expectedAudience, kind: list, perListener: true,
		doc: "A signed token must be meant for one of these audiences."},
	{name: expectedIssuer, kind: text, def: null, perListener: true,
		doc: "A signed token must come from this issuer."},
	{name: anyAudience, kind: boolean, def: "false", perListener: true,
		doc: "Whether a listener with signing keys may start with no expected audience, and take tokens that are meant for anybody."},
	{name: anyIssuer, kind: boolean, def: "false", perListener: true,
		doc: "Whether a listener with signing keys may start with no expected issuer, and take the tokens of any."},
	{name: subjectClaim, kind: text, def: "sub", perListener: true,
		doc: "The claim of a token that holds the user's name."},
	{name: tokenClockSkew, kind: integer, def: "30", check: atLeast(0), perListener: true,
		doc: "How far the clock of a signed token's issuer may be from the broker's."},
	{name: allowUnsecured, kind: boolean, def: "false", perListener: true, internal: true,
		doc: "Whether a listener without signing keys takes unsigned tokens, with which anybody can claim any name."},

	{name: serverHandler, kind: class, def: null, perListener: true, doc: ownClassOnly},
	{name: clientHandler, kind: class, def: null, perListener: true, doc: ownClassOnly},
	{name: loginHandler, kind: class, def: null, perListener: true, doc: ownClassOnly},
	{name: loginClass, kind: class, def: null, perListener: true, doc: ownClassOnly},
	{name: tokenValidator, kind: class, def: kafkaSecurity + "oauthbearer.DefaultJwtValidator", perListener: true, doc: ownClassOnly},
}
