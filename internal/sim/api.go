package sim

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
)

// API is a client of a process's HTTP API. Its requests are written as "METHOD PATH [BODY]", with a path below /api/v1.
type API struct {
	HTTP *http.Client

	t     *testing.T
	addr  string
	token string
}

// newAPI returns a client of a running process's API.
func newAPI(p *Process) *API {
	transport := &http.Transport{DialContext: p.Dial, DisableKeepAlives: true, DisableCompression: true}
	return &API{HTTP: &http.Client{Transport: transport}, t: p.T, addr: p.Fleet.HTTPAddr(), token: p.Options.HTTPToken}
}

// Send makes a request, and returns the whole answer.
func (a *API) Send(request string) (status int, body []byte) {
	a.t.Helper()
	method, rest, _ := strings.Cut(request, " ")
	path, sent, _ := strings.Cut(rest, " ")
	req := must.Value(http.NewRequestWithContext(a.t.Context(), method, "http://"+a.addr+"/api/v1/"+path, strings.NewReader(sent)))
	if a.token != "" {
		req.Header.Set("Authorization", "Bearer "+a.token)
	}
	resp, err := a.HTTP.Do(req)
	must.NoError(a.t, err)
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	must.NoError(a.t, err)
	return resp.StatusCode, body
}

// Want checks a request's status, and that its answer holds a text.
func (a *API) Want(request string, status int, text string) {
	a.t.Helper()
	if got, body := a.Send(request); got != status || !strings.Contains(string(body), text) {
		a.t.Errorf("%.120s: got %d %.400s, want %d with %s", request, got, body, status, text)
	}
}

// Await waits until the answer at path has held each of the texts, in turn.
func (a *API) Await(path string, texts ...string) {
	a.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for len(texts) > 0 {
		switch _, body := a.Send("GET " + path); {
		case strings.Contains(string(body), texts[0]):
			texts = texts[1:]
		case time.Now().After(deadline):
			a.t.Fatalf("%s never held %s: %.2000s", path, texts[0], body)
		default:
			time.Sleep(500 * time.Millisecond)
		}
	}
}

// Get returns the decoded answer at path, whose status must be 200.
func Get[T any](a *API, path string) (answer T) {
	a.t.Helper()
	status, body := a.Send("GET " + path)
	if status != http.StatusOK {
		a.t.Fatalf("%s: %d %s", path, status, body)
	}
	must.NoError(a.t, json.Unmarshal(body, &answer))
	return answer
}
