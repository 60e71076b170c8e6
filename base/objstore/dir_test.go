package objstore

import (
	"io"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
)

func TestADirectoryOnWindowsChangesAnObjectThatIsBeingRead(t *testing.T) {
	disk := vfs.NewWindowsMem()
	store := Dir(vfs.UnixSharing(disk), "/tier")
	var bodies []io.ReadCloser
	contents := []string{"first", "second"}
	for _, content := range contents {
		must.NoError(t, store.Put(t.Context(), "a/b/c", strings.NewReader(content), int64(len(content))))
		body, err := store.Get(t.Context(), "a/b/c", 0, ToEnd)
		must.NoError(t, err)
		bodies = append(bodies, body)
	}
	must.NoError(t, store.Delete(t.Context(), "a/b/c"))
	must.NoError(t, store.List(t.Context(), "", func(name string) error {
		t.Errorf("%s is listed", name)
		return nil
	}))
	for i, body := range bodies {
		if got, err := io.ReadAll(body); string(got) != contents[i] || err != nil {
			t.Errorf("read %q, %v, want %q", got, err, contents[i])
		}
		must.NoError(t, body.Close())
	}
	if left, err := disk.List("/tier"); len(left) > 0 || err != nil {
		t.Errorf("left are %v: %v", left, err)
	}
}
