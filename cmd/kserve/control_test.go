package main

import (
	"os"
	"testing"
	"time"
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
		if got, err := (&httpFlags{Token: tc.given}).token(tc.host); got != tc.want || err != nil {
			t.Errorf("%+v: got %q, %v", tc, got, err)
		}
	}
}

func TestATracedClientCannotSteerTheTerminal(t *testing.T) {
	event := `{"time":"` + time.Date(2026, 1, 2, 3, 4, 5, 6e6, time.Local).Format(time.RFC3339Nano) + `","broker":2,"client_id":"é\u001b[2J\n",` +
		`"api":"Produce","version":9,"duration_ms":1.26,"topics":["a","b,c"],"errors":["X"],"fault":3,"closed":true,"lost":4,` +
		"\"request\":{\"id\":\"\u009b\u202e\U000e0001\"},\"response\":{}}"
	const want = `(4 requests are missing here, as the trace was read too slowly)
03:04:05.006 broker=2 client="é\x1b[2J\n" Produce v9 topics=a,"b,c" 1.3ms errors=X fault=3 closed
  > {"id":"\u009b\u202e\udb40\udc01"}
  < {}`
	if got, err := (&traceCommand{Verbose: true}).format([]byte(event)); got != want || err != nil {
		t.Errorf("got %v:\n%s\nwant:\n%s", err, got, want)
	}
}
