package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/config/source"
)

// This file judges the names that no row has. Most are only warned of. One that was meant to keep
// somebody out is refused, since the broker would otherwise run open while its owner thinks it closed.

var (
	// protectiveWords mark a name that asks a broker to restrict or protect something. Each matches from
	// the start of a word, and one that ends in a dot matches only the whole word.
	protectiveWords = []string{
		"authoriz", "authoris", "acl.", "acls.", "super.user", "superuser", "client.auth", "clientauth", "mtls.",
		"policy.class", "topic.policy", "interceptor.class.", "principal.builder",
		"fips.", "encrypt", "crl.", "ocsp.", "revocation", "ip.filter",
		"event.logger.enable", "event.router", "audit.log.enable", "schema.validation", "placement.constraints", "multitenant",
	}

	// otherComponents start the names that configure something which kserve does not run, and which
	// therefore lets nobody in, or a client that Kafka would run inside the broker.
	otherComponents = []string{
		"zookeeper.", "log4j", "ldap.", "kafka.rest.", "schema.registry.", "connect.", "producer.", "consumer.", "cruise.control.",
		"config.providers.", "rlmm.config.", "remote.log.metadata.",
		"confluent.metadata.", "confluent.http.", "confluent.metrics.", "confluent.telemetry.", "confluent.license",
		"confluent.balancer.", "confluent.cluster.link.", "confluent.security.event.logger.exporter.",
	}

	// clientWords mark a name under ssl. or sasl. that is a client's, as shared files and shells have them.
	// It gives a credential or chooses what to speak, and restricts nobody.
	clientWords = []string{
		"user", "pass", "pw", "secret", "credential", "token.", "mechanism.", "mechanisms.", "kerberos.", "login.",
		"ca.", "cafile.", "cert.", "certfile.", "certificate.", "key.", "keyfile.", "type.",
		"enable.", "enabled.", "verify.", "reject.", "check.", "insecure.",
		"host.", "port.", "brokers.", "bootstrap.", "client.id.", "method.",
	}

	// resourceWords mark a name that gives an application its topic or group, as KAFKA_AUTHORIZATION_TOPIC does.
	resourceWords = []string{"topic.", "topics.", "group."}
	// switchWords mark a name that switches something on or picks its code, whatever else it speaks of.
	switchWords = []string{"enable", "class.", "policy.", "provider", "require", "confluent."}
)

// checkUnknown refuses a name without a row if it stands for a security setting. The protocol
// has whatever any listener has. The error lacks a subject, and does not show the value.
func checkUnknown(name, value string, inUse Protocol) error {
	words := source.Dotted(name)
	if startsWithAny(words, otherComponents...) {
		return nil
	}
	// Where a listener's name ends cannot be told, so every ending is tried.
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

// misspelt returns the security setting that a name is a few slips away from, or "".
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
	return nearest(name, candidates)
}

// isNear compares two names without their dots, and allows a longer name more slips.
func isNear(name, known string) bool {
	name, known = strings.ReplaceAll(name, ".", ""), strings.ReplaceAll(known, ".", "")
	slips := min(1+len(known)/8, 3)
	return len(name) <= len(known)+slips && len(name) >= len(known)-slips && editDistance(name, known) <= slips
}

// isSecuritySetting reports whether a row decides who gets in, what they may do, or how their traffic is protected.
func isSecuritySetting(name string) bool {
	return startsWithAny(name, "ssl.", "sasl.", "security.", "max.connection") || strings.HasSuffix(name, ".policy.class.name") ||
		slices.Contains([]string{
			"authorizer.class.name", "super.users", "allow.everyone.if.no.acl.found", clusterSecret, JAASFile, principalBuilder,
			reauthInterval, "client.quota.callback.class",
		}, name)
}

func hasWord(name string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains("."+name+".", "."+word) })
}

// isOff reports whether a value switches off whatever its name stands for.
func isOff(value string) bool {
	return slices.Contains([]string{"", "false", "no", "none", "off", "0"}, strings.ToLower(strings.TrimSpace(value)))
}
