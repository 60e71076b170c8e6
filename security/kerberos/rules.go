package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/security/rewrite"
)

// Rules turn a principal into a user's name, as Kafka's sasl.kerberos.principal.to.local.rules does, so that ACLs
// written for Kafka name the same users.
type Rules []rule

// rule is RULE:[PARTS:FORMAT](FILTER)s/PATTERN/REPLACEMENT/g/L, in which all after the bracket is optional. The zero
// value is DEFAULT.
type rule struct {
	text         string
	parts        int
	format       string
	filter       *rewrite.Pattern
	substitution *rewrite.Pattern
	global       bool
	letterCase   string
}

// ParseRules reads the items of the setting.
func ParseRules(items []string) (Rules, error) {
	var rules Rules
	for _, item := range items {
		r, err := parseRule(strings.TrimSpace(item))
		if err != nil {
			return nil, fmt.Errorf("has a rule that kserve cannot follow, %s: %w", source.Quote(item), err)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func parseRule(text string) (r rule, err error) {
	if text == "DEFAULT" {
		return rule{}, nil
	}
	m := regexp.MustCompile(`^RULE:\[(\d):([^\]]*)\](\([^)]*\))?(s/([^/]*)/([^/]*)/(g?))?/?([LU]?)$`).FindStringSubmatch(text)
	if m == nil {
		return rule{}, errors.New("write DEFAULT or RULE:[PARTS:FORMAT](FILTER)s/PATTERN/REPLACEMENT/, with commas between the rules")
	}
	parts, format, filter, substitutes, pattern, replacement := m[1], m[2], m[3], m[4] != "", m[5], m[6]
	r = rule{text: text, parts: int(parts[0] - '0'), format: format, global: m[7] != "", letterCase: m[8]}
	for _, reference := range regexp.MustCompile(`\$\d*`).FindAllString(format, -1) {
		if len(reference) != len("$0") || int(reference[1]-'0') > r.parts {
			return rule{}, fmt.Errorf("its format has %s: write $0 for the realm, and up to $%d for the parts", reference, r.parts)
		}
	}
	if filter != "" {
		r.filter, err = rewrite.Compile(filter, "")
	}
	if substitutes && err == nil {
		r.substitution, err = rewrite.Compile(pattern, replacement)
	}
	return r, err
}

// userOf returns the name that the first matching rule gives to a principal.
func (rules Rules) userOf(p principal, defaultRealm string) (string, error) {
	// A separator within a part would let one principal pass for another in a rule's format.
	hasSeparator := func(text string) bool { return strings.ContainsAny(text, "/@") }
	if len(p.parts) == 0 || len(p.parts) > 2 || hasSeparator(p.realm) || slices.ContainsFunc(p.parts, hasSeparator) {
		return "", errors.New("the principal is neither NAME@REALM nor NAME/HOST@REALM")
	}
	for _, r := range rules {
		user, matches := r.apply(p, defaultRealm)
		switch {
		case !matches:
		case user == "" || hasSeparator(user):
			return "", fmt.Errorf("%s makes %.100q of the principal, but a user's name must not be empty or have a / or an @",
				cmp.Or(r.text, "DEFAULT"), user)
		default:
			return user, nil
		}
	}
	return "", fmt.Errorf("no rule of sasl.kerberos.principal.to.local.rules matches the principal: "+
		"add one, as DEFAULT matches only the realm %s", defaultRealm)
}

func (r rule) apply(p principal, defaultRealm string) (user string, matches bool) {
	if r.text == "" {
		return p.parts[0], p.realm == defaultRealm
	}
	if len(p.parts) != r.parts {
		return "", false
	}
	references := []string{"$0", p.realm}
	for i, part := range p.parts {
		references = append(references, "$"+strconv.Itoa(i+1), part)
	}
	user = strings.NewReplacer(references...).Replace(r.format)
	switch {
	case r.filter != nil && !r.filter.MatchesWhole(user):
		return "", false
	case r.substitution != nil && r.global:
		user = r.substitution.ReplaceAll(user)
	case r.substitution != nil:
		user = r.substitution.ReplaceFirst(user)
	}
	return rewrite.InCase(user, r.letterCase), true
}
