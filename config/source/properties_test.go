package source

import (
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/kserve-broker/kserve/base/textfile"
)

func inUTF16(s string, order binary.AppendByteOrder) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	data, err := os.ReadFile("testdata/server.properties")
	if err != nil {
		t.Fatal(err)
	}
	plain := strings.ReplaceAll(string(data), "\r\n", "\n")
	want, err := ParseProperties("f", plain)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"CRLF":                 strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(plain, "\n", "\r"),
		"BOM":                  "\ufeff" + plain,
		"UTF-16LE":             inUTF16("\ufeff"+plain, binary.LittleEndian),
		"UTF-16BE":             inUTF16("\ufeff"+plain, binary.BigEndian),
		"Latin-1 in a comment": plain + "# caf\xe9\n",
		"escaped":              strings.ReplaceAll(plain, "é", `\u00e9`),
		"spaces around =":      strings.ReplaceAll(plain, "=", " = "),
		"no last newline":      strings.TrimSpace(plain),
	} {
		if got, err := ParseProperties("f", textfile.Decode([]byte(content))); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestParseProperties(t *testing.T) {
	got, err := ParseProperties("f", "# a comment \\\na=${b}\n\nb: 1,\\\n  2\nlog.dirs=C:\\\\data\na=x=y\nlast=\\")
	want := []Value{{"a", "${b}", "f:2"}, {"b", "1,2", "f:4"}, {"log.dirs", `C:\data`, "f:6"}, {"a", "x=y", "f:7"}, {"last", "", "f:8"}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v\nwant %q", got, err, want)
	}
	for content, want := range map[string]string{
		"a=1\nlog.dirs=C:\\data":                 `f:2: a single \ is an escape`,
		"\n\\u+123=1":                            `f:2: the line has a \u without four hex digits`,
		`a=\u12`:                                 `f:1: the line has a \u without four hex digits`,
		"PK\x03\x04\x00":                         "f:1: the text is not UTF-8",
		"# \xe9\na=caf\xe9":                      `f:2: the text is not UTF-8: save the file as UTF-8, or write each character beyond ASCII as \uXXXX`,
		"caf\xe9=a":                              "f:1: the text is not UTF-8",
		inUTF16("# a\nb=c", binary.LittleEndian): "f:2: the text is not UTF-8",
	} {
		if _, err := ParseProperties("f", content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

// The answers are those of java.util.Properties.
func TestEdgesOfThePropertiesFormat(t *testing.T) {
	for content, want := range map[string][]string{
		"a=1\\ \nb=2":           {"a", "1 ", "b", "2"},
		"a=1\\\t\nb=2":          {"a", "1\t", "b", "2"},
		"a=1\\\\\nb=2":          {"a", `1\`, "b", "2"},
		"a=1\\\\\\\n b=2":       {"a", `1\b=2`},
		"a=1 \\\r\n\t2 ":        {"a", "1 2 "},
		"a=1\\\n\nb=2":          {"a", "1", "b", "2"},
		"a=1\\\n#2":             {"a", "1#2"},
		"\\\n#a=1\\\nb=2":       {"b", "2"},
		"a=\\\n\u00a01":         {"a", "\u00a01"},
		`a=\uD83D\uDE00`:        {"a", "😀"},
		"a=\\u00\\\n e9":        {"a", "é"},
		`a=\t\n\r\f\b\"\\u0041`: {"a", "\t\n\r\fb\"\\u0041"},
		`a=\ `:                  {"a", " "},
		`a\=b\:c\ d e`:          {"a=b:c d", "e"},
		"a \f: =1":              {"a", "=1"},
		"a\n=1":                 {"a", "", "", "1"},
	} {
		values, err := ParseProperties("f", content)
		var got []string
		for _, v := range values {
			got = append(got, v.Name, v.Text)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v, want %q", content, got, err, want)
		}
	}
}
