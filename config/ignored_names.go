package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/config/source"
)

// This file decides about unknown names. Most get only a warning. A name that was meant to keep somebody out is
// refused, because the broker would otherwise be open while its owner believes it protected.

var (
	// protectiveWords mark a name that asks a broker to restrict or protect something. Each matches from
	// the start of a word, and one that ends in a dot matches only the whole word.
	protectiveWords = []string{
		"authoriz", "authoris", "acl.", "acls.", "super.user", "superuser", "client.auth", "clientauth", "mtls.",
		"policy.class", "topic.policy", "interceptor.class.", "principal.builder",
		"fips.", "encrypt", "crl.", "ocsp.", "revocation", "ip.filter",
		"event.logger.enable", "event.router", "audit.log.enable", "schema.validation", "placement.constraints", "multitenant",
	}

	// otherComponents are the prefixes of settings for things that kserve does not run, such as ZooKeeper or the
	// clients that Kafka embeds. Ignoring those settings lets nobody in.
	otherComponents = []string{
		"zookeeper.", "log4j", "ldap.", "kafka.rest.", "schema.registry.", "connect.", "producer.", "consumer.", "cruise.control.",
		"config.providers.", "rlmm.config.", "remote.log.metadata.",
		"confluent.metadata.", "confluent.http.", "confluent.metrics.", "confluent.telemetry.", "confluent.license",
		"confluent.balancer.", "confluent.cluster.link.", "confluent.security.event.logger.exporter.",
	}

	// clientWords mark a name under ssl. or sasl. as a client's setting, which shared files and shells often hold.
	// Such a setting gives a credential or chooses a protocol, and restricts nobody.
	clientWords = []string{
		"user", "pass", "pw", "secret", "credential", "token.", "mechanism.", "mechanisms.", "kerberos.", "login.",
		"ca.", "cafile.", "cert.", "certfile.", "certificate.", "key.", "keyfile.", "type.",
		"enable.", "enabled.", "verify.", "reject.", "check.", "insecure.",
		"host.", "port.", "brokers.", "bootstrap.", "client.id.", "method.",
	}

	// resourceWords mark a name that gives an application its topic or group, as KAFKA_AUTHORIZATION_TOPIC does.
	resourceWords = []string{"topic.", "topics.", "group."}
	// switchWords mark a name that switches something on or picks a class, even if it also has one of resourceWords.
	switchWords = []string{"enable", "class.", "policy.", "provider", "require", "confluent."}
)

// checkUnknown refuses an unknown name if it stands for a security setting. inUse is from [Security.InUse]. The error
// lacks a subject, and does not show the value.
func checkUnknown(name, value string, inUse Protocol) error {
	words := source.Dotted(name)
	if startsWithAny(words, otherComponents...) {
		return nil
	}
	// A listener's name may contain dots, so every suffix of the name is tried as the setting.
	endings := []string{words}
	rest, scoped := strings.CutPrefix(words, listenerPrefix)
	scoped = scoped || startsWithAny(words, "listener", "kafka.", "cfg.")
	for scoped && strings.Contains(rest, ".") {
		_, rest, _ = strings.Cut(rest, ".")
		endings = append(endings, rest)
	}
	// The listener's name may also have been left out.
	for _, ending := range append([]string{strings.TrimPrefix(words, listenerPrefix)}, endings...) {
		meant := misspelt(ending, value)
		if meant != "" && (inUse.TLS || !strings.HasPrefix(meant, "ssl.") || meant == clientAuth || meant == autoTLS) {
			return fmt.Errorf("is not known, and looks like the security setting %s: correct it, or remove it", meant)
		}
	}
	namesResource := hasWord(words, resourceWords) && !hasWord(words, switchWords) && !strings.EqualFold(strings.TrimSpace(value), "true")
	protects := hasWord(words, protectiveWords) && !isOff(value) && !namesResource
	if protects || slices.ContainsFunc(endings, inUse.wouldConfigure) {
		return errors.New("is not known, and kserve ignores no security setting: correct it, or remove it; " + brokerHint(name))
	}
	return nil
}

// wouldConfigure reports whether a name is meant for the TLS or SASL that a broker has.
func (p Protocol) wouldConfigure(name string) bool {
	_, rest, _ := strings.Cut(name, ".")
	ours := p.TLS && startsWithAny(name, "ssl.", "tls.") || p.SASL && strings.HasPrefix(name, "sasl.")
	return ours && (!hasWord(rest, clientWords) || hasWord(rest, []string{"require", "need"}))
}

// misspelt returns the security setting that a name is a few typos away from, or "".
func misspelt(name, value string) string {
	words := strings.Split(name, ".")
	if len(words) > 2 && words[0] != "ssl" && isNear(words[0]+words[1], UserPrefix) {
		return UserPrefix + "NAME"
	}
	candidates := []string{protocolMap}
	if strings.EqualFold(strings.TrimSpace(value), "false") {
		candidates = append(candidates, "delete.topic.enable")
	}
	for _, rows := range brokerTables() {
		for i := range rows {
			if isSecuritySetting(rows[i].name) {
				candidates = append(candidates, rows[i].name)
			}
		}
	}
	candidates = slices.DeleteFunc(candidates, func(candidate string) bool { return !isNear(name, candidate) })
	return Nearest(name, candidates)
}

// isNear reports whether two names differ by a few typos at most. It ignores dots, and allows more typos in a longer
// name.
func isNear(name, known string) bool {
	name, known = strings.ReplaceAll(name, ".", ""), strings.ReplaceAll(known, ".", "")
	slips := min(1+len(known)/8, 3)
	return len(name) <= len(known)+slips && len(name) >= len(known)-slips && editDistance(name, known) <= slips
}

// isSecuritySetting reports whether a row decides who gets in, what they may do, or how their traffic is protected.
func isSecuritySetting(name string) bool {
	return startsWithAny(name, "ssl.", "sasl.", "security.", "max.connection", "delegation.token.") ||
		strings.HasSuffix(name, ".policy.class.name") ||
		slices.Contains([]string{
			"authorizer.class.name", "super.users", "allow.everyone.if.no.acl.found", clusterSecret, JAASFile, KerberosConfigFile,
			principalBuilder, reauthInterval, "client.quota.callback.class",
		}, name)
}

func hasWord(name string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains("."+name+".", "."+word) })
}

// isOff reports whether a value switches off whatever its name stands for.
func isOff(value string) bool {
	return slices.Contains([]string{"", "false", "no", "none", "off", "0"}, strings.ToLower(strings.TrimSpace(value)))
}
