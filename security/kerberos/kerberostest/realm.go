// Package kerberostest is a Kerberos realm for tests in simulated time. Its KDC serves only what package kerberos asks
// for. The tests in compat_test/clients use MIT's KDC.
//
// It is part of the broker's insides and may change in any release.
package kerberostest

import (
	"crypto/rand"
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/kserve-broker/kserve/base/must"
)

const (
	// Name is the realm's name.
	Name = "EXAMPLE.TEST"
	// KDCAddr is the address that the realm's krb5.conf gives for the KDC.
	KDCAddr = "kdc:88"
	// TicketLifetime is how long each ticket is valid.
	TicketLifetime = 10 * time.Minute

	keyType = etypeID.AES256_CTS_HMAC_SHA1_96
)

// Realm holds the keys of principals, and writes their keytabs.
type Realm struct {
	t   testing.TB
	dir string

	mu     sync.Mutex
	keys   map[string]*keytab.Keytab
	issued int
}

// New returns a realm with some principals, which are written without the realm.
func New(t testing.TB, principals ...string) *Realm {
	r := &Realm{t: t, dir: t.TempDir(), keys: map[string]*keytab.Keytab{}}
	config := "[libdefaults]\ndefault_realm = " + Name + "\n[realms]\n" + Name + " = {\nkdc = " + KDCAddr + "\n}\n"
	must.NoError(t, os.WriteFile(r.ConfigFile(), []byte(config), 0o600))
	for _, name := range principals {
		r.SetKey(name)
	}
	return r
}

// ConfigFile returns the path of the realm's krb5.conf.
func (r *Realm) ConfigFile() string { return filepath.Join(r.dir, "krb5.conf") }

// Keytab returns the path of a principal's keytab.
func (r *Realm) Keytab(name string) string {
	return filepath.Join(r.dir, strings.ReplaceAll(name, "/", "_"))
}

// SetKey gives a principal a new key, which replaces any other in its keytab.
func (r *Realm) SetKey(name string) {
	table := keytab.New()
	must.NoError(r.t, table.AddEntry(name, Name, rand.Text(), time.Now(), 1, keyType))
	data, err := table.Marshal()
	must.NoError(r.t, err)
	must.NoError(r.t, os.WriteFile(r.Keytab(name), data, 0o600))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keys[name] = table
}

// Key returns a principal's key.
func (r *Realm) Key(name string) types.EncryptionKey {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.keys[name].Entries[0].Key
}

// Issued returns how many tickets the KDC has given out.
func (r *Realm) Issued() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.issued
}

// Serve runs the KDC until the listener is closed, which the end of the test does at the latest.
func (r *Realm) Serve(t testing.TB, listener net.Listener) {
	var serving sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() { r.serveConn(conn) })
		}
	})
}

// serveConn answers one request. If anything fails, the client sees the connection close.
func (r *Realm) serveConn(conn net.Conn) {
	defer conn.Close()
	var (
		size uint32
		req  messages.ASReq
	)
	if binary.Read(conn, binary.BigEndian, &size) != nil {
		return
	}
	request, err := io.ReadAll(io.LimitReader(conn, int64(size)))
	if err != nil || req.Unmarshal(request) != nil {
		return
	}
	if answer, err := r.answer(&req.ReqBody); err == nil {
		_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(answer))), answer...))
	}
}

func (r *Realm) answer(req *messages.KDCReqBody) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	client, service := r.keys[req.CName.PrincipalNameString()], r.keys[req.SName.PrincipalNameString()]
	if client == nil || service == nil {
		refusal := messages.NewKRBError(req.SName, Name, errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN, "")
		return refusal.Marshal()
	}
	now, flags := time.Now().UTC(), types.NewKrbFlags()
	end := now.Add(TicketLifetime)
	ticket, sessionKey, err := messages.NewTicket(req.CName, Name, req.SName, Name, flags, service, keyType, 1, now, now, end, end)
	if err != nil {
		return nil, err
	}
	granted := messages.EncKDCRepPart{
		Key: sessionKey, Nonce: req.Nonce, Flags: flags, AuthTime: now, EndTime: end, SRealm: Name, SName: req.SName,
	}
	text, err := granted.Marshal()
	if err != nil {
		return nil, err
	}
	sealed, err := crypto.GetEncryptedData(text, client.Entries[0].Key, keyusage.AS_REP_ENCPART, 1)
	if err != nil {
		return nil, err
	}
	r.issued++
	reply := messages.ASRep{KDCRepFields: messages.KDCRepFields{
		PVNO: iana.PVNO, MsgType: msgtype.KRB_AS_REP, CRealm: Name, CName: req.CName, Ticket: ticket, EncPart: sealed,
	}}
	return reply.Marshal()
}
