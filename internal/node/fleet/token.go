package fleet

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/kserve-broker/kserve/base/textfile"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/web"
)

// token is one of the console's tokens. Unless it is given, it is kept in a file that is named like its flag.
type token struct {
	what  string // for messages
	disk  vfs.FS
	path  string
	given string

	mu     sync.Mutex
	value  string
	kept   bool // the token was given, or is in its file
	warned bool
}

// newToken takes the text of the token's flag, which is empty if that was not given.
func newToken(o Options, what, name, text string) (*token, error) {
	t := &token{what: what, disk: o.FS, path: filepath.Join(o.Config.DataDir, name)}
	if text == "" {
		return t, nil
	}
	given, err := web.ParseToken(text)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", name, err)
	}
	t.given, t.value, t.kept = given, given, true
	return t, nil
}

// get returns the token, or "" if there is none yet.
func (t *token) get() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.value
}

// check returns why the token's file cannot be used, or nil. A file that is missing can be made.
func (t *token) check() error {
	if t.given != "" {
		return nil
	}
	if _, err := t.read(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (t *token) read() (value string, err error) {
	text, err := textfile.ReadOn(t.disk, t.path, web.MaxTokenFileBytes)
	if err == nil {
		value, err = web.ParseToken(text)
	}
	if err != nil {
		return "", fmt.Errorf("the %s in %s: %w: remove that file to have a new one made, or give --%s",
			t.what, t.path, err, filepath.Base(t.path))
	}
	return value, nil
}

// provide reads the token from its file, which it first makes if there is none. A failure, such as a full disk's, stops
// nothing: the routes stay closed, and the next call tries again.
func (t *token) provide(logger *slog.Logger) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kept {
		return
	}
	value, err := t.read()
	if errors.Is(err, fs.ErrNotExist) {
		value = rand.Text()
		err = vfs.WriteAtomic(t.disk, t.path, []byte(value+"\n"))
	}
	switch {
	case err == nil:
		t.value, t.kept = value, true
		logger.Info("the "+t.what+" is kept in a file", "file", t.path)
	case !t.warned:
		t.warned = true
		logger.Warn("there is no "+t.what+" until its file can be used", "file", t.path, "cause", err)
	}
}
