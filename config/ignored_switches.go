package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/config/source"
)

// This file decides about unknown names that would turn TLS or SASL on in other servers, such as ssl.enabled. They are
// harmless on a node that already has what they ask for.

// switchFillers are the words that may stand around the name of a protection in such a switch.
var switchFillers = []string{
	"enable", "enabled", "use", "require", "required", "force", "enforce", "on", "only",
	"kafka", "cfg", "server", "broker", "listener", "listeners",
}

// switchSubjects returns the protections that a name switches on, or nil if it speaks of anything else.
func switchSubjects(name string) []string {
	subjects := slices.DeleteFunc(strings.Split(source.Dotted(name), "."),
		func(word string) bool { return slices.Contains(switchFillers, word) })
	for _, word := range subjects {
		if !slices.Contains([]string{"ssl", "tls", "sasl", "auth", "authentication", "security"}, word) {
			return nil
		}
	}
	return subjects
}

// checkSwitch refuses an unknown name that asks for a protection which no listener has. The protocols
// are those of listener.security.protocol.map. The error lacks a subject, and does not show the value.
func checkSwitch(name, value string, protocols map[string]string, inUse Protocol) error {
	if isOff(value) || startsWithAny(source.Dotted(name), otherComponents...) {
		return nil
	}
	asked := append(switchSubjects(name), listenerSubjects(name, value, protocols)...)
	asks := func(words ...string) bool {
		return slices.ContainsFunc(asked, func(word string) bool { return slices.Contains(words, word) })
	}
	switch {
	case asks("ssl", "tls") && !inUse.TLS:
		return errors.New("is not known, and asks for TLS, which no listener has: remove it, and make one of listeners SSL or SASL_SSL")
	case asks("sasl") && !inUse.SASL, asks("auth", "authentication", "security") && !inUse.SASL && !inUse.TLS:
		return errors.New("is not known, and asks for logins, which no listener does: " +
			"remove it, and make one of listeners SASL_PLAINTEXT or SASL_SSL")
	}
	return nil
}

// listenerSubjects returns the words of the protocols in a list of listeners whose setting is misspelt.
func listenerSubjects(name, value string, protocols map[string]string) (subjects []string) {
	words := source.Dotted(name)
	if !hasWord(words, []string{"listen"}) && !isNear(words, listeners) && !isNear(words, advertisedListeners) {
		return nil
	}
	for _, entry := range source.SplitList(value) {
		listener, _, named := strings.Cut(strings.ToUpper(strings.TrimSpace(entry)), "://")
		if named {
			subjects = append(subjects, strings.Split(source.Dotted(cmp.Or(protocols[listener], listener)), ".")...)
		}
	}
	return subjects
}
