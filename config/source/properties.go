package source

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/kserve-broker/kserve/base/textfile"
)

// maxFileBytes bounds a properties file, and a file that a config provider reads. It is a hundred
// times Kafka's commented sample, has room for certificates, and stops at a wrong file early.
const maxFileBytes = 1 << 20

// propertyBlanks are the characters that java.util.Properties takes for white space within a line.
const propertyBlanks = " \t\f"

// ReadProperties is [ParseProperties] for the file at a path.
func ReadProperties(path string) ([]Value, error) {
	content, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	return ParseProperties(path, content)
}

// ParseProperties reads a file's text as java.util.Properties does, but drops white space around the names.
// Each value's origin is file:line. A value keeps its placeholders, and the white space at its end.
func ParseProperties(file, content string) ([]Value, error) {
	// Files that were joined with cat have byte order marks in the middle.
	content = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(content)
	var values []Value
	for _, line := range logicalLines(content) {
		origin := fmt.Sprintf("%s:%d", file, line.number)
		if !textfile.Valid(line.text) {
			return nil, fmt.Errorf(`%s: %w, or write each character beyond ASCII as \uXXXX`, origin, textfile.ErrEncoding)
		}
		if hasBareWindowsPath(line.text) {
			return nil, fmt.Errorf(`%s: a single \ is an escape in a properties file: write the path with / or \\`, origin)
		}
		rawName, rawText := splitProperty(line.text)
		name, nameOK := unescapeProperty(rawName)
		text, textOK := unescapeProperty(rawText)
		if !nameOK || !textOK {
			return nil, fmt.Errorf(`%s: the line has a \u without four hex digits: write \\ for a backslash`, origin)
		}
		values = append(values, Value{Name: strings.TrimSpace(name), Text: text, Origin: origin})
	}
	return values, nil
}

// logicalLine is one entry of a properties file, with the number of the line on which it starts.
type logicalLine struct {
	number int
	text   string
}

// logicalLines drops comments and empty lines, and joins each line that ends in a backslash to the next.
func logicalLines(content string) []logicalLine {
	var (
		lines []logicalLine
		entry strings.Builder
		first int
	)
	// The line that is added ends an entry whose last line has a backslash.
	for i, line := range strings.Split(content+"\n", "\n") {
		line = strings.TrimLeft(line, propertyBlanks)
		if entry.Len() == 0 {
			if line == "" || line[0] == '#' || line[0] == '!' {
				continue
			}
			first = i + 1
		}
		if continues(line) {
			entry.WriteString(line[:len(line)-1])
			continue
		}
		lines = append(lines, logicalLine{first, entry.String() + line})
		entry.Reset()
	}
	return lines
}

// continues reports whether the line ends in a backslash that is not itself escaped.
func continues(line string) bool {
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

// splitProperty parts an entry at its first =, : or blank that is not escaped.
func splitProperty(entry string) (name, value string) {
	end := 0
	for end < len(entry) && strings.IndexByte("=:"+propertyBlanks, entry[end]) < 0 {
		if entry[end] == '\\' {
			end++ // a logical line never ends in a lone backslash
		}
		end++
	}
	value = strings.TrimLeft(entry[end:], propertyBlanks)
	if value != "" && (value[0] == '=' || value[0] == ':') {
		value = strings.TrimLeft(value[1:], propertyBlanks)
	}
	return entry[:end], value
}

// unescapeProperty reports false for a \u that lacks its digits. It works on UTF-16, as Java does,
// because two such escapes may stand for one character.
func unescapeProperty(escaped string) (string, bool) {
	if !strings.Contains(escaped, `\`) {
		return escaped, true
	}
	var plain []uint16
	units := utf16.Encode([]rune(escaped))
	for i := 0; i < len(units); i++ {
		unit := units[i]
		if unit == '\\' {
			i++
			unit = units[i]
			if control := strings.IndexRune("tnrf", rune(unit)); control >= 0 {
				unit = uint16("\t\n\r\f"[control])
			} else if unit == 'u' {
				digits := units[i+1 : min(i+5, len(units))]
				code, err := strconv.ParseUint(string(utf16.Decode(digits)), 16, 16)
				if err != nil || len(digits) < 4 {
					return "", false
				}
				unit = uint16(code)
				i += len(digits)
			}
		}
		plain = append(plain, unit)
	}
	return string(utf16.Decode(plain)), true
}

// hasBareWindowsPath spots log.dirs=C:\data, which the format would silently read as C:data.
func hasBareWindowsPath(entry string) bool {
	unpaired := strings.ReplaceAll(entry, `\\`, "")
	return strings.HasPrefix(entry, "log.dir") && !strings.HasPrefix(entry, "log.dir.") &&
		strings.Contains(strings.NewReplacer(`\:`, "", `\ `, "", `\=`, "", `\u0`, "").Replace(unpaired), `\`)
}
