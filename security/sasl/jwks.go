package sasl

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/kserve-broker/kserve/base/textfile"
	"github.com/kserve-broker/kserve/protocol"
)

const (
	// maxKeySetBytes has room for hundreds of keys with their certificates. Providers publish a few.
	maxKeySetBytes = 1 << 20
	// fetchTimeout is how long a login can be held up by the endpoint.
	fetchTimeout = 5 * time.Second
	// minRSABits is what RFC 7518 demands.
	minRSABits = 2048
)

// signingKey is a public key of a token's issuer.
type signingKey struct {
	id        string
	algorithm string // empty: any that suits the key
	public    crypto.PublicKey
}

// keySource is a file or an HTTP endpoint that holds a JSON web key set (RFC 7517).
type keySource struct {
	url    *url.URL
	dialer protocol.Dialer
}

func newKeySource(location string, dialer protocol.Dialer) (keySource, error) {
	u, err := url.Parse(location)
	if err != nil {
		return keySource{}, errors.New("sasl.oauthbearer.jwks.endpoint.url is not a URL")
	}
	return keySource{u, dialer}, nil
}

func (s keySource) isFile() bool { return s.url.Scheme == "file" }

func (s keySource) read(ctx context.Context) ([]signingKey, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	body, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	text, err := textfile.ReadAll("the key set", body, maxKeySetBytes)
	if err != nil {
		return nil, err
	}
	return parseKeySet([]byte(text))
}

func (s keySource) open(ctx context.Context) (io.ReadCloser, error) {
	if s.isFile() {
		return os.Open(cmp.Or(s.url.Path, s.url.Opaque))
	}
	client := http.Client{
		Transport: &http.Transport{
			// The transport's own context outlives the request, and so could the dial and the handshake.
			DialContext: func(_ context.Context, _, addr string) (net.Conn, error) {
				conn, err := s.dialer.Dial(ctx, addr)
				if err == nil {
					context.AfterFunc(ctx, func() { _ = conn.Close() })
				}
				return conn, err
			},
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: maxKeySetBytes,
		},
		// Keys come from where the user said, and a redirect could lead from https to http.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url.String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.url.Host, errors.Unwrap(err)) // without the URL, whose query may be a secret
	}
	if resp.StatusCode != http.StatusOK {
		_ = resp.Body.Close()
		return nil, fmt.Errorf("%s answered with the status %d instead of keys", s.url.Host, resp.StatusCode)
	}
	return resp.Body, nil
}

// webKey has the members of a JSON web key that a signature's check needs. The library would refuse a key
// for a flaw in any other, such as a certificate's thumbprint.
type webKey struct {
	Type      string `json:"kty"`
	ID        string `json:"kid"`
	Use       string `json:"use"`
	Algorithm string `json:"alg"`
	Curve     string `json:"crv"`
	N         string `json:"n,omitempty"`
	E         string `json:"e,omitempty"`
	X         string `json:"x,omitempty"`
	Y         string `json:"y,omitempty"`
}

// parseKeySet returns the keys that can check a signature, and passes over the others.
func parseKeySet(data []byte) ([]signingKey, error) {
	var set struct{ Keys []webKey }
	if json.Unmarshal(data, &set) != nil {
		return nil, errors.New(`the key set is not JSON of the form {"keys": [...]}, in UTF-8`)
	}
	var keys []signingKey
	for _, k := range set.Keys {
		if public, ok := k.public(); ok && (k.Use == "" || k.Use == "sig") {
			keys = append(keys, signingKey{k.ID, k.Algorithm, public})
		}
	}
	// An empty list is how an issuer withdraws every key.
	if len(keys) == 0 && (set.Keys == nil || len(set.Keys) > 0) {
		return nil, fmt.Errorf("the key set has no signing key: RSA of at least %d bits, P-256, P-384, P-521 or Ed25519", minRSABits)
	}
	return keys, nil
}

// public returns the key, and whether it is valid and strong enough. It first mends two mistakes that issuers
// make and the library refuses: padded Base64, and coordinates with a leading zero too many or too few.
func (k webKey) public() (crypto.PublicKey, bool) {
	for _, number := range []*string{&k.N, &k.E, &k.X, &k.Y} {
		*number = strings.TrimRight(*number, "=")
	}
	if size, ok := map[string]int{"P-256": 32, "P-384": 48, "P-521": 66}[k.Curve]; ok {
		k.X, k.Y = resize(k.X, size), resize(k.Y, size)
	}
	mended, _ := json.Marshal(k) // strings cannot fail
	var key jose.JSONWebKey
	err := key.UnmarshalJSON(mended)
	rsaKey, isRSA := key.Key.(*rsa.PublicKey)
	return key.Key, err == nil && (!isRSA || rsaKey.N.BitLen() >= minRSABits)
}

// resize gives a number in base64url exactly size bytes, by adding or dropping leading zeros.
func resize(encoded string, size int) string {
	digits, _ := base64.RawURLEncoding.DecodeString(encoded) // the library finds that a damaged point is not on its curve
	digits = bytes.TrimLeft(digits, "\x00")
	return base64.RawURLEncoding.EncodeToString(append(make([]byte, max(0, size-len(digits))), digits...))
}
