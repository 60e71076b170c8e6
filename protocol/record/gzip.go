package record

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

type gzipDecoder struct {
	src    bytes.Reader
	reader gzip.Reader
	ended  bool
	window [windowBytes]byte
}

func (d *gzipDecoder) reset(src []byte) error {
	d.src.Reset(src)
	d.ended = false
	return d.startMember()
}

func (d *gzipDecoder) startMember() error {
	err := d.reader.Reset(&d.src)
	d.reader.Multistream(false)
	return err
}

func (d *gzipDecoder) next() ([]byte, error) {
	if d.ended {
		return nil, io.EOF
	}
	n, err := d.reader.Read(d.window[:])
	if errors.Is(err, io.EOF) {
		// Like Java, read on if another member follows, and ignore whatever else does.
		d.ended, err = d.src.Len() == 0 || d.startMember() != nil, nil
	}
	return d.window[:n], err
}

func (d *gzipDecoder) release() { d.src.Reset(nil) }
