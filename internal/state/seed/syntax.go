package seed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/kserve-broker/kserve/internal/state"
)

func at(file string, line int) state.Origin { return state.Origin(fmt.Sprintf("%s:%d", file, line)) }

func lineOf(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// parse returns the documents in a file. Its errors quote nothing of the text, which may be a password.
func parse(file string, text []byte) ([]*yaml.Node, error) {
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	line := 0
	for content := range bytes.Lines(text) {
		line++
		if !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
			return nil, at(file, line).Errorf("this is not UTF-8: save the file as UTF-8, and give binary data as value_base64")
		}
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}

	syntax, invalid := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	switch {
	case !invalid:
		return []*yaml.Node{newJSONReader(text).node()}, nil
	case strings.EqualFold(filepath.Ext(file), ".json"):
		cause := regexp.MustCompile(` '.+?'`).ReplaceAllString(syntax.Error(), "")
		return nil, at(file, lineOf(text, max(int(syntax.Offset)-1, 0))).Errorf("this is not JSON: %s", cause)
	}
	return parseYAML(file, text)
}

func parseYAML(file string, text []byte) (documents []*yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, yamlError(file, err)
		}
		documents = append(documents, document.Content...)
	}
}

// yamlError rewords an error of the YAML library. The library gives the line on which the faulty list, mapping
// or scalar begins, or the line before it. For some errors it gives no line.
func yamlError(file string, err error) error {
	const advice = "indent with spaces, and put text with punctuation in quotes"
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.Contains(cause, "anchor") { // The library's message quotes the alias, which may be a password.
		return fmt.Errorf("%s: this is not YAML: an alias has no anchor: put text that starts with * in quotes", file)
	}
	if located, hasLine := strings.CutPrefix(cause, "line "); hasLine {
		line, cause, _ := strings.Cut(located, ": ")
		return fmt.Errorf("%s:%s: this is not YAML, here or further down: %s; %s", file, line, cause, advice)
	}
	return fmt.Errorf("%s: this is not YAML: %s; %s", file, cause, advice)
}
