package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/textfile"
	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/cli/serveflags"
	"github.com/kserve-broker/kserve/internal/web"
	"github.com/kserve-broker/kserve/internal/web/api"
)

const (
	httpDialTimeout = 5 * time.Second
	// httpAnswerTimeout outlasts the minute that the server gives itself for a change.
	httpAnswerTimeout = 75 * time.Second
	// maxHTTPAnswerBytes stops at a server that is not kserve and never ends its answer.
	maxHTTPAnswerBytes = 64 << 20
)

// Client calls the HTTP API. Its fields are the flags that say which server to call.
type Client struct {
	BootstrapServer string `short:"b" placeholder:"HOST:PORT" env:"KSERVE_BOOTSTRAP_SERVER" help:"A broker of the cluster that is meant; any other cluster is refused (default without --http: 127.0.0.1:9092)."`

	HTTP  string `name:"http" placeholder:"ADDR" env:"KSERVE_HTTP" help:"The server's HTTP address (default: 127.0.0.1:9080)."`
	Token string `placeholder:"TOKEN" env:"KSERVE_HTTP_TOKEN" help:"Its token, if it needs one (default on loopback: the one in ./kserve-data/http-token)."`
	JSON  bool   `name:"json" help:"Print JSON."`

	confirmed bool // the server is known to be the one that is meant
}

// change makes a call that has no answer, and says that it is done.
func (c *Client) change(method, path string, body any, done string) error {
	answer, err := c.open(method, path, body)
	if err != nil {
		return err
	}
	_ = answer.Close() // The answer has no body.
	return c.print(struct {
		Done string `json:"done"`
	}{done}, done)
}

// print prints a value with --json, and otherwise a line of text.
func (c *Client) print(value any, line string) error {
	return cli.Print(os.Stdout, c.JSON, value, line+"\n")
}

// callHTTP makes a call and decodes its answer.
func callHTTP[Answer any](c *Client, method, path string, body any) (answer Answer, err error) {
	stream, err := c.open(method, path, body)
	if err != nil {
		return answer, err
	}
	defer stream.Close()
	return decodeAnswer[Answer](stream)
}

func decodeAnswer[Answer any](body io.Reader) (answer Answer, _ error) {
	if err := json.NewDecoder(io.LimitReader(body, maxHTTPAnswerBytes)).Decode(&answer); err != nil {
		return answer, fmt.Errorf("the answer is not kserve's: %w: check --http", err)
	}
	return answer, nil
}

// open calls a path below /api/v1, and returns the body of an answer that is a success. It calls no
// server but that of the cluster which is meant.
func (c *Client) open(method, path string, body any) (io.ReadCloser, error) {
	if err := c.Confirm(); err != nil {
		return nil, err
	}
	resp, err := c.send(context.Background(), method, "/api/v1"+path, body)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 != 2 {
		defer resp.Body.Close()
		return nil, httpFailure(resp)
	}
	return resp.Body, nil
}

func (c *Client) send(ctx context.Context, method, path string, body any) (*http.Response, error) {
	server, err := httpURL(c.HTTP)
	if err != nil {
		return nil, err
	}
	token, err := c.token(server.Host)
	if err != nil {
		return nil, err
	}
	resp, err := sendWithToken(ctx, server, token, method, path, body)
	if err != nil || resp.StatusCode != http.StatusUnauthorized || token != "" {
		return resp, err
	}
	// A server whose cluster was secured after its start makes its token when it first refuses a caller.
	made, _ := c.token(server.Host) // If the file cannot be read, the server's refusal is reported instead.
	if made == "" {
		return resp, nil
	}
	resp.Body.Close()
	return sendWithToken(ctx, server, made, method, path, body)
}

// sendWithToken makes one request. The body is sent as JSON, unless it is nil.
func sendWithToken(ctx context.Context, server *url.URL, token, method, path string, body any) (*http.Response, error) {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, server.String()+path, &encoded)
	if err != nil {
		return nil, err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	// A bare transport follows neither redirect nor proxy, so the token goes to this server alone.
	transport := http.Transport{
		DialContext:         (&net.Dialer{Timeout: httpDialTimeout}).DialContext,
		TLSHandshakeTimeout: httpDialTimeout, ResponseHeaderTimeout: httpAnswerTimeout, DisableKeepAlives: true,
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, cli.Explained(fmt.Errorf("no kserve answers HTTP at %s: %w: "+
			"start one, or give its HTTP address (not its Kafka address) with --http", server.Host, err))
	}
	return resp, nil
}

func httpFailure(resp *http.Response) error {
	failure, err := decodeAnswer[api.Failure](resp.Body)
	if err != nil || failure.Message == "" {
		return fmt.Errorf("the server at %s answers with status %d, and not as kserve does: check --http",
			resp.Request.URL.Host, resp.StatusCode)
	}
	if resp.StatusCode == http.StatusUnauthorized {
		return fmt.Errorf("%s: %w", visible.JSON(failure.Message), errNoToken)
	}
	return errors.New(visible.JSON(failure.Message))
}

// httpURL takes HOST:PORT as --http does when serving, or a URL as the server logs it.
func httpURL(addr string) (*url.URL, error) {
	text := strings.TrimSuffix(strings.TrimSpace(addr), "/")
	switch {
	case text == "":
		text = serveflags.DefaultHTTPAddr
	case strings.HasPrefix(text, ":"):
		text = "127.0.0.1" + text
	}
	isURL := strings.Contains(text, "://")
	if !isURL {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || !isURL && u.Port() == "" ||
		u.User != nil || u.RawQuery+u.Fragment != "" {
		// The text is not quoted, as it may hold a secret.
		return nil, errors.New("--http must be HOST:PORT or an http:// or https:// URL, such as " + serveflags.DefaultHTTPAddr)
	}
	return u, nil
}

// token returns the token that was given. Otherwise it reads that of a kserve which was started in this directory and
// environment, but only for a server on loopback, so that no other machine sees it.
func (c *Client) token(host string) (string, error) {
	text, origin := c.Token, "--token"
	if text == "" {
		if !web.IsLoopback(host) {
			return "", nil
		}
		dir, _ := serveflags.UsualDataDir() // A setting that no server could start with is no reason to refuse a client.
		origin = filepath.Join(cmp.Or(dir, "kserve-data"), web.TokenFile)
		kept, err := textfile.Read(origin, web.MaxTokenFileBytes)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return "", nil // The server will say if it needs a token.
		} else if err != nil {
			return "", err
		}
		text = kept
	}
	token, err := web.ParseToken(text)
	if err != nil {
		return "", fmt.Errorf("%s: %w", origin, err)
	}
	return token, nil
}
