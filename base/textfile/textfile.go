// Package textfile reads the text that users hand to kserve, in files and on standard input.
//
// Text is UTF-8, unless it starts with a byte order mark that says UTF-16. The mark is removed, and
// nothing is guessed. Bytes that do not decode are no error here, because they are harmless in a
// comment: the parser of each format checks its names and values with [Valid].
package textfile

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kserve-broker/kserve/base/vfs"
)

// Decode returns the text of bytes that are already in memory.
func Decode(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // the decoder replaces bad input, and cannot fail
	return string(text)
}

// ReadAll returns the text of a source of at most limit bytes. An error calls the source name.
func ReadAll(name string, source io.Reader, limit int) (string, error) {
	data, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > limit:
		return "", fmt.Errorf("%s is larger than the limit of %d bytes: check that it is the right file, or shorten it", name, limit)
	}
	return Decode(data), nil
}

// Read returns the text of a file of at most limit bytes. The file may be a pipe.
func Read(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // only read
	return ReadAll(path, file, limit)
}

// ReadOn is [Read] for a file on a node's disk.
func ReadOn(disk vfs.FS, path string, limit int) (string, error) {
	file, err := disk.OpenToRead(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return ReadAll(path, io.NewSectionReader(file, 0, math.MaxInt64), limit)
}

// ReadValue is [Read] for a file that holds one value, such as a password. All of its text must be [Valid].
func ReadValue(path string, limit int) (string, error) {
	text, err := Read(path, limit)
	if at := strings.IndexAny(text, undecoded); at >= 0 {
		return "", fmt.Errorf("%s:%d: %w", path, 1+strings.Count(text[:at], "\n"), ErrEncoding)
	}
	return text, err
}

// undecoded holds the signs of a file in another encoding. UTF-16 without a mark is full of NUL. U+FFFD is what
// the decoder makes of broken UTF-16, and package strings also finds it in place of every byte that is not UTF-8.
const undecoded = "\x00\uFFFD"

// ErrEncoding is the cause to report, after the file and the line, for text that is not [Valid].
var ErrEncoding = errors.New("the text is not UTF-8: save the file as UTF-8")

// Valid reports whether a piece of text was decoded without loss.
func Valid(text string) bool { return !strings.ContainsAny(text, undecoded) }
