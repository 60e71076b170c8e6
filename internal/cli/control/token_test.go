package control

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

func TestACommandFindsATokenThatItsOwnCallHasMade(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("kserve-data", 0o700); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer made" {
			return
		}
		if err := os.WriteFile("kserve-data/http-token", []byte("made\n"), 0o600); err != nil {
			t.Error(err)
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	for _, tc := range []struct {
		given string
		want  int
	}{{"", http.StatusOK}, {"wrong", http.StatusUnauthorized}} {
		resp, err := (&Client{HTTP: server.URL, Token: tc.given}).send(t.Context(), http.MethodGet, "/", nil)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != tc.want {
			t.Errorf("with --token %q: got status %d, want %d", tc.given, resp.StatusCode, tc.want)
		}
	}
}
