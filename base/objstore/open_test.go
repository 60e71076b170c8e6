package objstore

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckURL(t *testing.T) {
	const malformed, extras = "must be s3://BUCKET/PREFIX", "must have no credentials"
	for url, want := range map[string]string{
		"s3://b": "", "S3://b/": "", "s3://b/p/q/": "", "file:///my tier/": "", "file:/dir": "", "file://localhost/a%3Fb": "",
		"file://dir": malformed, "file:dir": malformed, "/dir": malformed, "file:///a%zz": malformed, "gs://b": malformed,
		"s3:///p": malformed, "s3:/b": malformed, "s3://host:9000/b": malformed, "s3://a b": malformed, "s3://b/p\n": malformed,
		"hdfs://nn:8020/a/b/": "", "hdfs://nn1:8020,[::1]:8020/a": "", "hdfs://service": "",
		"hdfs:///a": malformed, "hdfs://nn1,nn2:8020/a": malformed, "hdfs://nn:8020,/a": malformed, "hdfs://nn:65536/a": malformed,
		"hdfs://nn:8020/a:b": malformed, "hdfs://nn:8020/a/../b": malformed, "hdfs://secret@nn:8020/a": extras,
		"s3://key:secret@b": extras, "s3://b?region=x": extras, "file:///a#b": extras,
	} {
		err := CheckURL(url)
		if (err == nil) != (want == "") || err != nil && (!strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}

func TestDirOf(t *testing.T) {
	for url, want := range map[string]string{
		"file:///my tier/": filepath.Clean("/my tier"), "file://localhost/a%3Fb": filepath.Clean("/a?b"), "s3://b/p": "", "file://dir": "",
	} {
		if got, ok := DirOf(url); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, %v", url, got, ok)
		}
	}
}

func TestIsURL(t *testing.T) {
	for text, want := range map[string]bool{
		"s3://b": true, "s3:/b": true, "file:dir": true, "gs://b": true, "s3": false, "/mnt/a:b": false, `C:\backups`: false, ":a": false,
	} {
		if got := IsURL(text); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}
