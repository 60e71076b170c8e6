package kerberos

import (
	"bytes"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/security/kerberos/kerberostest"
)

const service = "kafka/n1"

// world is a realm with a service and the user alice.
type world struct {
	*kerberostest.Realm
	kdc     net.Listener
	service *Identity
	replays Replays
	alice   *Tickets
	log     bytes.Buffer
}

func inWorld(t *testing.T, test func(t *testing.T, w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w, network := &world{Realm: kerberostest.New(t, service, "alice")}, memnet.New()
		open := func(name string) *Identity {
			s := Settings{Principal: name, Keytab: w.Keytab(name), ConfigFile: w.ConfigFile(), ServiceName: "kafka", Rules: []string{"DEFAULT"}}
			return must.Value(Open(s, slog.New(slog.NewTextHandler(&w.log, nil))))
		}
		w.kdc = must.Value(network.Host("kdc").Listen(kerberostest.KDCAddr))
		w.Serve(t, w.kdc)
		w.service, w.alice = open(service), open("alice").Tickets(network.Host("client"))
		test(t, w)
	})
}

// logIn runs a whole login of alice. alter, if set, may change each token on its way. They are numbered from 0.
func (w *world) logIn(t *testing.T, alter func(n int, token []byte) []byte) (user string, err error) {
	client, err := w.alice.Initiate(t.Context(), "N1")
	if alter == nil {
		alter = func(_ int, token []byte) []byte { return token }
	}
	server := w.service.Accept(&w.replays)
	var token []byte
	for n := 0; err == nil && user == ""; n += 2 {
		token, _, err = client.Step(token)
		if err == nil {
			token, user, err = server.Step(alter(n, token), time.Now())
			token = alter(n+1, token)
		}
	}
	return user, err
}

func (w *world) wantLogin(t *testing.T, what, refusal string) {
	t.Helper()
	if user, err := w.logIn(t, nil); (user == "alice") != (refusal == "") || !strings.Contains(fmt.Sprint(err), refusal) {
		t.Errorf("%s: got %q, %v; want the refusal %q", what, user, err, refusal)
	}
}

// request holds the parts of an AP-REQ, for a test to change.
type request struct {
	ticket        messages.EncTicketPart
	authenticator types.Authenticator
	service       principal
	serviceKey    types.EncryptionKey
}

// newRequest returns a valid request as Java's client makes it, which does not ask for mutual authentication.
func (w *world) newRequest() *request {
	now, alice := time.Now().UTC(), principal{[]string{"alice"}, kerberostest.Name}
	return &request{
		ticket: messages.EncTicketPart{
			Flags: types.NewKrbFlags(), Key: w.Key("alice"), CRealm: alice.realm, CName: alice.name(), AuthTime: now, EndTime: now,
		},
		authenticator: types.Authenticator{
			AVNO: 5, CRealm: alice.realm, CName: alice.name(), CTime: now, Cksum: types.Checksum{CksumType: chksumtype.GSSAPI},
		},
		service: w.service.principal, serviceKey: w.Key(service),
	}
}

func (r *request) token() []byte {
	text := must.Value(marshalAs(asnAppTag.EncTicketPart, r.ticket))
	sealed := must.Value(crypto.GetEncryptedData(text, r.serviceKey, keyusage.KDC_REP_TICKET, 7))
	ticket := messages.Ticket{TktVNO: 5, Realm: r.service.realm, SName: r.service.name(), EncPart: sealed}
	req := must.Value(messages.NewAPReq(ticket, r.ticket.Key, r.authenticator))
	return must.Value(frameToken(requestToken, must.Value(req.Marshal())))
}

func TestWhichRequestsAreTaken(t *testing.T) {
	const skew, past = defaultClockSkew, defaultClockSkew + time.Second
	move := func(t *time.Time, by time.Duration) { *t = time.Now().UTC().Add(by) }
	rc4 := types.EncryptionKey{KeyType: etypeID.RC4_HMAC, KeyValue: make([]byte, 16)}
	inWorld(t, func(t *testing.T, w *world) {
		for name, tc := range map[string]struct {
			change  func(r *request)
			refusal string
		}{
			"a slow clock":         {func(r *request) { move(&r.authenticator.CTime, -skew) }, ""},
			"too slow a clock":     {func(r *request) { move(&r.authenticator.CTime, -past) }, "set both clocks"},
			"a fast clock":         {func(r *request) { move(&r.authenticator.CTime, skew) }, ""},
			"too fast a clock":     {func(r *request) { move(&r.authenticator.CTime, past) }, "set both clocks"},
			"just expired":         {func(r *request) { move(&r.ticket.EndTime, -skew) }, ""},
			"expired":              {func(r *request) { move(&r.ticket.EndTime, -past) }, "has expired"},
			"about to be valid":    {func(r *request) { move(&r.ticket.StartTime, skew) }, ""},
			"postdated":            {func(r *request) { move(&r.ticket.StartTime, past) }, "not valid yet"},
			"not validated":        {func(r *request) { types.SetFlag(&r.ticket.Flags, flags.Invalid) }, "not valid yet"},
			"another name":         {func(r *request) { r.authenticator.CName.NameString = []string{"admin"} }, "another principal"},
			"another realm":        {func(r *request) { r.ticket.CRealm = "AWAY" }, "another principal"},
			"a foreign user":       {func(r *request) { r.ticket.CRealm, r.authenticator.CRealm = "AWAY", "AWAY" }, "no rule"},
			"not for GSSAPI":       {func(r *request) { r.authenticator.Cksum = types.Checksum{} }, "not made for GSSAPI"},
			"for another service":  {func(r *request) { r.service.parts = []string{"HTTP", "n1"} }, `is for "HTTP/n1@EXAMPLE.TEST"`},
			"made by the client":   {func(r *request) { r.serviceKey = w.Key("alice") }, "no key in"},
			"an RC4 ticket":        {func(r *request) { r.serviceKey = rc4 }, "not AES"},
			"an RC4 session key":   {func(r *request) { r.ticket.Key = rc4 }, "not AES"},
			"an RC4 key of choice": {func(r *request) { r.authenticator.SubKey = rc4 }, "not AES"},
		} {
			r := w.newRequest()
			tc.change(r)
			_, _, err := w.service.Accept(&w.replays).Step(r.token(), time.Now())
			if (err == nil) != (tc.refusal == "") || !strings.Contains(fmt.Sprint(err), tc.refusal) {
				t.Errorf("%s: got %v, want %q", name, err, tc.refusal)
			}
		}
	})
}

// Sarama and franz-go answer with the library's own Wrap token, and Windows rotates it.
func TestTheLastTokenOfALoginWithoutMutualAuthentication(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		wrap := func(key string, layer byte) []byte {
			return must.Value(must.Value(gssapi.NewInitiatorWrapToken([]byte{layer, 0, 0, 0, 'i', 'd'}, w.Key(key))).Marshal())
		}
		plain := wrap("alice", 1)
		rotated := append(append(bytes.Clone(plain[:16]), plain[22:]...), plain[16:22]...)
		rotated[7] = 12
		for name, tc := range map[string]struct {
			token []byte
			user  string
		}{
			"plain": {plain, "alice"}, "rotated": {rotated, "alice"},
			"with encryption": {wrap("alice", 4), ""}, "with another key": {wrap(service, 1), ""}, "empty": {nil, ""},
		} {
			server := w.service.Accept(&w.replays)
			_, _, err := server.Step(w.newRequest().token(), time.Now())
			must.NoError(t, err)
			if _, user, err := server.Step(tc.token, time.Now()); user != tc.user || (err == nil) != (user != "") {
				t.Errorf("%s: got %q, %v", name, user, err)
			}
		}
	})
}

func TestARecordedRequestIsNeverTakenAgain(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		r := w.newRequest()
		r.ticket.EndTime = r.ticket.EndTime.Add(time.Hour)
		r.authenticator.CTime = r.authenticator.CTime.Add(defaultClockSkew)
		token := r.token()
		for i := range 130 {
			if _, _, err := w.service.Accept(&w.replays).Step(token, time.Now()); (err == nil) != (i == 0) {
				t.Fatalf("attempt %d: %v", i, err)
			}
			time.Sleep(5 * time.Second)
		}
		w.wantLogin(t, "another login", "")
		if len(w.replays.validTill) != 1 {
			t.Errorf("%d logins are remembered", len(w.replays.validTill))
		}
	})
}

func TestTheRememberedLoginsAreBounded(t *testing.T) {
	var r Replays
	now := time.Now()
	for i := range maxReplays {
		must.NoError(t, r.admit([]byte(strconv.Itoa(i)), now, now))
	}
	if r.admit([]byte("one more"), now, now) == nil {
		t.Error("a login past the limit is taken")
	}
	must.NoError(t, r.admit([]byte("one more"), now, now.Add(forgetInterval)))
}

func TestNoEndTakesADamagedOrRepeatedToken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		recorded := map[int][]byte{}
		_, err := w.logIn(t, func(n int, token []byte) []byte {
			recorded[n] = token
			return token
		})
		must.NoError(t, err)
		for _, target := range []int{0, 1, 3, 4} {
			changes := map[string]func([]byte) []byte{
				"of another login": func([]byte) []byte { return recorded[target] },
				"with a wrong end": func(token []byte) []byte { return append(token[:len(token)-1], ^token[len(token)-1]) },
			}
			for size := 0; size < len(recorded[target])-8; size += 5 {
				changes[fmt.Sprint("cut to ", size)] = func(token []byte) []byte { return token[:size] }
			}
			for name, change := range changes {
				user, err := w.logIn(t, func(n int, token []byte) []byte {
					if n == target {
						return change(token)
					}
					return token
				})
				if err == nil {
					t.Errorf("token %d %s: %q has logged in", target, name, user)
				}
			}
		}
	})
}

func TestATicketIsReplacedInTimeAndOutlastsTheKDC(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for _, step := range []struct {
			wait   time.Duration
			issued int
		}{{0, 1}, {kerberostest.TicketLifetime*4/5 - time.Second, 1}, {time.Second, 2}} {
			time.Sleep(step.wait)
			w.wantLogin(t, "with the KDC", "")
			if w.Issued() != step.issued {
				t.Errorf("%d tickets are issued, want %d", w.Issued(), step.issued)
			}
		}
		if _, err := w.alice.Initiate(t.Context(), "n2"); !strings.Contains(fmt.Sprint(err), "KDC_ERR_S_PRINCIPAL_UNKNOWN") {
			t.Errorf("a host without a principal: %v", err)
		}
		w.kdc.Close()
		time.Sleep(kerberostest.TicketLifetime - time.Second)
		w.wantLogin(t, "without the KDC", "")
		time.Sleep(time.Second)
		w.wantLogin(t, "once the ticket has expired", "no KDC answers")
	})
}

func TestKeysChangeWhileBothEndsRun(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.wantLogin(t, "at first", "")
		must.NoError(t, os.Truncate(w.Keytab(service), 20))
		for range 2 {
			time.Sleep(keytabCheckInterval)
			w.wantLogin(t, "while the keytab is being written", "")
		}
		if n := strings.Count(w.log.String(), "previous keys stay in use"); n != 1 {
			t.Errorf("the log warns %d times", n)
		}
		w.SetKey(service)
		w.SetKey("alice")
		time.Sleep(keytabCheckInterval)
		w.wantLogin(t, "with the old ticket", "no key in")
		w.alice.Refused("N1")
		w.wantLogin(t, "after the refusal", "")
	})
}
