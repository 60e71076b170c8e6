package config

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"
)

// ParseProperties reads a Java properties file, as editors on any system save it. Each value's
// origin is file:line. ${...} is not expanded.
func ParseProperties(file string, data []byte) ([]Value, error) {
	content := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(decode(data))
	if strings.ContainsRune(content, 0) {
		return nil, fmt.Errorf("%s is not a text file: save it as UTF-8", file)
	}
	// The library keeps no line numbers, so it is given one entry at a time.
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	lines := strings.Split(content, "\n")
	var values []Value
	for i := 0; i < len(lines); i++ {
		origin := fmt.Sprintf("%s:%d", file, i+1)
		entry := strings.TrimSpace(lines[i])
		if entry == "" || entry[0] == '#' || entry[0] == '!' {
			continue
		}
		for continues(entry) {
			entry = entry[:len(entry)-1]
			if i++; i < len(lines) {
				entry += strings.TrimSpace(lines[i])
			}
		}
		if hasBareWindowsPath(entry) {
			return nil, fmt.Errorf(`%s: a single \ is an escape in a properties file: write the path with / or \\`, origin)
		}
		p, err := loader.LoadBytes([]byte(entry))
		if err != nil {
			return nil, fmt.Errorf(`%s: the line is not NAME=VALUE, or has a \u without four hex digits`, origin)
		}
		for name, value := range p.Map() {
			values = append(values, Value{Name: strings.TrimSpace(name), Text: strings.TrimSpace(value), Origin: origin})
		}
	}
	return values, nil
}

// decode reads UTF-16, UTF-8, or else Latin-1, which is the format's own encoding.
func decode(data []byte) string {
	var order binary.ByteOrder
	switch {
	case len(data) < 2:
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}) || data[0] != 0 && data[1] == 0:
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}) || data[0] == 0 && data[1] != 0:
		order = binary.BigEndian
	}
	if order == nil && utf8.Valid(data) {
		return string(data)
	}
	var units []uint16
	if order == nil {
		for _, b := range data {
			units = append(units, uint16(b))
		}
	} else {
		for ; len(data) >= 2; data = data[2:] {
			units = append(units, order.Uint16(data))
		}
	}
	return string(utf16.Decode(units))
}

// continues reports whether the line ends in a backslash that is not itself escaped.
func continues(line string) bool {
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

// hasBareWindowsPath spots log.dirs=C:\data, which the format would silently read as C:data.
func hasBareWindowsPath(entry string) bool {
	unpaired := strings.ReplaceAll(entry, `\\`, "")
	return strings.HasPrefix(entry, "log.dir") && !strings.HasPrefix(entry, "log.dir.") &&
		strings.Contains(strings.NewReplacer(`\:`, "", `\ `, "", `\=`, "", `\u0`, "").Replace(unpaired), `\`)
}
