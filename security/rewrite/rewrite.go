// Package rewrite matches and replaces text as Java's regular expressions do. Kafka's rules for the names of
// certificates and of Kerberos principals are written in Java's notation.
//
// It is part of the broker's insides and may change in any release.
package rewrite

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Pattern is a regular expression with its replacement.
type Pattern struct {
	anywhere *regexp.Regexp
	// whole is the expression for all of a text, and atEnd for nothing but the end of one.
	whole, atEnd *regexp.Regexp
	template     string // for Regexp.Expand
}

// Compile returns the pattern for an expression in RE2's syntax, and a replacement in Java's.
func Compile(expression, replacement string) (*Pattern, error) {
	var forms [3]*regexp.Regexp
	for i, form := range []string{`%s`, `\A(?:%s)\z`, `(?s:.)(?:%s)\z`} {
		var err error
		forms[i], err = regexp.Compile(fmt.Sprintf(form, expression))
		if err != nil {
			return nil, fmt.Errorf("%w; patterns are RE2, without lookarounds and backreferences", err)
		}
	}
	template, err := expandTemplate(forms[0], replacement)
	return &Pattern{forms[0], forms[1], forms[2], template}, err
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

// MatchesWhole reports whether the pattern matches all of a text.
func (p *Pattern) MatchesWhole(text string) bool { return p.whole.MatchString(text) }

// ReplaceFirst replaces the first match, if there is one.
func (p *Pattern) ReplaceFirst(text string) string {
	m := p.anywhere.FindStringSubmatchIndex(text)
	if m == nil {
		return text
	}
	return string(p.anywhere.ExpandString([]byte(text[:m[0]]), p.template, text, m)) + text[m[1]:]
}

// ReplaceAll replaces every match.
func (p *Pattern) ReplaceAll(text string) string {
	replaced := p.anywhere.ReplaceAllString(text, p.template)
	// Unlike Go, Java also replaces an empty match right after another: .* matches twice.
	if matches := p.anywhere.FindAllStringIndex(text, -1); len(matches) > 0 {
		last := matches[len(matches)-1]
		if last[0] < last[1] && last[1] == len(text) {
			tail := text[len(text)-1:]
			if m := p.atEnd.FindStringSubmatchIndex(tail); m != nil {
				m[0] = m[1]
				replaced = string(p.atEnd.ExpandString([]byte(replaced), p.template, tail, m))
			}
		}
	}
	return replaced
}

// InCase applies the last letter of a rule: L for lower case, U for upper case, or "" for neither.
func InCase(name, letterCase string) string {
	switch letterCase {
	case "L":
		return strings.ToLower(name)
	case "U":
		return strings.ToUpper(name)
	}
	return name
}
