package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader is [Decode] for standard input, which may be a terminal. A stream without a byte order mark passes unchanged.
// NewReader waits for the stream's first byte.
func NewReader(stream io.Reader) io.Reader {
	const lowestMarkByte = 0xEF
	buffered := bufio.NewReader(stream)
	first, err := buffered.Peek(1)
	switch {
	case errors.Is(err, io.EOF):
		return bytes.NewReader(nil) // another read would make a terminal wait for a second Ctrl-D
	case err == nil && first[0] < lowestMarkByte:
		return buffered // the decoder waits for three bytes, and a line that is being typed may have fewer
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}
