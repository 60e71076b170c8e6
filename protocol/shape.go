package protocol

import (
	"strconv"
	"strings"
)

// A shape says where a request's lists and tagged fields lie, so that they can be counted before
// kmsg, which trusts every count, allocates for them. The version table writes shapes like this:
//
//	8        that many bytes             [X]     a list of X
//	s        a string                    {X Y}   a structure; the request itself is one
//	b        bytes                       ?{X}    a structure that may be absent
//	X@3+     only from version 3         #1:X    the tagged field 1, which kmsg knows
//	X@0-2    only in versions 0 to 2
type shape struct {
	kind   byte    // 0 for fixed bytes, or the character that stands for it
	number int     // the fixed size, or the tag
	parts  []shape // a structure's fields; otherwise at most one
}

// parseShape returns a request's shape at one version. A test holds every shape to what kmsg writes.
func parseShape(text string, version int16) shape {
	p := shapeParser{"{" + text + "}", int(version)}
	return p.shape()
}

type shapeParser struct {
	rest    string
	version int
}

func (p *shapeParser) shape() (s shape) {
	if n, ok := p.number(); ok {
		return shape{number: n}
	}
	s.kind, p.rest = p.rest[0], p.rest[1:]
	switch s.kind {
	case '#':
		s.number, _ = p.number()
		p.skip(":")
		s.parts = []shape{p.shape()}
	case '?', '[':
		s.parts = []shape{p.shape()}
		if s.kind == '[' {
			p.skip("]")
		}
	case '{':
		for !p.skip("}") {
			if field := p.shape(); p.inVersion() {
				s.parts = append(s.parts, field)
			}
			p.skip(" ")
		}
	}
	return s
}

// inVersion reads the versions of a field, if it has any.
func (p *shapeParser) inVersion() bool {
	if !p.skip("@") {
		return true
	}
	low, _ := p.number()
	high := p.version
	if !p.skip("+") && p.skip("-") {
		high, _ = p.number()
	}
	return low <= p.version && p.version <= high
}

func (p *shapeParser) skip(text string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, text)
	return found
}

func (p *shapeParser) number() (int, bool) {
	rest := strings.TrimLeft(p.rest, "0123456789")
	n, err := strconv.Atoi(p.rest[:len(p.rest)-len(rest)])
	p.rest = rest
	return n, err == nil
}
