package cli

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/security/certs"
)

func TestPEMFilesMayStartWithAByteOrderMark(t *testing.T) {
	dir := t.TempDir()
	made, err := certs.Auto(vfs.OS(), dir, []string{"localhost"})
	if err != nil {
		t.Fatal(err)
	}
	for name, savedAs := range map[string]encoding.Encoding{
		"UTF-8":    unicode.UTF8BOM,
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		save := func(file, text string) string {
			path := filepath.Join(dir, name+file)
			saved, err := savedAs.NewEncoder().String(text)
			if err == nil {
				err = os.WriteFile(path, []byte(saved), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			return path
		}
		c := Connection{TLSCA: save("ca", made.Trusted), TLSCert: save("cert", made.Chain), TLSKey: save("key", made.Key)}
		if got, err := c.tlsConfig(); err != nil || len(got.Certificates) != 1 || got.RootCAs == nil {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
