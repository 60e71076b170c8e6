package certs

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/config/source"
)

// principalRules turns the subject of a certificate into a user name, as Kafka's
// ssl.principal.mapping.rules does, so that ACLs written for Kafka name the same users.
type principalRules []principalRule

// principalRule is one RULE, or with no pattern DEFAULT.
type principalRule struct {
	pattern *regexp.Regexp
	// whole is pattern for all of a subject, and atEnd for nothing but the end of one.
	whole, atEnd *regexp.Regexp
	template     string // for Regexp.Expand
	letterCase   string // "L", "U" or ""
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
		var rule principalRule
		if m[1] != "" {
			var err error
			rule, err = newPrincipalRule(m[2], m[3], m[4])
			if err != nil {
				return nil, fmt.Errorf("has a rule that kserve cannot follow, %s: %w", source.Quote(m[0]), err)
			}
		}
		rules = append(rules, rule)
	}
}

func newPrincipalRule(pattern, replacement, letterCase string) (principalRule, error) {
	var forms [3]*regexp.Regexp
	for i, form := range []string{`%s`, `\A(?:%s)\z`, `(?s:.)(?:%s)\z`} {
		var err error
		forms[i], err = regexp.Compile(fmt.Sprintf(form, pattern))
		if err != nil {
			return principalRule{}, fmt.Errorf("%w; patterns are RE2, without lookarounds and backreferences", err)
		}
	}
	template, err := expandTemplate(forms[0], replacement)
	return principalRule{forms[0], forms[1], forms[2], template, letterCase}, err
}

// expandTemplate translates a replacement from Java's notation into Go's.
func expandTemplate(pattern *regexp.Regexp, replacement string) (template string, err error) {
	tokens := regexp.MustCompile(`\\.|\$\d+|\$\{\w+\}|\$`)
	template = tokens.ReplaceAllStringFunc(replacement, func(token string) string {
		switch rest := token[1:]; {
		case token == `\$`:
			return "$$"
		case token[0] == '\\':
			return rest
		case rest == "" || rest[0] == '{' && pattern.SubexpIndex(strings.Trim(rest, "{}")) < 0:
			err = errors.New(`a $ in the replacement must name a group; write \$ for the sign itself`)
			return ""
		case rest[0] == '{':
			return token
		default:
			// As many digits as name a group do so. If none do, Kafka takes them as they stand.
			for n := len(rest); n > 0; n-- {
				if group, err := strconv.Atoi(rest[:n]); err == nil && group <= pattern.NumSubexp() {
					return "${" + strconv.Itoa(group) + "}" + rest[n:]
				}
			}
			return "$" + token
		}
	})
	return template, err
}

// apply returns the name that the first matching rule gives to a subject.
func (rules principalRules) apply(subject string) (name string, matched bool) {
	for _, r := range rules {
		switch {
		case r.pattern == nil:
			return subject, true
		case r.whole.MatchString(subject):
			return r.rewrite(subject), true
		}
	}
	return "", false
}

func (r principalRule) rewrite(subject string) string {
	name := r.pattern.ReplaceAllString(subject, r.template)
	// Unlike Go, Java also replaces an empty match right after another: .* matches twice.
	if matches := r.pattern.FindAllStringIndex(subject, -1); len(matches) > 0 {
		last := matches[len(matches)-1]
		if last[0] < last[1] && last[1] == len(subject) {
			tail := subject[len(subject)-1:]
			if m := r.atEnd.FindStringSubmatchIndex(tail); m != nil {
				m[0] = m[1]
				name = string(r.atEnd.ExpandString([]byte(name), r.template, tail, m))
			}
		}
	}
	switch r.letterCase {
	case "L":
		return strings.ToLower(name)
	case "U":
		return strings.ToUpper(name)
	}
	return name
}
