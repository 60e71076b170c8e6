package s3

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/kserve-broker/kserve/base/backoff"
)

// withoutCredentials hides those of the machine, so that no test asks any server but its own. It returns the home directory.
func withoutCredentials(t *testing.T) string {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "MINIO_") {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	return home
}

func openMock(t *testing.T, serve http.HandlerFunc) *Bucket {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	store, err := Open(&url.URL{Host: "bucket"}, Options{Endpoint: server.URL, Region: "here"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store
}

func TestCredentialsThatFailGiveTheirCauseAndNoRequestIsSent(t *testing.T) {
	role := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }))
	defer role.Close()
	const unsigned, signed = "the request was unsigned", "what they may do"
	for name, tc := range map[string]struct{ variable, value, file, want string }{
		"none":                    {want: unsigned},
		"only another profile":    {file: "[other]\naws_access_key_id=a\naws_secret_access_key=b", want: unsigned},
		"a profile":               {file: "[default]\naws_access_key_id=a\naws_secret_access_key=b", want: signed},
		"a key without a secret":  {variable: "AWS_ACCESS_KEY_ID", value: "a", want: "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"},
		"a user without one":      {variable: "MINIO_ROOT_USER", value: "a", want: "MINIO_ROOT_PASSWORD"},
		"a missing profile":       {variable: "AWS_PROFILE", value: "prod", file: "[default]", want: `AWS profile "prod"`},
		"a profile without keys":  {variable: "AWS_PROFILE", value: "prod", file: "[prod]\nrole_arn=x", want: "it has no keys"},
		"a missing file":          {variable: "AWS_SHARED_CREDENTIALS_FILE", value: "no-such-keys", want: "no-such-keys"},
		"a file that is mistyped": {file: "[default", want: "unclosed section"},
		"half a profile":          {file: "[default]\naws_access_key_id=a", want: "must both be set"},
		"a role that is refused":  {variable: "AWS_CONTAINER_CREDENTIALS_FULL_URI", value: role.URL, want: "418"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(withoutCredentials(t), ".aws")
			if tc.variable != "" {
				t.Setenv(tc.variable, tc.value)
			}
			if tc.file != "" {
				if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "credentials"), []byte(tc.file), 0o600)); err != nil {
					t.Fatal(err)
				}
			}
			store := openMock(t, func(w http.ResponseWriter, r *http.Request) {
				if tc.want != signed && tc.want != unsigned || (r.Header.Get("Authorization") == "") != (tc.want == unsigned) {
					t.Errorf("a request with %v", r.Header)
				}
				w.WriteHeader(http.StatusForbidden)
				fmt.Fprint(w, "<Error><Code>AccessDenied</Code></Error>")
			})
			err := store.Delete(t.Context(), "name")
			if err == nil || !strings.Contains(err.Error(), tc.want) || backoff.IsRetriable(err) {
				t.Errorf("got %v, want a lasting error with %q", err, tc.want)
			}
		})
	}
}

func TestWhichFailuresAreRetriable(t *testing.T) {
	refused := &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	for name, tc := range map[string]struct {
		err            error
		answered, want bool
	}{
		"503":                          {err: minio.ErrorResponse{StatusCode: 503}, want: true},
		"500":                          {err: minio.ErrorResponse{StatusCode: 500}, want: true},
		"429":                          {err: minio.ErrorResponse{StatusCode: 429}, want: true},
		"an upload that timed out":     {err: minio.ErrorResponse{StatusCode: 400, Code: "RequestTimeout"}, want: true},
		"400":                          {err: minio.ErrorResponse{StatusCode: 400}, answered: true},
		"501":                          {err: minio.ErrorResponse{StatusCode: 501}, answered: true},
		"a broken connection":          {err: &net.OpError{Op: "write", Err: errors.New("reset")}, want: true},
		"a wrong address":              {err: refused},
		"a server that restarts":       {err: refused, answered: true, want: true},
		"wrong credentials":            {err: errCredentials},
		"credentials that need a poll": {err: errCredentials, answered: true, want: true},
	} {
		if got := isRetriable(tc.err, tc.answered); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
