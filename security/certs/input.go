package certs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/kserve-broker/kserve/config"
)

// maxStoreBytes bounds a file that is read every second. All public CAs together take 250 KiB.
const maxStoreBytes = 4 << 20

// input is a listener's settings with what their stores held at one moment. It is comparable.
type input struct {
	config.TLS
	keys, trust contents
}

// contents is the bytes of a store, or why they could not be had.
type contents struct {
	data, failure string
}

func read(settings config.TLS) input {
	return input{settings, readStore(settings.Keys), readStore(settings.Trust)}
}

func readStore(store config.TLSStore) contents {
	switch {
	case store.Failure != "":
		return contents{failure: "cannot be used, as " + store.Failure}
	case store.Path == "":
		return contents{data: store.PEM}
	case store.PEM != "":
		return contents{failure: "is given both as text and as a file: remove one"}
	}
	data, err := readFile(store.Path)
	if err == nil {
		return contents{data: string(data)}
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return contents{failure: fmt.Sprintf("cannot be read: %v; check the path, and that kserve's user may read it", err)}
}

// readFile reads a store's bytes, which may be binary. It does not use vfs, which is for a node's own files.
func readFile(path string) ([]byte, error) {
	// Opening a pipe would wait for its writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer io.Closer(f).Close()
	data, err := io.ReadAll(io.LimitReader(f, maxStoreBytes+1))
	if len(data) > maxStoreBytes {
		return nil, fmt.Errorf("it is larger than the %d MiB that a store may have", maxStoreBytes>>20)
	}
	return data, err
}

// storeError makes the store the subject of err.
func storeError(store config.TLSStore, err error) error {
	if store.Path == "" {
		return fmt.Errorf("%s %w", store.Setting, err)
	}
	return fmt.Errorf("%.200q (%s) %w", cmp.Or(store.Written, store.Path), store.Setting, err)
}
