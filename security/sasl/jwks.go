package sasl

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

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

// webKey has the public members of a JSON web key.
type webKey struct {
	Kty, Kid, Use, Alg, Crv string
	N, E, X, Y              string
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
			keys = append(keys, signingKey{k.Kid, k.Alg, public})
		}
	}
	// An empty list is how an issuer withdraws every key.
	if len(keys) == 0 && (set.Keys == nil || len(set.Keys) > 0) {
		return nil, fmt.Errorf("the key set has no signing key: RSA of at least %d bits, P-256, P-384, P-521 or Ed25519", minRSABits)
	}
	return keys, nil
}

func (k webKey) public() (crypto.PublicKey, bool) {
	switch k.Kty {
	case "RSA":
		n, e := new(big.Int).SetBytes(octets(k.N)), new(big.Int).SetBytes(octets(k.E))
		return &rsa.PublicKey{N: n, E: int(e.Int64())}, n.BitLen() >= minRSABits && e.BitLen() > 1 && e.BitLen() < 32
	case "EC":
		for _, curve := range []elliptic.Curve{elliptic.P256(), elliptic.P384(), elliptic.P521()} {
			if p := curve.Params(); p.Name == k.Crv {
				size := (p.BitSize + 7) / 8
				key, err := ecdsa.ParseUncompressedPublicKey(curve, slices.Concat([]byte{4}, coordinate(k.X, size), coordinate(k.Y, size)))
				return key, err == nil
			}
		}
	case "OKP":
		x := octets(k.X)
		return ed25519.PublicKey(x), k.Crv == "Ed25519" && len(x) == ed25519.PublicKeySize
	}
	return nil, false
}

// coordinate gives a number its full size, which some issuers miss by a leading zero either way.
func coordinate(encoded string, size int) []byte {
	digits := bytes.TrimLeft(octets(encoded), "\x00")
	return append(make([]byte, max(0, size-len(digits))), digits...)
}

// octets decodes base64url, or returns nil.
func octets(encoded string) []byte {
	data, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return nil
	}
	return data
}
