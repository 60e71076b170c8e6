package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// A release is one version's archives.
type release struct {
	version string
	source  fs.FS // the repository
	out     string
	build   func(t target, version string) ([]byte, error)
}

// write writes an archive for each target, and then a file of their checksums in the form that sha256sum -c reads. It
// returns the paths that it has written.
func (r release) write(targets []target) (written []string, err error) {
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return nil, fmt.Errorf("%w: name a writable directory with -out", err)
	}
	save := func(name string, data []byte) error {
		name = filepath.Join(r.out, name)
		if err := os.WriteFile(name, data, 0o644); err != nil {
			return err
		}
		written = append(written, name)
		return nil
	}
	var sums []byte
	for _, t := range targets {
		name, data, err := r.archive(t)
		if err == nil {
			err = save(name, data)
		}
		if err != nil {
			return written, err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), name)
	}
	err = save("kserve_"+r.version+"_checksums.txt", sums)
	return written, err
}

// archive packs the target's files under one directory, which is named like the archive.
func (r release) archive(t target) (name string, data []byte, err error) {
	top := fmt.Sprintf("kserve_%s_%s_%s", r.version, t.os, t.arch)
	program, extension, pack := "kserve", ".tar.gz", writeTarGz
	if t.os == "windows" {
		program, extension, pack = "kserve.exe", ".zip", writeZip
	}
	files, err := r.extraFiles(t)
	if err != nil {
		return "", nil, err
	}
	binary, err := r.build(t, r.version)
	if err != nil {
		return "", nil, err
	}
	files = append(files, file{program, 0o755, binary})
	for i := range files {
		files[i].name = path.Join(top, files[i].name)
	}
	var packed bytes.Buffer
	err = pack(&packed, files)
	return top + extension, packed.Bytes(), err
}

// extraFiles returns the files that an archive holds besides the binary.
func (r release) extraFiles(t target) (files []file, err error) {
	add := func(from, to string) error {
		data, err := fs.ReadFile(r.source, from)
		files = append(files, file{to, 0o644, data})
		return err
	}
	for _, root := range []string{"LICENSE", "README.md", "docs"} {
		err := fs.WalkDir(r.source, root, func(name string, entry fs.DirEntry, err error) error {
			// Editors and file managers leave hidden files.
			if err != nil || entry.IsDir() || entry.Name()[0] == '.' {
				return err
			}
			return add(name, name)
		})
		if err != nil {
			return nil, err
		}
	}
	if t.os == "linux" {
		err = add("packaging/kserve.service", "kserve.service")
	}
	return files, err
}
