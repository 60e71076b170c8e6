package seed

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// jsonReader turns the tokens of valid JSON into YAML nodes. The YAML library cannot read all JSON itself: it refuses
// long keys, some tabs, and the surrogate pairs in which Python's json module writes an emoji.
type jsonReader struct {
	*json.Decoder
	text         []byte
	offset, line int
}

func newJSONReader(text []byte) *jsonReader {
	r := &jsonReader{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	r.UseNumber()
	return r
}

func (r *jsonReader) node() *yaml.Node {
	token, _ := r.Token() // The text is known to be valid.
	end := int(r.InputOffset())
	r.line, r.offset = r.line+bytes.Count(r.text[r.offset:end], []byte("\n")), end
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case json.Delim:
		n.Kind = yaml.SequenceNode
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for r.More() {
			n.Content = append(n.Content, r.node())
		}
		_, _ = r.Token() // This is the closing bracket.
	case string:
		n.Tag, n.Style, n.Value = "!!str", yaml.DoubleQuotedStyle, token
	case nil:
		n.Tag = "!!null"
	default:
		n.Value = fmt.Sprint(token)
	}
	return n
}
