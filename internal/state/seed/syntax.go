package seed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"sort"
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
	documents, err := parseYAML(text)
	if err != nil {
		return nil, at(file, failingLine(text, err)).Errorf("this is not YAML: %s", causeOf(err))
	}
	return documents, nil
}

func parseYAML(text []byte) (documents []*yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document.Content...)
	}
}

// failingLine finds the first line at which the text fails with the same error as the whole file. The library's own
// line number is often that of the enclosing block, or missing.
func failingLine(text []byte, failure error) int {
	lines := bytes.SplitAfter(text, []byte("\n"))
	return 1 + sort.Search(len(lines)-1, func(i int) bool {
		_, err := parseYAML(bytes.Join(lines[:i+1], nil))
		return err != nil && err.Error() == failure.Error()
	})
}

// causeOf rewords an error of the YAML library, whose message for an unknown alias quotes text that may be a password.
func causeOf(failure error) string {
	cause := regexp.MustCompile(`^yaml: (line \d+: )?`).ReplaceAllString(failure.Error(), "")
	if strings.Contains(cause, "anchor") {
		return "an alias has no anchor: put text that starts with * in quotes"
	}
	return cause + "; indent with spaces, and put text with punctuation in quotes"
}
