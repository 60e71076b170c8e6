package seed

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/state"
)

const (
	// maxExpandedBytes bounds the size of a file with its aliases written out, where each node counts as its text plus
	// nodeBytes. A few lines of aliases could otherwise stand for gigabytes.
	maxExpandedBytes, nodeBytes = 4 * maxFileBytes, 16
	// maxDepth bounds nesting, and ends an alias that contains itself.
	maxDepth = 100
)

// reader takes values out of YAML nodes. It keeps the first error and goes on with zero values, so that the format can
// be written down without a check at each step. A nil node stands for a field that was left out.
type reader struct {
	file     string
	expanded int
	state    state.State
	err      error
}

func (r *reader) at(n *yaml.Node) state.Origin { return at(r.file, n.Line) }

func (r *reader) fail(err error) {
	r.err = cmp.Or(r.err, err)
}

func (r *reader) failf(n *yaml.Node, format string, args ...any) {
	if r.err == nil {
		r.err = r.at(n).Errorf(format, args...)
	}
}

// expand replaces the aliases under a node by what they stand for, within the bounds.
func (r *reader) expand(n *yaml.Node, depth int) {
	r.expanded += nodeBytes + len(n.Value)
	switch {
	case r.expanded > maxExpandedBytes:
		r.failf(n, "with its aliases written out, the file is too large: repeat less, or split it")
	case depth > maxDepth:
		r.failf(n, "this is nested more than %d deep, or contains itself", maxDepth)
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str":
		r.failf(n, "a seed has no YAML tags: put text that starts with ! in quotes")
	}
	for i := 0; i < len(n.Content) && r.err == nil; i++ {
		if n.Content[i].Kind == yaml.AliasNode {
			n.Content[i] = n.Content[i].Alias
		}
		r.expand(n.Content[i], depth+1)
	}
}

func isNull(n *yaml.Node) bool { return n == nil || n.ShortTag() == "!!null" }

// pair is one entry of a mapping.
type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's entries in the order written, followed by those that << merges in.
func (r *reader) pairs(n *yaml.Node, what string) (pairs []pair) {
	if isNull(n) {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		r.failf(n, "%s must be written as NAME: VALUE pairs", what)
		return nil
	}
	var merged []*yaml.Node
	lines := map[string]int{}
	for entry := range slices.Chunk(n.Content, 2) {
		key, value := entry[0], entry[1]
		switch first, taken := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			r.failf(key, "a name in %s must be text: put it in quotes", what)
		case taken:
			r.failf(key, "this name is already on line %d: keep one, or start a new item with a dash", first)
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = value.Content
		case key.ShortTag() == "!!merge":
			merged = entry[1:]
		default:
			pairs = append(pairs, pair{key, value})
		}
		lines[key.Value] = key.Line
	}
	for _, source := range merged {
		for _, p := range r.pairs(source, "what << merges") {
			if _, taken := lines[p.key.Value]; !taken {
				pairs, lines[p.key.Value] = append(pairs, p), p.key.Line
			}
		}
	}
	return pairs
}

// fields returns the values of a mapping that may have only the given keys.
func (r *reader) fields(n *yaml.Node, what string, keys ...string) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	for _, p := range r.pairs(n, what) {
		if name := p.key.Value; !slices.Contains(keys, name) && r.err == nil {
			shown := "key " + strconv.Quote(name[:min(len(name), 64)])
			if slices.Contains(keys, "password") {
				shown = "such key" // A slip of punctuation can turn a password into a key, so the key is not shown.
			}
			r.failf(p.key, "%s has no %s; the nearest is %s (of %s)", what, shown, config.Nearest(name, keys), strings.Join(keys, ", "))
		}
		fields[p.key.Value] = p.value
	}
	return fields
}

func (r *reader) list(n *yaml.Node, what string) []*yaml.Node {
	if isNull(n) {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		r.failf(n, "%s must be a list: start each item with a dash, or put them in [ ]", what)
		return nil
	}
	return n.Content
}

// text returns a scalar as it was written, whatever type YAML would give it.
func (r *reader) text(n *yaml.Node, what string) string {
	switch {
	case n == nil:
		return ""
	case isNull(n):
		r.failf(n, "%s has no value: give one, in quotes if it starts with punctuation", what)
	case n.Kind != yaml.ScalarNode:
		r.failf(n, "%s must be text: put it in quotes", what)
	}
	return n.Value
}

// required is like text, for a field of parent that must be present and not empty.
func (r *reader) required(parent, n *yaml.Node, what string) string {
	text := r.text(n, what)
	if text == "" {
		r.failf(parent, "%s is missing", what)
	}
	return text
}

// texts reads a list of scalars, or a single scalar.
func (r *reader) texts(n *yaml.Node, what string) (words []string) {
	if n == nil {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		return []string{r.text(n, what)}
	}
	for _, item := range n.Content {
		words = append(words, r.text(item, what))
	}
	return words
}

// number reads a whole number that is at least least. It returns least-1 if the field is left out.
func (r *reader) number(n *yaml.Node, what string, least int) int {
	if n == nil {
		return least - 1
	}
	number, err := strconv.ParseInt(r.text(n, what), 10, 32)
	if err != nil || int(number) < least {
		r.failf(n, "%s must be a whole number from %d, not %.40q", what, least, n.Value)
	}
	return int(number)
}

func (r *reader) boolean(n *yaml.Node, what string) bool {
	text := strings.ToLower(r.text(n, what))
	if n != nil && text != "true" && text != "false" {
		r.failf(n, "%s must be true or false", what)
	}
	return text == "true"
}

// data returns nil for null, a scalar's text, and anything else as JSON.
func (r *reader) data(n *yaml.Node) []byte {
	if isNull(n) {
		return nil
	}
	if n.Kind == yaml.ScalarNode {
		return []byte(n.Value)
	}
	var out bytes.Buffer
	r.writeJSON(&out, n)
	return out.Bytes()
}

// writeJSON writes a node as compact JSON. It keeps the order of keys and the digits of numbers. A scalar that is a
// number in YAML but not in JSON, such as 007, becomes a string.
func (r *reader) writeJSON(out *bytes.Buffer, n *yaml.Node) {
	switch {
	case n.Kind == yaml.MappingNode:
		out.WriteByte('{')
		for i, p := range r.pairs(n, "a value") {
			if i > 0 {
				out.WriteByte(',')
			}
			writeString(out, p.key.Value)
			out.WriteByte(':')
			r.writeJSON(out, p.value)
		}
		out.WriteByte('}')
	case n.Kind == yaml.SequenceNode:
		out.WriteByte('[')
		for i, item := range n.Content {
			if i > 0 {
				out.WriteByte(',')
			}
			r.writeJSON(out, item)
		}
		out.WriteByte(']')
	case isNull(n):
		out.WriteString("null")
	case n.ShortTag() == "!!bool":
		out.WriteString(strings.ToLower(n.Value))
	case n.Style == 0 && json.Valid([]byte(n.Value)): // The only unquoted scalars left that are valid JSON are numbers.
		out.WriteString(n.Value)
	default:
		writeString(out, n.Value)
	}
}

func writeString(out *bytes.Buffer, text string) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text)    // Encoding a string into a buffer cannot fail.
	out.Truncate(out.Len() - 1) // The encoder has added a newline.
}
