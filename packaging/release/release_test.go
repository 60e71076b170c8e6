package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/must"
)

// standIn releases all targets from a small tree, with a line of text for each binary.
func standIn(t *testing.T, mode fs.FileMode) (written []string) {
	source := fstest.MapFS{}
	for _, name := range []string{"LICENSE", "README.md", "docs/a.md", "docs/.a.md.swp", "packaging/kserve.service", "go.mod"} {
		source[name] = &fstest.MapFile{Data: []byte(name), Mode: mode, ModTime: time.Now()}
	}
	r := release{version: "1.2.3", source: source, out: filepath.Join(t.TempDir(), "new"), build: func(t target, version string) ([]byte, error) {
		return []byte(t.os + "_" + t.arch + " " + version), nil
	}}
	return must.Value(r.write(must.Value(parseTargets(allTargets))))
}

// unpack returns each entry's mode and content by its name.
func unpack(name string, data []byte) map[string]string {
	entries := map[string]string{}
	add := func(name string, mode fs.FileMode, content io.Reader) {
		entries[name] = fmt.Sprintf("%o %s", mode, must.Value(io.ReadAll(content)))
	}
	if strings.HasSuffix(name, ".zip") {
		for _, f := range must.Value(zip.NewReader(bytes.NewReader(data), int64(len(data)))).File {
			add(f.Name, f.Mode(), must.Value(f.Open()))
		}
		return entries
	}
	for archive := tar.NewReader(must.Value(gzip.NewReader(bytes.NewReader(data)))); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return entries
		}
		add(must.Value(header, err).Name, header.FileInfo().Mode(), archive)
	}
}

func TestEachTargetGetsItsArchiveAndChecksum(t *testing.T) {
	dir := filepath.Dir(standIn(t, 0o600)[0])
	var sums string
	for _, system := range []struct{ os, program, extension string }{
		{"linux", "kserve", ".tar.gz"}, {"darwin", "kserve", ".tar.gz"}, {"windows", "kserve.exe", ".zip"},
	} {
		for _, platform := range []string{system.os + "_amd64", system.os + "_arm64"} {
			top := "kserve_1.2.3_" + platform
			want := map[string]string{
				top + "/" + system.program: "755 " + platform + " 1.2.3",
				top + "/LICENSE":           "644 LICENSE",
				top + "/README.md":         "644 README.md",
				top + "/docs/a.md":         "644 docs/a.md",
			}
			if system.os == "linux" {
				want[top+"/kserve.service"] = "644 packaging/kserve.service"
			}
			name := top + system.extension
			data := must.Value(os.ReadFile(filepath.Join(dir, name)))
			if got := unpack(name, data); !maps.Equal(got, want) {
				t.Errorf("%s holds %v, want %v", name, got, want)
			}
			sums += fmt.Sprintf("%x  %s\n", sha256.Sum256(data), name)
		}
	}
	if got := string(must.Value(os.ReadFile(filepath.Join(dir, "kserve_1.2.3_checksums.txt")))); got != sums {
		t.Errorf("the checksums are\n%swant\n%s", got, sums)
	}
}

func TestArchivesDependOnNeitherTheTimeNorTheUmask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := standIn(t, 0o600)
		time.Sleep(48 * time.Hour)
		for i, second := range standIn(t, 0o664) {
			if !bytes.Equal(must.Value(os.ReadFile(first[i])), must.Value(os.ReadFile(second))) {
				t.Errorf("%s differs between two runs", filepath.Base(second))
			}
		}
	})
}

func TestMisuseIsNamedAndWritesNothing(t *testing.T) {
	out := filepath.Join(t.TempDir(), "dist")
	for _, tc := range []struct {
		version, targets string
		extra            []string
		want             string
	}{
		{"", allTargets, nil, "give one such as 1.2.3"},
		{"v1.2.3", allTargets, nil, "give one such as 1.2.3"},
		{"1.2.3-a/../b", allTargets, nil, "give one such as 1.2.3"},
		{"1.2.3 -X main.other=1", allTargets, nil, "give one such as 1.2.3"},
		{"1.2.3", "linux/amd64,plan9/386", nil, `"plan9/386": choose from linux/amd64`},
		{"1.2.3", "", nil, "choose from"},
		{"1.2.3", allTargets, []string{"linux"}, `unexpected argument "linux"`},
		{"1.2.3-rc.1+b7", "linux/arm64, linux/amd64", nil, "at the top of kserve's repository"},
	} {
		if err := run(tc.version, tc.targets, out, tc.extra); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
	if _, err := os.Stat(out); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s was made: %v", out, err)
	}
}
