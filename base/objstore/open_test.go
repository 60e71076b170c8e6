package objstore

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckURL(t *testing.T) {
	const (
		malformed = "must be s3://BUCKET/PREFIX, "
		extras    = "must have no credentials"
		noBucket  = "must be s3://BUCKET/PREFIX: the two slashes"
		noPort    = "must be hdfs://NAMENODE:PORT/PATH: name one nameservice"
		badPath   = "must be hdfs://NAMENODE:PORT/PATH: the path"
	)
	for url, want := range map[string]string{
		"s3://b": "", "S3://b/": "", "s3://b/p/q/": "", "file:///my tier/": "", "file:/dir": "", "file://localhost/a%3Fb": "",
		"file://dir": "must be file:///DIR: write three", "file:///a%zz": "must be file:///DIR: write % as %25",
		"file:dir": malformed, "/dir": malformed, "gs://b": malformed, "s3://b/p\n": malformed,
		"s3:///p": noBucket, "s3:/b": noBucket, "s3://host:9000/b": noBucket, "s3://a b": noBucket,
		"hdfs://nn:8020/a/b/": "", "hdfs://nn1:8020,[::1]:8020/a": "", "hdfs://service": "",
		"hdfs:///a": noPort, "hdfs://nn1,nn2:8020/a": noPort, "hdfs://nn:8020,/a": noPort, "hdfs://nn:65536/a": noPort,
		"hdfs://nn:8020/a:b": badPath, "hdfs://nn:8020/a/../b": badPath, "hdfs://nn:8020/a//b": badPath, "hdfs://secret@nn:8020/a": extras,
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

func TestIsMistypedURL(t *testing.T) {
	for path, want := range map[string]bool{
		"hdfs//nn:8020/a": true, "s3//bucket": true, "nn:8020/a": true, "a:8020,b:8020/a": true,
		"hdfs/a": false, "./nn:8020/a": false, "backups//a": false, "2026-01-01T12:00/a": false, `C:\a`: false,
	} {
		if got := IsMistypedURL(path); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
}
