package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A pipe's first records are held back for this long, or until they are this large, so that a
// mistake in a short input writes nothing. Later, holdBytes bounds what is sent at once.
const (
	holdTime  = 500 * time.Millisecond
	holdBytes = 16 << 20
)

// Produce is the command kserve produce.
type Produce struct {
	Connection
	Topic        string   `arg:"" help:"The topic. The broker creates it if it does so for any client."`
	Key          *string  `placeholder:"TEXT" xor:"key" help:"The key of records that have none."`
	KeySeparator *string  `placeholder:"TEXT" xor:"key" help:"Take what precedes this on each line for the key. \\t is a tab."`
	Header       []string `short:"H" placeholder:"NAME=VALUE" sep:"none" help:"Add a header to every record. May be repeated."`
	Partition    *int32   `placeholder:"N" xor:"partition" help:"Write every record to this partition."`
	Repartition  bool     `xor:"partition" help:"Ignore the partitions that JSON Lines name, and let keys choose."`

	// Only the stand-in for Kafka's console producer sets these. Parser takes the place of the flags, and Split finds the lines.
	Parser LineParser      `kong:"-"`
	Split  bufio.SplitFunc `kong:"-"`
}

// Help is shown by kong.
func (*Produce) Help() string {
	return "A mistake in a file writes nothing. Nor does one in a pipe's first half second, up to 16 MiB.\n\n" + examples(
		"echo hello | kserve produce orders",
		"kserve produce orders --key-separator : --header source=import < orders.txt",
		`echo '{"key":"a","value":{"n":1},"headers":{"v":"2"}}' | kserve produce orders --json`)
}

// Validate is called by kong once it has parsed the flags.
func (c *Produce) Validate() error {
	switch {
	case c.KeySeparator != nil && (c.JSON || *c.KeySeparator == ""):
		return errors.New("--key-separator must not be empty, and does not go with --json")
	case c.Partition != nil && *c.Partition < 0:
		return errors.New("--partition must be at least 0")
	}
	return cmp.Or(CheckPairs("--header", c.Header), c.Connection.Validate())
}

func (c *Produce) parse(line []byte) (r *kgo.Record, err error) {
	if c.Parser != nil {
		return c.Parser(line)
	}
	r = &kgo.Record{Value: line, Partition: AnyPartition}
	switch {
	case c.JSON && len(bytes.TrimSpace(line)) == 0:
		return nil, nil
	case c.JSON:
		r, err = decodeRecord(line)
		if err != nil {
			return nil, err
		}
	case c.KeySeparator != nil:
		var found bool
		r.Key, r.Value, found = bytes.Cut(line, []byte(strings.ReplaceAll(*c.KeySeparator, `\t`, "\t")))
		if !found {
			if len(bytes.TrimSpace(line)) == 0 {
				return nil, nil
			}
			return nil, fmt.Errorf("no %q ends a key: add one, or drop --key-separator", *c.KeySeparator)
		}
	}
	if r.Key == nil && c.Key != nil {
		r.Key = []byte(*c.Key)
	}
	for _, pair := range c.Header {
		name, value, _ := strings.Cut(pair, "=")
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	if c.Partition != nil {
		r.Partition = *c.Partition
	} else if c.Repartition {
		r.Partition = AnyPartition
	}
	return r, nil
}

// Execute writes the lines of stdin to the topic.
func (c *Produce) Execute(ctx context.Context, s *Session) error {
	w, err := newWriter(ctx, s, c.Topic)
	if err != nil {
		return err
	}
	defer w.close()
	split := c.Split
	if split == nil {
		split = bufio.ScanLines
	}
	read := func(in io.Reader) iter.Seq2[entry, error] {
		return entries(in, 6*w.maxBytes+4096, split, c.parse) // JSON escapes one byte in up to six.
	}
	if file, ok := rereadable(s.In); ok {
		err = copyFile(ctx, w, read(io.NewSectionReader(file, 0, file.Size())), read(file))
	} else {
		if file, _ := s.In.(*os.File); isTerminal(file) {
			s.Note("Type one record on each line, and end with Ctrl-D.")
		}
		err = copyStream(ctx, w, read(s.In))
	}
	if err != nil {
		return fmt.Errorf("%w; %s", err, w.describeWritten())
	}
	if !s.JSON && !s.ForTool {
		s.Note(fmt.Sprintf("Wrote %s to %s.", Count(w.written, "record"), c.Topic))
	}
	return show(s, struct {
		Topic   string `json:"topic"`
		Records int    `json:"records"`
	}{c.Topic, w.written}, "")
}

// copyFile checks a whole file in a first pass, and writes it in a second.
func copyFile(ctx context.Context, w *writer, first, second iter.Seq2[entry, error]) error {
	for e, err := range first {
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		if err := w.check(e); err != nil {
			return err
		}
	}
	for e, err := range second {
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		w.add(e)
		if w.full() {
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
	}
	return w.flush(ctx)
}

// copyStream writes records as they come, once the first have been held back. Past that point, a
// mistake leaves all lines before it written. An interrupt counts as the end of the input.
func copyStream(ctx context.Context, w *writer, input iter.Seq2[entry, error]) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var failure error // of the input; valid once arrivals is closed
	arrivals := make(chan entry, 64)
	go func() { // Nothing waits for this goroutine, since a read of stdin cannot be cancelled
		defer close(arrivals)
		for e, err := range input {
			failure = err
			if err != nil {
				return
			}
			select {
			case arrivals <- e:
			case <-ctx.Done():
				return
			}
		}
	}()
	var due <-chan time.Time
	for patience := holdTime; ; {
		select {
		case <-ctx.Done():
			return w.flush(ctx)
		case <-due:
		case e, more := <-arrivals:
			var err error
			if more {
				err = w.check(e)
			} else {
				err = failure
			}
			if err != nil && w.written == 0 {
				return err
			}
			if err != nil || !more {
				return cmp.Or(w.flush(ctx), err)
			}
			if due == nil {
				due = time.After(patience)
			}
			w.add(e)
			if !w.full() {
				continue
			}
		}
		if err := w.flush(ctx); err != nil {
			return err
		}
		due, patience = nil, 5*time.Millisecond
	}
}
