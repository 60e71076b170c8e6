package record

import (
	"errors"
	"fmt"
	"io"
)

// ErrTooLarge reports bytes that decompress to more than the caller has allowed.
var ErrTooLarge = errors.New("the bytes decompress to more than their limit")

// Decompress returns what src decompresses to, which may be at most limit bytes. It is for bytes other than a batch's
// records, such as a client's metrics, and takes its turn among the batches that are being decompressed.
func (c *Codecs) Decompress(codec Codec, src []byte, limit int) ([]byte, error) {
	switch {
	case !codec.known():
		return nil, fmt.Errorf("there is no %s", codec)
	case codec == None && len(src) > limit, codec == Snappy && largestSnappyBlock(src) > limit:
		return nil, ErrTooLarge
	case codec == None:
		return src, nil
	}
	c.lanes.quick <- struct{}{}
	defer func() { <-c.lanes.quick }()
	s := c.scannerFor(codec)
	defer c.release(s)
	var out []byte
	err := s.decoder.reset(src)
	for err == nil {
		var chunk []byte
		chunk, err = s.decoder.next()
		if len(out)+len(chunk) > limit {
			return nil, ErrTooLarge
		}
		out = append(out, chunk...)
	}
	if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("the bytes cannot be decompressed as %s: %w", codec, err)
	}
	return out, nil
}
