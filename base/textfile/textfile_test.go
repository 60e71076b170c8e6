package textfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kserve-broker/kserve/base/vfs"
)

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOnlyAByteOrderMarkChangesTheBytes(t *testing.T) {
	for name, tc := range map[string]struct{ saved, want string }{
		"empty":                  {"", ""},
		"UTF-8":                  {"é\r\n", "é\r\n"},
		"UTF-8 with a mark":      {"\ufeffé", "é"},
		"only a mark":            {"\ufeff", ""},
		"a mark further on":      {"a\ufeff", "a\ufeff"},
		"UTF-16LE":               {"\xff\xfe\xe9\x00\n\x00", "é\n"},
		"UTF-16BE":               {"\xfe\xff\xd8\x3d\xde\x00", "😀"},
		"UTF-16 without a mark":  {"a\x00b\x00", "a\x00b\x00"},
		"Latin-1":                {"caf\xe9", "caf\xe9"},
		"the start of a mark":    {"\xef\xbb", "\xef\xbb"},
		"binary":                 {"\xff\x00\xfe\x80", "\xff\x00\xfe\x80"},
		"bad bytes after a mark": {"\ufeff\xe9", "\xe9"},
	} {
		if got, err := Read(save(t, tc.saved), 100); got != tc.want || err != nil {
			t.Errorf("%s: the file reads %q, %v, want %q", name, got, err, tc.want)
		}
		if got, err := io.ReadAll(NewReader(iotest.OneByteReader(strings.NewReader(tc.saved)))); string(got) != tc.want || err != nil {
			t.Errorf("%s: the stream reads %q, %v, want %q", name, got, err, tc.want)
		}
	}
}

func TestAShortFirstLineIsNotHeldBack(t *testing.T) {
	waited := errors.New("the reader waited for more")
	buffer := make([]byte, 8)
	n, err := NewReader(io.MultiReader(strings.NewReader("a\n"), iotest.ErrReader(waited))).Read(buffer)
	if string(buffer[:n]) != "a\n" || err != nil {
		t.Errorf("got %q, %v", buffer[:n], err)
	}
}

func TestTheLimit(t *testing.T) {
	path := save(t, "12345")
	for name, read := range map[string]func(string, int) (string, error){
		"Read":      Read,
		"ReadValue": ReadValue,
		"ReadOn":    func(path string, limit int) (string, error) { return ReadOn(vfs.OS(), path, limit) },
	} {
		if got, err := read(path, 5); got != "12345" || err != nil {
			t.Errorf("%s at the limit: got %q, %v", name, got, err)
		}
		if _, err := read(path, 4); err == nil || !strings.Contains(err.Error(), path+" is larger than the limit of 4 bytes") {
			t.Errorf("%s past the limit: got %v", name, err)
		}
		if _, err := read(path+"x", 5); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s of a missing file: got %v", name, err)
		}
	}
}

func TestAValueMustDecode(t *testing.T) {
	for name, saved := range map[string]string{
		"Latin-1":               "a\nhunter2\xe9",
		"UTF-16 without a mark": "\n\x00a\x00",
		"half a surrogate pair": "\xff\xfe\n\x00\x3d\xd8a\x00",
		"UTF-16 cut short":      "\xff\xfe\n\x00a",
	} {
		path := save(t, saved)
		if _, err := ReadValue(path, 100); !errors.Is(err, ErrEncoding) || err.Error() != path+":2: "+ErrEncoding.Error() {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
