package group

import (
	"fmt"
	"hash/fnv"
	"regexp"
	"regexp/syntax"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

const (
	// maxPatternSize bounds both the bytes of a regular expression and the instructions that it
	// compiles to, which repetition multiplies. It allows for some hundred names as alternatives.
	maxPatternSize = 8 << 10
	// maxPatterns bounds the different expressions in a group, since each is matched against every
	// topic whenever topics change.
	maxPatterns = 64
)

// topicPattern is a regular expression by which members subscribe. What it matches follows from
// the metadata, and so is not stored.
type topicPattern struct {
	expression  string
	subscribers int
	compiled    *regexp.Regexp // nil until it is needed
	// topics are the names that the expression matched when the shard's topicsVersion was seen.
	topics []string
	seen   uint64
}

// checkPattern refuses what is not an RE2 expression, or is too large.
func checkPattern(expression string) error {
	tooLarge := errcode.New(kerr.InvalidRegularExpression,
		"The subscription's regular expression is too large: the limit is %d bytes or steps.", maxPatternSize)
	if len(expression) > maxPatternSize {
		return tooLarge
	}
	var program *syntax.Prog
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err == nil {
		program, err = syntax.Compile(parsed.Simplify())
	}
	switch {
	case err != nil:
		return errcode.New(kerr.InvalidRegularExpression,
			"The subscription %q is not a regular expression in RE2 syntax: %v.", expression, err)
	case len(program.Inst) > maxPatternSize:
		return tooLarge
	}
	return nil
}

// matches reports whether the expression matches the whole of a name.
func (p *topicPattern) matches(topic string) bool {
	if p.compiled == nil {
		compiled, err := regexp.Compile(p.expression)
		if err != nil {
			return false // The expression was checked before it was stored, but perhaps by another release.
		}
		compiled.Longest()
		p.compiled = compiled
	}
	at := p.compiled.FindStringIndex(topic)
	return at != nil && at[0] == 0 && at[1] == len(topic)
}

func (g *consumerGroup) countPattern(expression string, n int) {
	p := g.patterns[expression]
	if p == nil {
		p = &topicPattern{expression: expression}
		g.patterns[expression] = p
	}
	p.subscribers += n
	if p.subscribers == 0 {
		delete(g.patterns, expression)
	}
}

// matchedTopics returns the names that one of the group's expressions matches, or nil if the group lacks the expression.
func (g *consumerGroup) matchedTopics(image *metadata.Image, expression string) []string {
	p := g.patterns[expression]
	if p == nil {
		return nil
	}
	if version := g.shard.topicsVersion; p.seen != version {
		p.topics, p.seen = nil, version
		for t := range image.Topics() {
			if p.matches(t.Name) {
				p.topics = append(p.topics, t.Name)
			}
		}
	}
	return p.topics
}

// patternView is a regular expression together with all that decides which topics a member may know of.
type patternView struct {
	pattern string
	client  Client // zero if the member may know of every topic
}

func (p *memberMetadata) view() patternView {
	if p.pattern == "" || p.client.Principal == "" {
		return patternView{pattern: p.pattern}
	}
	return patternView{p.pattern, Client{Host: p.client.Host, Principal: p.client.Principal}}
}

// views returns the names that each of the members' views shows.
func (g *consumerGroup) views(image *metadata.Image) map[patternView][]string {
	views := map[patternView][]string{}
	for _, m := range g.members {
		v := m.view()
		if _, done := views[v]; done {
			continue
		}
		names := g.matchedTopics(image, v.pattern)
		if v.client.Principal != "" {
			names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !g.shard.authorizer(image, v.client, name) })
		}
		views[v] = names
	}
	return views
}

// hashAuthorized returns a hash of which topics each principal may see. That can change while the topics of the whole group
// stay the same. It is 0 if no ACL applies to the members.
func hashAuthorized(views map[patternView][]string) (sum int64) {
	for v, names := range views {
		if v.client.Principal != "" {
			hash := fnv.New64a()
			fmt.Fprintf(hash, "%q %q", v, sortedNames(names))
			sum += int64(hash.Sum64())
		}
	}
	return sum
}
