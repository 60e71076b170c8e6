package certs

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/security/rewrite"
)

// principalRules turns the subject of a certificate into a user name, as Kafka's
// ssl.principal.mapping.rules does, so that ACLs written for Kafka name the same users.
type principalRules []principalRule

// principalRule is one RULE, or with no pattern DEFAULT.
type principalRule struct {
	pattern    *rewrite.Pattern
	letterCase string // "L", "U" or ""
}

// parsePrincipalRules reads the value of ssl.principal.mapping.rules.
func parsePrincipalRules(text string) (principalRules, error) {
	const part = `((?:[^/\\]|\\.)*)/`
	next := regexp.MustCompile(`^(?:DEFAULT|(RULE):` + part + part + `([LU]?))\s*(?:,|$)`)
	var rules principalRules
	for {
		text = strings.TrimLeft(text, ", \t\r\n")
		if text == "" {
			return rules, nil
		}
		m := next.FindStringSubmatch(text)
		if m == nil {
			return nil, fmt.Errorf("cannot be read from %s on: "+
				"write DEFAULT or RULE:pattern/replacement/, with L or U after it to change the case", source.Quote(text))
		}
		text = text[len(m[0]):]
		rule := principalRule{letterCase: m[4]}
		if m[1] != "" {
			var err error
			rule.pattern, err = rewrite.Compile(m[2], m[3])
			if err != nil {
				return nil, fmt.Errorf("has a rule that kserve cannot follow, %s: %w", source.Quote(m[0]), err)
			}
		}
		rules = append(rules, rule)
	}
}

// apply returns the name that the first matching rule gives to a subject.
func (rules principalRules) apply(subject string) (name string, matched bool) {
	for _, r := range rules {
		switch {
		case r.pattern == nil:
			return subject, true
		case r.pattern.MatchesWhole(subject):
			return rewrite.InCase(r.pattern.ReplaceAll(subject), r.letterCase), true
		}
	}
	return "", false
}
