package fleet

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/internal/web"
	"github.com/kserve-broker/kserve/internal/web/api"
	"github.com/kserve-broker/kserve/security"
)

const (
	loopback     = "127.0.0.1"
	privateTopic = "payroll"
)

// A site is one host on which several processes run, each with a disk of its own. All listen on loopback, where only the
// cluster's security can close the HTTP API.
type site struct {
	t       *testing.T
	network *memnet.Network
}

func newSite(t *testing.T) site { return site{t, memnet.New()} }

type process struct {
	*Fleet
	machine *machine
}

// start starts a process for a node, with settings as NAME=VALUE. Its ports follow from the id.
func (s site) start(id, brokers int, settings ...string) *process {
	s.t.Helper()
	p := &process{machine: newMachine(s.t, s.network, loopback)}
	p.start(id, brokers, settings...)
	return p
}

func (p *process) start(id, brokers int, settings ...string) {
	m := p.machine
	m.t.Helper()
	var values []source.Value
	for _, pair := range slices.Concat([]string{"log.dirs=data", fmt.Sprint("node.id=", id)}, settings) {
		name, text, _ := strings.Cut(pair, "=")
		values = append(values, source.Value{Name: name, Text: text})
	}
	node, _, err := security.Load(values)
	m.check(err)
	o := m.options(brokers, 0, "")
	o.Config, o.HTTPAddr = node, fmt.Sprintf("%s:%d", loopback, 8000+id)
	p.Fleet = m.start(o)
}

func (p *process) await() *process {
	p.machine.t.Helper()
	p.machine.await(p.Fleet)
	return p
}

// open sends a request, given as "METHOD PATH [BODY]", with a token unless that is empty.
func (p *process) open(request, token string) *http.Response {
	m := p.machine
	m.t.Helper()
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	req, err := http.NewRequestWithContext(m.t.Context(), method, "http://"+p.HTTPAddr()+path, strings.NewReader(body))
	m.check(err)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	dial := func(ctx context.Context, _, addr string) (net.Conn, error) { return m.host.Dial(ctx, addr) }
	resp, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(req)
	m.check(err)
	return resp
}

// expect checks the status of an answer, and that its body has the texts.
func (p *process) expect(status int, request, token string, texts ...string) {
	t := p.machine.t
	t.Helper()
	resp := p.open(request, token)
	defer resp.Body.Close()
	if resp.StatusCode != status {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, 300))
		t.Errorf("nodes %v, %s with the token %q: got status %d, want %d: %s", p.Local(), request, token, resp.StatusCode, status, body)
		return
	}
	body, err := io.ReadAll(resp.Body)
	if err != nil || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(body), text) }) {
		t.Errorf("nodes %v, %s: got %.300s, %v; want %q", p.Local(), request, body, err, texts)
	}
}

// everyRoute has a request for each route of the API's own table.
func everyRoute() (requests []string) {
	names := strings.NewReplacer("{topic}", privateTopic, "{id}", "1", "{partition}", "0", "{offset}", "0", "{index}", "0")
	for _, route := range api.Routes() {
		requests = append(requests, names.Replace(route))
	}
	return requests
}

// passesGuard checks that a caller gets as far as the route, which then refuses an unknown parameter and so changes nothing.
func (p *process) passesGuard(request, token string) {
	p.machine.t.Helper()
	p.expect(http.StatusBadRequest, request+"?unknown=1", token, "unknown query parameter")
}

// expectOpen checks that every route serves a caller without a token.
func (p *process) expectOpen() {
	p.machine.t.Helper()
	for _, request := range everyRoute() {
		p.passesGuard(request, "")
	}
	p.expect(http.StatusOK, "GET /api/v1/topics", "")
}

// expectClosed checks that every route refuses a stranger for the given reason, and that each token opens what it should.
// A process that merely cannot tell whether its cluster is secured must leave /metrics open.
func (p *process) expectClosed(reason string) {
	p.machine.t.Helper()
	p.expect(http.StatusUnauthorized, "GET /nowhere", "", reason, web.TokenFile)
	api, metrics := p.machine.token(web.TokenFile), p.machine.token(web.MetricsTokenFile)
	onlyInDoubt := reason != securedReason && !strings.Contains(reason, "credentials")
	for _, request := range everyRoute() {
		if request == "GET /metrics" && onlyInDoubt {
			p.expectScrape()
			continue
		}
		p.expect(http.StatusUnauthorized, request, "", reason)
		p.expect(http.StatusUnauthorized, request, "guess", reason)
		p.passesGuard(request, api)
		if request != "GET /metrics" {
			p.expect(http.StatusUnauthorized, request, metrics, "only for /metrics")
		}
	}
	p.expect(http.StatusOK, "GET /metrics", metrics, "kserve_node_up")
	if p.Awake(p.Local()[0]) == nil {
		p.expect(http.StatusServiceUnavailable, "GET /api/v1/topics", api, "this node is down")
	} else {
		p.expect(http.StatusOK, "GET /api/v1/topics", api)
	}
	p.expect(http.StatusOK, "GET /healthz", "")
}

// expectScrape checks that /metrics serves a caller without a token, and at once.
func (p *process) expectScrape() {
	p.machine.t.Helper()
	start := time.Now()
	p.expect(http.StatusOK, "GET /metrics", "", "go_goroutines")
	if took := time.Since(start); took > 0 {
		p.machine.t.Errorf("nodes %v: a scrape took %v", p.Local(), took)
	}
}

// A visitor is somebody who tries the Kafka listeners and the quorum.
type visitor struct {
	name  string
	tls   *tls.Config
	login sasl.Mechanism
	// asNode has the settings in which its node differs from the cluster's own. With none, it runs a node without any security.
	asNode []string
	// reads says that the cluster is meant to serve it as a client.
	reads bool
}

func (s site) client(v visitor, addr string) *kgo.Client {
	s.t.Helper()
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), 12) // the last that names topics
	options := []kgo.Opt{kgo.SeedBrokers(addr), kgo.MaxVersions(versions), kgo.Dialer(func(ctx context.Context, _, addr string) (net.Conn, error) {
		conn, err := s.network.Host(loopback).Dial(ctx, addr)
		if err != nil || v.tls == nil {
			return conn, err
		}
		return tls.Client(conn, v.tls), nil
	})}
	if v.login != nil {
		options = append(options, kgo.SASL(v.login))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		s.t.Fatal(err)
	}
	return client
}

// fetches reports whether a listener lets a visitor fetch the private topic, as a consumer or with a broker's id as a follower.
// A broker looks at a caller's rights before it looks at who leads, so any other error counts as being let in.
func (s site) fetches(v visitor, addr string, replica int32) bool {
	client := s.client(v, addr)
	defer client.Close()
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID = replica
	req.Topics = []kmsg.FetchRequestTopic{{Topic: privateTopic, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Second)
	defer cancel()
	resp, err := req.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return false
	}
	code := resp.ErrorCode
	if code == 0 {
		code = resp.Topics[0].Partitions[0].ErrorCode
	}
	return code != kerr.TopicAuthorizationFailed.Code && code != kerr.ClusterAuthorizationFailed.Code
}

// An issuer signs the certificates and the OAUTHBEARER tokens of the tests. All are valid on the clock of a bubble.
type issuer struct {
	t    *testing.T
	key  ed25519.PrivateKey
	cert *x509.Certificate
}

func newIssuer(t *testing.T) *issuer {
	i := &issuer{t: t}
	ca := i.sign(&x509.Certificate{Subject: pkix.Name{CommonName: "ca"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	i.key, i.cert = ca.PrivateKey.(ed25519.PrivateKey), ca.Leaf
	return i
}

func (i *issuer) check(err error) {
	i.t.Helper()
	if err != nil {
		i.t.Fatal(err)
	}
}

func (i *issuer) sign(template *x509.Certificate) tls.Certificate {
	public, key, err := ed25519.GenerateKey(nil)
	i.check(err)
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Now().AddDate(1, 0, 0)
	signer := i.key
	if signer == nil {
		signer = key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, cmp.Or(i.cert, template), public, signer)
	i.check(err)
	leaf, err := x509.ParseCertificate(der)
	i.check(err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func pemOf(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

// holder returns a visitor who has a certificate for a name and an address.
func (i *issuer) holder(name, ip string) visitor {
	pair := i.sign(&x509.Certificate{Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.ParseIP(ip)}})
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	i.check(err)
	show := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return visitor{
		name: "the certificate of " + name, tls: &tls.Config{InsecureSkipVerify: true, GetClientCertificate: show},
		asNode: []string{"ssl.keystore.key=" + pemOf("PRIVATE KEY", key), "ssl.keystore.certificate.chain=" + pemOf("CERTIFICATE", pair.Leaf.Raw)},
	}
}

// keysURL returns where the key is that signs the issuer's tokens.
func (i *issuer) keysURL() string {
	path, public := filepath.Join(i.t.TempDir(), "keys.json"), base64.RawURLEncoding.EncodeToString(i.key.Public().(ed25519.PublicKey))
	i.check(os.WriteFile(path, fmt.Appendf(nil, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"k","x":%q}]}`, public), 0o600))
	return "file:" + filepath.ToSlash(path)
}

func (i *issuer) token(user string) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":%q,"iss":"idp","aud":"kafka","exp":%d}`, user, time.Now().Add(time.Hour).Unix())
	signed := encode([]byte(`{"alg":"EdDSA","kid":"k"}`)) + "." + encode(claims)
	return signed + "." + encode(ed25519.Sign(i.key, []byte(signed)))
}
