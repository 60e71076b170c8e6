package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/textfile"
)

// An entry is a record and the line of stdin that it came from.
type entry struct {
	line   int
	record *kgo.Record
}

// A LineParser turns a line, which it may keep, into a record, or into nil if there is none on it.
type LineParser func(line []byte) (*kgo.Record, error)

func lineError(line int, cause error) error { return fmt.Errorf("stdin, line %d: %w", line, cause) }

// entries yields the records of in, up to and including the first mistake.
func entries(in io.Reader, maxLine int, split bufio.SplitFunc, parse LineParser) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		lines := bufio.NewScanner(textfile.NewReader(bufio.NewReaderSize(in, 64<<10)))
		lines.Buffer(nil, maxLine)
		lines.Split(split)
		line := 1
		for ; lines.Scan() && lines.Err() == nil; line++ {
			record, err := parse(append([]byte{}, lines.Bytes()...))
			if err != nil {
				yield(entry{}, lineError(line, err))
				return
			}
			if record != nil && !yield(entry{line, record}, nil) {
				return
			}
		}
		switch err := lines.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			yield(entry{}, lineError(line, fmt.Errorf("the line is longer than %d bytes: "+
				"shorten it, or raise the topic's max.message.bytes", maxLine)))
		case err != nil:
			yield(entry{}, lineError(line, err))
		}
	}
}

// rereadable returns what is left of in if that is a regular file, in a form that can be read twice.
func rereadable(in io.Reader) (*io.SectionReader, bool) {
	file, ok := in.(*os.File)
	if !ok {
		return nil, false
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 { // files under /proc claim to be empty
		return nil, false
	}
	at, err := file.Seek(0, io.SeekCurrent)
	return io.NewSectionReader(file, at, info.Size()-at), err == nil
}
