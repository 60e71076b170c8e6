package s3_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/objstore/s3"
)

func TestTransfersOutliveTroubleThatOutlastsTheClientsOwnAttempts(t *testing.T) {
	s3.WithoutCredentials(t)
	const content = "0123456789"
	var puts, gets atomic.Int32
	store := objstore.Retrying(s3.OpenMock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.Header().Set("Last-Modified", "Mon, 02 Jan 2006 15:04:05 GMT")
			w.Header().Set("Content-Length", fmt.Sprint(len(content)))
			fmt.Fprint(w, content[:min(4*int(gets.Add(1)), len(content))])
			return
		}
		switch n := puts.Add(1); {
		case n <= s3.Attempts:
			w.WriteHeader(http.StatusServiceUnavailable)
		case n <= 2*s3.Attempts:
			panic(http.ErrAbortHandler)
		default:
			if got, _ := io.ReadAll(r.Body); string(got) != content {
				t.Errorf("the upload has %q", got)
			}
		}
	}))
	if err := store.Put(t.Context(), "name", strings.NewReader(content), int64(len(content))); err != nil {
		t.Fatal(err)
	}
	body, err := store.Get(t.Context(), "name", 0, objstore.ToEnd)
	if err != nil {
		t.Fatal(err)
	}
	defer body.Close()
	got, err := io.ReadAll(body)
	if err != nil || string(got) != content || gets.Load() != 3 {
		t.Errorf("got %q and %v after %d requests", got, err, gets.Load())
	}
}
