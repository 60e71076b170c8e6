package scenario

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A term is a value as a script writes it: a word, a "string", a [list], a {struct} or a call(...).
type term struct {
	name  string // of the field, if it was written as name=value
	shape byte   // 0 for a word, else its opening character
	text  string // the word, the string, or the function
	items []term
}

func (t term) is(word string) bool { return t.shape == 0 && t.text == word }

// parseTerms reads the terms of a whole line.
func parseTerms(text string) ([]term, error) {
	p := termParser{text}
	return p.until("")
}

type termParser struct{ rest string }

func (p *termParser) until(closer string) (terms []term, err error) {
	for {
		p.rest = strings.TrimSpace(p.rest)
		if rest, closed := strings.CutPrefix(p.rest, closer); closed && (closer != "" || rest == "") {
			p.rest = rest
			return terms, nil
		}
		t, err := p.value()
		if rest, named := strings.CutPrefix(p.rest, "="); err == nil && named {
			name := t.text
			p.rest = rest
			t, err = p.value()
			t.name = name
		}
		if err != nil {
			return nil, err
		}
		terms = append(terms, t)
	}
}

func (p *termParser) value() (t term, err error) {
	if strings.HasPrefix(p.rest, `"`) {
		quoted, err := strconv.QuotedPrefix(p.rest)
		if err != nil {
			return t, fmt.Errorf("the string at %.30s is not closed, or has a bad escape", p.rest)
		}
		p.rest, t.shape = p.rest[len(quoted):], '"'
		t.text, err = strconv.Unquote(quoted)
		return t, err
	}
	end := strings.IndexAny(p.rest+" ", punctuation)
	t.text, p.rest = p.rest[:end], p.rest[end:]
	if p.rest != "" {
		if closer := map[byte]string{'[': "]", '{': "}", '(': ")"}[p.rest[0]]; closer != "" {
			t.shape, p.rest = p.rest[0], p.rest[1:]
			t.items, err = p.until(closer)
			return t, err
		}
	}
	switch {
	case t.text != "":
		return t, nil
	case p.rest == "":
		return t, errors.New("a bracket is not closed, or a value is missing")
	}
	return t, fmt.Errorf("expected a value at %.30q", p.rest)
}

// punctuation ends a word.
const punctuation = " \t[]{}()=\""
