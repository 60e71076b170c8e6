package control

import (
	"os"
	"testing"
)

func TestTheHTTPAddressForms(t *testing.T) {
	for addr, want := range map[string]string{
		"":                   "http://127.0.0.1:9080",
		":81":                "http://127.0.0.1:81",
		"[::1]:81":           "http://[::1]:81",
		"http://h:81/":       "http://h:81",
		"https://h/kserve":   "https://h/kserve",
		"off":                "",
		"9080":               "",
		"ftp://h:81":         "",
		"http://a:secret@h/": "",
	} {
		if got, err := httpURL(addr); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q: got %v, %v, want %q", addr, got, err, want)
		}
	}
}

func TestTheKeptTokenStaysOnThisMachine(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("kserve-data", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile("kserve-data/http-token", []byte("\ufeffkept\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct{ given, host, want string }{
		{"", "127.0.0.1:9080", "kept"},
		{"", "localhost:9080", "kept"},
		{"", "192.0.2.1:9080", ""},
		{"", "localhost.example.com:9080", ""},
		{"given", "127.0.0.1:9080", "given"},
		{"given", "192.0.2.1:9080", "given"},
	} {
		if got, err := (&Client{Token: tc.given}).token(tc.host); got != tc.want || err != nil {
			t.Errorf("%+v: got %q, %v", tc, got, err)
		}
	}
}
