package config

import (
	"errors"
	"slices"
	"strings"
)

// loginFrameBytes is the largest frame that a client may send before its login.
const loginFrameBytes = 64 << 10

// pluginSettings are those with which Kafka would restrict or protect something in a way that kserve cannot. Each
// accepts only the values that ask for no more protection than kserve gives.
var pluginSettings = []setting{
	{name: "create.topic.policy.class.name", kind: class, def: null, check: noPlugin("limit who creates topics with ACLs"),
		doc: "Any class stops the start, since kserve runs no Java."},
	{name: "alter.config.policy.class.name", kind: class, def: null, check: noPlugin("limit who alters settings with ACLs"),
		doc: "Any class stops the start, since kserve runs no Java."},
	{name: "client.quota.callback.class", kind: class, def: null, check: noPlugin("set quotas with kafka-configs"),
		doc: "Any class stops the start, since kserve runs no Java."},
	{name: "security.providers", kind: text, def: null, check: noPlugin("accept Go's cryptography"),
		doc: "Any class stops the start, since kserve runs no Java."},
	{name: "ssl.provider", kind: text, def: null, dynamic: true, check: noPlugin("accept Go's TLS", "SunJSSE"),
		doc: "Any provider but SunJSSE stops the start."},
	{name: "ssl.keymanager.algorithm", kind: text, def: "SunX509", dynamic: true,
		check: noPlugin("name the key with "+keystore+"location", javaManagers...),
		doc:   "Any algorithm but Java's own stops the start."},
	{name: "ssl.trustmanager.algorithm", kind: text, def: "PKIX", dynamic: true,
		check: noPlugin("name the CAs with "+truststore+"location", javaManagers...),
		doc:   "Any algorithm but Java's own stops the start."},
	{name: "sasl.server.max.receive.size", kind: integer, def: "524288", check: admitsLoginFrames,
		doc: "A client may send frames of 64 KiB before its login, so a lower limit stops the start."},
}

// javaManagers are the names under which Java's own key and trust managers go.
var javaManagers = []string{"PKIX", "SunPKIX", "IbmPKIX", "X509", "X.509", "SunX509", "NewSunX509", "IbmX509"}

// noPlugin returns a check that accepts an empty value, or the name of one of Java's built-in implementations. instead
// is the remedy for any other.
func noPlugin(instead string, builtIn ...string) func(parsed) error {
	return func(p parsed) error {
		if p.text == "" || slices.ContainsFunc(builtIn, func(name string) bool { return strings.EqualFold(name, p.text) }) {
			return nil
		}
		return errors.New("cannot be honoured, as kserve loads no Java classes: remove it, and " + instead)
	}
}

func admitsLoginFrames(p parsed) error {
	if p.number < loginFrameBytes {
		return errors.New("cannot be honoured, as a client may send 65536 bytes before its login: raise it to that, or remove it")
	}
	return nil
}
