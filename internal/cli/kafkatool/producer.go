package kafkatool

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/internal/cli"
)

func producerTool(l *call) error {
	l.declareConnectionFlags("producer.config")
	l.alias("bootstrap-server", "broker-list")
	l.clientPairs = l.repeated("A setting of the client, as NAME=VALUE.", "command-property", "producer-property")
	var (
		name   = l.String("topic", "", "The topic.")
		pairs  = l.repeated("How to read a line, such as parse.key=true or key.separator=:.", "reader-property", "property")
		file   = l.String("reader-config", "", "A file of such properties.")
		codec  = l.optional("compression-codec", "gzip", "none, gzip, snappy, lz4 or zstd.")
		wanted = l.String("request-required-acks", "", "0, 1 or all.")
	)
	l.Bool("sync", false, "Stop at a record that cannot be written, as is done anyway.")
	if err := l.read("--bootstrap-server HOST:PORT --topic NAME", 0); err != nil {
		return err
	}
	if *name == "" {
		return errors.New("name a topic with --topic")
	}
	format, err := loadProperties(*file, "--property", *pairs)
	if err != nil {
		return err
	}
	command := &cli.Produce{Topic: *name, Parser: newLineFormat(format).parse, Split: scanJavaLines}
	if err := refuseUnused(format); err != nil {
		return err
	}
	c, err := l.connection(func(p properties) ([]kgo.Opt, error) {
		compression, badCodec := choose("the compression", cmp.Or(*codec, p.get("compression.type")), map[string]kgo.CompressionCodec{
			"": kgo.NoCompression(), "none": kgo.NoCompression(), "gzip": kgo.GzipCompression(),
			"snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
		})
		options, badAcks := choose("acks", cmp.Or(*wanted, p.get("acks")), map[string][]kgo.Opt{
			"": nil, "all": nil, "-1": nil,
			"0": {kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()},
			"1": {kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()},
		})
		if !p.flag("enable.idempotence", true) {
			options = append(options, kgo.DisableIdempotentWrite())
		}
		return append(options, kgo.ProducerBatchCompression(compression)), cmp.Or(badCodec, badAcks)
	})
	if err != nil {
		return err
	}
	return c.RunUntilInterrupted(l.Streams, command.Execute)
}

// refuseUnused fails for an unknown property of a format, because ignoring one would change the data.
func refuseUnused(p properties) error {
	if unused := p.unused(); len(unused) > 0 {
		return fmt.Errorf("%s is no property of the format that kserve knows: correct or drop it", unused[0])
	}
	return nil
}

// A lineFormat reads HEADERS, KEY and VALUE from a line, with the properties of Kafka's LineMessageReader.
type lineFormat struct {
	hasKey, hasHeaders, lenient            bool
	keyEnd, headersEnd, headerEnd, nameEnd []byte
	null                                   []byte // nil if no text stands for null
}

func newLineFormat(p properties) lineFormat {
	f := lineFormat{
		hasKey: p.flag("parse.key", false), hasHeaders: p.flag("parse.headers", false), lenient: p.flag("ignore.error", false),
		keyEnd: []byte(p.or("key.separator", "\t")), headersEnd: []byte(p.or("headers.delimiter", "\t")),
		headerEnd: []byte(p.or("headers.separator", ",")), nameEnd: []byte(p.or("headers.key.separator", ":")),
	}
	if marker := p.or("null.marker", "\n"); marker != "\n" { // No line holds a newline, so it stands for no marker.
		f.null = []byte(marker)
	}
	return f
}

func (f lineFormat) orNull(text []byte) []byte {
	if f.null != nil && bytes.Equal(text, f.null) {
		return nil
	}
	return text
}

// cut returns no field, and all of text as the rest, if the separator may be and is absent.
func (f lineFormat) cut(text, separator []byte, what string) (field, rest []byte, err error) {
	if field, rest, found := bytes.Cut(text, separator); found {
		return field, rest, nil
	} else if !f.lenient {
		err = fmt.Errorf("no %q ends %s: add one, or set ignore.error=true", separator, what)
	}
	return nil, text, err
}

func (f lineFormat) parse(line []byte) (r *kgo.Record, err error) {
	r = &kgo.Record{Partition: cli.AnyPartition}
	var headers []byte
	if f.hasHeaders {
		headers, line, err = f.cut(line, f.headersEnd, "the headers")
		if err != nil {
			return nil, err
		}
	}
	if f.orNull(headers) != nil {
		for header := range bytes.SplitSeq(headers, f.headerEnd) {
			name, value, err := f.cut(header, f.nameEnd, "a header's name")
			if err != nil {
				return nil, err
			} else if name == nil {
				name, value = header, nil
			}
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(name), Value: f.orNull(value)})
		}
	}
	if f.hasKey {
		r.Key, line, err = f.cut(line, f.keyEnd, "a key")
	}
	r.Key, r.Value = f.orNull(r.Key), f.orNull(line)
	return r, err
}

// scanJavaLines is [bufio.ScanLines], but also ends a line at a lone CR, as Kafka's console producer does.
func scanJavaLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	if end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}
