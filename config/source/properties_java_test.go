//go:build ecosystem

package source

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

// generatedFile strings together the pieces that mean something to the format, and some that do not.
func generatedFile(random *rand.Rand) string {
	pieces := []string{
		"a", "b.c", "t", "n", "r", "f", "u", "0", "é", "😀", "${x:y}", `"`, "=", "=", ":", "#", "!", " ", " ", "\t", "\f",
		"\v", "\u00a0", "\u2028", "\n", "\n", "\n", "\r", "\r\n", `\`, `\`, `\\`, `\ `, "\\\n", "\\\r\n", "\\ \n",
		`\u00e9`, `\u003D`, `\u000a`, `\uD83D`, `\uDE00`, `\uD83D\uDE00`,
	}
	var file strings.Builder
	for range random.IntN(24) {
		file.WriteString(pieces[random.IntN(len(pieces))])
	}
	return file.String()
}

func TestPropertiesAreReadAsByJava(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var files []string
	var input strings.Builder
	for range 50_000 {
		file := generatedFile(random)
		files = append(files, file)
		input.WriteString(hex.EncodeToString([]byte(file)) + "\n")
	}
	java := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "testdata/LoadProperties.java")
	java.Stdin, java.Stderr = strings.NewReader(input.String()), os.Stderr
	output, err := java.Output()
	answers := slices.Collect(strings.Lines(string(output)))
	if err != nil || len(answers) != len(files) {
		t.Fatalf("Java gave %d answers for %d files: %v", len(answers), len(files), err)
	}

	fromHex := func(digits string) string {
		data, _ := hex.DecodeString(digits)
		var units []uint16
		for pair := range slices.Chunk(data, 2) {
			units = append(units, binary.BigEndian.Uint16(pair))
		}
		return string(utf16.Decode(units))
	}
	// Java makes such an entry of a lone backslash on the last line.
	isEmpty := func(entry [2]string) bool { return entry == [2]string{} }
	for i, file := range files {
		values, err := ParseProperties("f", file)
		if refused := strings.TrimSpace(answers[i]) == "refused"; refused != (err != nil) {
			t.Fatalf("%q: got %v, and Java answers %s", file, err, answers[i])
		}
		var got, want [][2]string
		for _, v := range values {
			got = append(got, [2]string{v.Name, v.Text})
		}
		for entry := range strings.FieldsSeq(answers[i]) {
			if name, value, ok := strings.Cut(entry, "="); ok {
				want = append(want, [2]string{strings.TrimSpace(fromHex(name)), fromHex(value)})
			}
		}
		got, want = slices.DeleteFunc(got, isEmpty), slices.DeleteFunc(want, isEmpty)
		if !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, want %q", file, got, want)
		}
	}
}
