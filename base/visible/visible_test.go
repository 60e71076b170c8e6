package visible

import (
	"encoding/json"
	"testing"
)

func TestHiddenCharactersAreEscaped(t *testing.T) {
	for text, want := range map[string]string{
		"a\x1b[2J\u009b\r\n\x7f": `a\x1b[2J\u009b\r\n\x7f`,
		"\u202eabc\u2066":        `\u202eabc\u2066`,
		"a\u200bb\u200cc\u200d":  `a\u200bb\u200cc\u200d`,
		"a\u00a0b\u3164\u2800":   `a\u00a0b\u3164\u2800`,
		"a\ufe0f\U000e0041":      `a\ufe0f\U000e0041`,
		"❤\ufe0f\ufe0f":          "❤\ufe0f" + `\ufe0f`,
		"👨\u200d":                `👨\u200d`,
		"\xff\"\ufffd":           `\xff"` + "\ufffd",
		"  a b ":                 `\x20\x20a b\x20`,
		" ":                      `\x20`,
	} {
		if got := Field(text); got != want {
			t.Errorf("%+q: got %+q, want %+q", text, got, want)
		}
	}
}

func TestRealTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		"Grün", "שלום עולם", "می\u200cخواهم", "क्\u200dष", "葛\U000e0100", "👨🏽\u200d🚀", "🏳\ufe0f\u200d🌈", "1\ufe0f\u20e3",
	} {
		if got := Field(text); got != text {
			t.Errorf("%+q: got %+q", text, got)
		}
	}
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	const text = "\u009b\u202e\U000e0041é"
	escaped := JSON(`"` + text + `"`)
	var read string
	err := json.Unmarshal([]byte(escaped), &read)
	if err != nil || read != text || escaped != `"\u009b\u202e\udb40\udc41é"` {
		t.Errorf("%s reads as %+q, %v", escaped, read, err)
	}
}
