// Package jaas reads Java's login configuration: the value of sasl.jaas.config, and JAAS files.
//
// It is part of the broker's insides and may change in any release.
package jaas

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kserve-broker/kserve/base/textfile"
	"github.com/kserve-broker/kserve/config/source"
)

// Entry is one login module with its options: MODULE FLAG NAME=VALUE ... ;
type Entry struct {
	Module  string
	Options map[string]string
}

// Parse reads the value of sasl.jaas.config. It takes what Java takes, and forgives a missing
// last semicolon. Any word may be a password, so an error gives a position and quotes nothing.
func Parse(content string) ([]Entry, error) {
	s := &scanner{content: content}
	entries, err := s.entries()
	if err == nil && s.more() {
		err = s.expected("the class of a login module")
	}
	return entries, err
}

// MaxFileBytes bounds a JAAS file. It has room for some 20,000 users.
const MaxFileBytes = 1 << 20

// ParseFile checks a JAAS file, a series of NAME { ENTRIES };, and returns the text of each
// section's entries under its dotted name.
func ParseFile(content string) (map[string]string, error) {
	s := &scanner{content: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content)}
	sections := map[string]string{}
	for s.more() {
		name, ok := s.word()
		if !ok || !s.take("{") {
			return nil, s.expected("the start of a section, such as KafkaServer {, or of a comment, which is //,")
		}
		start := s.at
		if _, err := s.entries(); err != nil {
			return nil, err
		}
		if _, twice := sections[source.Dotted(name)]; twice {
			return nil, s.expected("no second section of the same name to end")
		}
		sections[source.Dotted(name)] = s.content[start:s.at]
		if !s.take("}") {
			return nil, s.expected("the } that ends a section")
		}
		s.take(";")
	}
	return sections, nil
}

type scanner struct {
	content string
	at      int
	// undecoded says that the scanner has stopped at a word with bytes that are not UTF-8.
	undecoded bool
}

// entries reads up to the end of the text or of a section.
func (s *scanner) entries() ([]Entry, error) {
	var entries []Entry
	for !s.atEnd() {
		module, ok := s.word()
		if !ok {
			return nil, s.expected("the class of a login module")
		}
		if flag, _ := s.word(); !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(flag)) {
			return nil, s.expected("the word required, after the class of a login module,")
		}
		e := Entry{module, map[string]string{}}
		for !s.take(";") && !s.atEnd() {
			name, ok := s.word()
			if !ok || !s.take("=") {
				return nil, s.expected(`NAME="VALUE" or a semicolon`)
			}
			e.Options[name], ok = s.word()
			if !ok {
				return nil, s.expected("a value, between quotes on one line,")
			}
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (s *scanner) rest() string { return s.content[s.at:] }

func (s *scanner) atEnd() bool { return !s.more() || s.rest()[0] == '}' }

// more skips spaces and comments, and reports whether anything is left.
func (s *scanner) more() bool {
	for {
		rest := strings.TrimLeftFunc(s.rest(), isBlank)
		s.at = len(s.content) - len(rest)
		switch {
		case strings.HasPrefix(rest, "//"):
			_, rest, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(rest, "/*"):
			_, rest, _ = strings.Cut(rest[2:], "*/")
		default:
			return rest != ""
		}
		s.at = len(s.content) - len(rest)
	}
}

// isBlank includes the byte order mark, which files that were joined with cat have in the middle.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

func (s *scanner) take(mark string) bool {
	found := s.more() && strings.HasPrefix(s.rest(), mark)
	if found {
		s.at += len(mark)
	}
	return found
}

// word reads a bare or a quoted word.
func (s *scanner) word() (string, bool) {
	if !s.more() {
		return "", false
	}
	start, read := s.at, s.bare
	if strings.ContainsAny(s.rest()[:1], `"'`) {
		read = s.quoted
	}
	word, ok := read()
	if !textfile.Valid(s.content[start:s.at]) {
		s.at, s.undecoded = start, true
		return "", false
	}
	return word, ok
}

func (s *scanner) bare() (string, bool) {
	rest := s.rest()
	// Curly quotes, which come from copying a web page, must not become part of a password.
	n := strings.IndexFunc(rest+" ", func(r rune) bool { return isBlank(r) || strings.ContainsRune(`=;{}"'“”‘’`, r) })
	s.at += n
	return rest[:n], n > 0
}

func (s *scanner) quoted() (string, bool) {
	var word strings.Builder
	mark, rest := s.rest()[0], s.rest()[1:]
	for rest != "" && rest[0] != '\n' {
		switch {
		case rest[0] == mark:
			s.at = len(s.content) - len(rest) + 1
			return word.String(), true
		case rest[0] == '\\' && len(rest) > 1:
			r, n := unescape(rest[1:])
			word.WriteRune(r)
			rest = rest[1+n:]
		default:
			word.WriteByte(rest[0])
			rest = rest[1:]
		}
	}
	return "", false
}

// unescape reads what follows a backslash as Java's StreamTokenizer does: a control character's
// letter, an octal number below 256, or any other character standing for itself.
func unescape(s string) (r rune, size int) {
	if i := strings.IndexByte("abfnrtv", s[0]); i >= 0 {
		return rune("\a\b\f\n\r\t\v"[i]), 1
	}
	for ; size < min(3, len(s)) && s[size] >= '0' && s[size] <= '7' && r < 256/8; size++ {
		r = r*8 + rune(s[size]-'0')
	}
	if size == 0 {
		return utf8.DecodeRuneInString(s)
	}
	return r, size
}

func (s *scanner) expected(what string) error {
	before := s.content[:s.at]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	place := fmt.Sprintf("line %d, column %d", 1+strings.Count(before, "\n"), 1+utf8.RuneCountInString(line))
	if s.undecoded {
		return fmt.Errorf("at %s, %w", place, textfile.ErrEncoding)
	}
	return fmt.Errorf("expected %s at %s", what, place)
}
