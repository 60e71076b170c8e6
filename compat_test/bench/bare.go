package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/compat_test/internal/raw"
)

// A bare is a connection for rows in which a real client would take more of the two cores than the broker.
// It reuses its buffer, and looks no deeper into an answer than a row needs.
type bare struct {
	net.Conn
	buffer []byte
	stop   func() bool
}

func (t trial) dialBare(ctx context.Context, addr string) (*bare, error) {
	conn, err := t.cluster.DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return &bare{Conn: conn, buffer: make([]byte, 4096), stop: context.AfterFunc(ctx, func() { conn.Close() })}, nil
}

func (b *bare) close() {
	b.stop()
	b.Close()
}

// roundTrip sends a frame, and returns the one that answers it, which is valid until the next call.
func (b *bare) roundTrip(frame []byte) ([]byte, error) {
	if _, err := b.Write(frame); err != nil {
		return nil, err
	}
	n, err := io.ReadAtLeast(b.Conn, b.buffer, 4)
	if err != nil {
		return nil, err
	}
	size := 4 + int(binary.BigEndian.Uint32(b.buffer))
	if size > len(b.buffer) {
		b.buffer = slices.Grow(b.buffer[:n], size-n)[:size]
	}
	_, err = io.ReadFull(b.Conn, b.buffer[n:size])
	return b.buffer[:size], err
}

// exchange is roundTrip for an answer that is to be decoded.
func (b *bare) exchange(frame []byte, resp kmsg.Response) error {
	answer, err := b.roundTrip(frame)
	if err != nil {
		return err
	}
	header := 8
	if resp.IsFlexible() {
		header++
	}
	return resp.ReadFrom(answer[header:])
}

// drain fetches partition 0 from its start up to an offset, and returns the bytes. Of each batch it checks only
// that it follows the one before.
func (b *bare) drain(topic string, to int64) (size int64, _ error) {
	for from := int64(0); from < to; {
		req := raw.FetchRequest(topic, from, time.Second)
		resp := req.ResponseKind()
		if err := b.exchange(raw.Frame(req, 0), resp); err != nil {
			return 0, err
		}
		p, err := raw.Fetched(resp)
		if err != nil {
			return 0, err
		}
		const lengthAt, lastDeltaAt, headerBytes = 8, 23, 61
		for rest := p.RecordBatches; len(rest) >= headerBytes; {
			n := lengthAt + 4 + int(binary.BigEndian.Uint32(rest[lengthAt:]))
			if n > len(rest) {
				break // Kafka cuts the last one off
			}
			if base := int64(binary.BigEndian.Uint64(rest)); base != from {
				return 0, fmt.Errorf("a batch at offset %d came in place of %d", base, from)
			}
			from, size, rest = from+1+int64(binary.BigEndian.Uint32(rest[lastDeltaAt:])), size+int64(n), rest[n:]
		}
	}
	return size, nil
}
