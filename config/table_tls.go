package config

// These are the names, or the prefixes, of the TLS settings that code outside the table looks up.
const (
	keystore              = "ssl.keystore."
	keystoreKey           = keystore + "key"
	keystoreChain         = keystore + "certificate.chain"
	keyPassword           = "ssl.key.password"
	truststore            = "ssl.truststore."
	trustedCertificates   = truststore + "certificates"
	clientAuth            = "ssl.client.auth"
	EnabledProtocols      = "ssl.enabled.protocols"
	CipherSuites          = "ssl.cipher.suites"
	hostCheck             = "ssl.endpoint.identification.algorithm"
	PrincipalMappingRules = "ssl.principal.mapping.rules"
	engineFactory         = "ssl.engine.factory.class"
	principalBuilder      = "principal.builder.class"

	kafkaEngineFactory    = "org.apache.kafka.common.security.ssl.DefaultSslEngineFactory"
	kafkaPrincipalBuilder = "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder"
)

var tlsSettings = []setting{
	{name: keystore + "location", kind: text, def: null, dynamic: true, perListener: true,
		doc: "The file with a TLS listener's private key and certificate chain. New connections follow changes to the file."},
	{name: keystore + "type", kind: text, def: "JKS", dynamic: true, perListener: true,
		doc: "JKS, PKCS12 or PEM. Any other type stops the start. " +
			"kserve tells these three apart by the file's contents, whichever is named."},
	{name: keystore + "password", kind: password, def: null, dynamic: true, perListener: true,
		doc: "The password of a JKS or PKCS12 key store."},
	{name: keystoreKey, kind: password, def: null, dynamic: true, perListener: true,
		doc: "The private key as PEM text, in place of a key store file."},
	{name: keystoreChain, kind: password, def: null, dynamic: true, perListener: true,
		doc: "The certificates that go with " + keystoreKey + ", as PEM text."},
	{name: keyPassword, kind: password, def: null, dynamic: true, perListener: true,
		doc: "The password of an encrypted PEM key, or of a JKS key if it differs from the store's."},
	{name: truststore + "location", kind: text, def: null, dynamic: true, perListener: true,
		doc: "The file with the CAs that are trusted to sign the certificates of clients and other nodes. " +
			"New connections follow changes to the file."},
	{name: truststore + "type", kind: text, def: "JKS", dynamic: true, perListener: true,
		doc: "JKS, PKCS12 or PEM. Any other type stops the start. " +
			"kserve tells these three apart by the file's contents, whichever is named."},
	{name: truststore + "password", kind: password, def: null, dynamic: true, perListener: true,
		doc: "The password of the trust store. A JKS trust store can be read without it."},
	{name: trustedCertificates, kind: password, def: null, dynamic: true, perListener: true,
		doc: "The trusted CAs as PEM text, in place of a trust store file."},
	{name: clientAuth, kind: text, def: string(NoClientAuth), check: checkClientAuth, dynamic: true, perListener: true,
		doc: "Whether clients must show a trusted certificate (required), may show one (requested), or are not asked (none). " +
			"A SASL_SSL listener ignores this setting unless it is given under that listener's prefix."},
	{name: EnabledProtocols, kind: list, def: "TLSv1.2,TLSv1.3", check: checkProtocols, dynamic: true, perListener: true,
		doc: "The TLS versions to offer. Those before TLSv1.2 are never offered."},
	{name: CipherSuites, kind: list, dynamic: true, perListener: true,
		doc: "The only cipher suites to offer, by their IANA names; empty for Go's defaults. " +
			"TLSv1.3 is offered only if all three of its suites are listed."},
	{name: hostCheck, kind: text, def: "https", check: checkHostCheck, dynamic: true, perListener: true,
		doc: "With https, a node checks that the node it dials has a certificate for that host name. Empty turns the check off."},
	{name: PrincipalMappingRules, kind: text, def: "DEFAULT", perListener: true,
		doc: "How a client certificate's subject becomes a user name: " +
			"RULE:pattern/replacement/[L|U] or DEFAULT, with commas between them. The first that matches wins."},
	{name: engineFactory, kind: class, def: null, dynamic: true, perListener: true,
		doc: "Any class but Kafka's default stops the start of a node with a TLS listener, since kserve runs no Java."},
	{name: principalBuilder, kind: class, def: kafkaPrincipalBuilder, dynamic: true, perListener: true,
		doc: "Any class but Kafka's default stops the start of a node with a secured listener, since kserve runs no Java."},
}
