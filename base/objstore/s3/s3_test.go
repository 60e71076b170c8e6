package s3

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

func TestRolesAreAskedForOnlyWhenSomethingCallsForThem(t *testing.T) {
	for _, tc := range []struct {
		instanceMetadata bool
		variable         string
		want             bool
	}{{}, {variable: "AWS_PROFILE"}, {true, "", true}, {false, "AWS_WEB_IDENTITY_TOKEN_FILE", true}, {false, "AWS_CONTAINER_CREDENTIALS_FULL_URI", true}} {
		sources := credentialSources(tc.instanceMetadata, func(name string) string { return map[string]string{tc.variable: "set"}[name] })
		if got := slices.ContainsFunc(sources, func(s source) bool {
			_, is := s.Provider.(*credentials.IAM)
			return is
		}); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}

func TestRequestsFollowTheSettingsAndRefusalsAreExplained(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "the-key")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "the-secret")
	t.Setenv("AWS_REGION", "from-the-environment")
	for code, want := range map[string]string{"NoSuchBucket": "create the bucket", "AccessDenied": "check AWS_ACCESS_KEY_ID"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if auth := r.Header.Get("Authorization"); r.URL.Path != "/bucket/a/b/name" || r.Header.Get("Content-Md5") == "" ||
				!strings.Contains(auth, "the-key/") || !strings.Contains(auth, "/from-the-settings/") {
				t.Errorf("%s with %v", r.URL, r.Header)
			}
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
		}))
		store, err := Open(&url.URL{Host: "bucket", Path: "/a/b/"}, Options{Endpoint: server.URL, Region: "from-the-settings", PathStyle: new(true)})
		if err == nil {
			err = store.Put(t.Context(), "name", bytes.NewReader([]byte("x")), 1)
			store.Close()
		}
		server.Close()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", code, err)
		}
	}
}

func TestThePrefixEndsInASlashUnlessItIsEmpty(t *testing.T) {
	for path, want := range map[string]string{"": "", "/": "", "/p/q": "p/q/", "/p/q/": "p/q/"} {
		b, err := Open(&url.URL{Host: "bucket", Path: path}, Options{Endpoint: "127.0.0.1:1"})
		if err != nil || b.prefix != want {
			t.Errorf("%q: got %+v, %v", path, b, err)
		}
	}
}
