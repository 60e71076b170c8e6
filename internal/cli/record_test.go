package cli

import (
	"strings"
	"testing"
)

// decodeRecord cuts the package's name from the text of encoding/json's errors.
func TestAMistakeInAJSONLineIsToldWithoutGosWords(t *testing.T) {
	for line, want := range map[string]string{
		`{"vaule":1}`:         `unknown field "vaule": write`,
		`{"partition":"one"}`: "unexpected string partition: write",
	} {
		if _, err := decodeRecord([]byte(line)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
