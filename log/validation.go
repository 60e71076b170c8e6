package log

import (
	"time"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// RulesFor returns what a topic demands of a batch produced now. AllowZstd depends on the request,
// and is left to the caller.
func RulesFor(cfg *config.Topic, now time.Time) record.Rules {
	r := record.Rules{
		MaxBytes: cfg.MaxMessageBytes, MaxDecompressedBytes: cfg.MaxDecompressedBytes,
		RequireKeys: cfg.Compact, LogAppendTime: cfg.LogAppendTime,
		Now: now.UnixMilli(), BeforeMaxMs: cfg.TimestampBeforeMaxMs, AfterMaxMs: cfg.TimestampAfterMaxMs,
	}
	r.Compression, r.Recompress = compressionOf(cfg)
	return r
}

// compressionOf returns the topic's compression. fixed is false if the topic keeps the producer's compression.
func compressionOf(cfg *config.Topic) (c record.Compression, fixed bool) {
	switch cfg.CompressionType {
	case "uncompressed":
		return record.Compression{Codec: record.None}, true
	case "gzip":
		return record.Compression{Codec: record.Gzip, Level: cfg.GzipLevel}, true
	case "snappy":
		return record.Compression{Codec: record.Snappy}, true
	case "lz4":
		return record.Compression{Codec: record.LZ4, Level: cfg.LZ4Level}, true
	case "zstd":
		return record.Compression{Codec: record.Zstd, Level: cfg.ZstdLevel}, true
	}
	return c, false
}
