package kerberos

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/iana/patype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/kserve-broker/kserve/protocol"
)

const (
	// kdcTimeout is how long one KDC may take before the next is asked.
	kdcTimeout = 3 * time.Second
	// maxKDCReplyBytes has room for the largest tickets of Active Directory.
	maxKDCReplyBytes = 128 << 10
	// ticketLifetime is what a request asks for. The KDC may give less.
	ticketLifetime = 24 * time.Hour
)

// fetchTicket asks the KDC for a service's ticket. An AS exchange (RFC 4120, section 3.1) can give one for any service
// of the realm, so whoever has a keytab needs no ticket-granting ticket.
func (id *Identity) fetchTicket(ctx context.Context, dialer protocol.Dialer, service principal) (ticket, error) {
	keys := id.keytab.current()
	req, err := newTicketRequest(id.principal, service, keys)
	if err != nil {
		return ticket{}, err
	}
	encoded, err := req.Marshal()
	if err != nil {
		return ticket{}, err
	}
	answer, err := id.askKDCs(ctx, dialer, encoded)
	if err != nil {
		return ticket{}, err
	}
	var (
		refusal messages.KRBError
		reply   messages.ASRep
		granted messages.EncKDCRepPart
	)
	if decode(answer, &refusal) == nil {
		return ticket{}, fmt.Errorf("the KDC answers %s", errorcode.Lookup(refusal.ErrorCode))
	}
	err = decode(answer, &reply)
	if err == nil {
		err = decrypt(reply.EncPart, keyusage.AS_REP_ENCPART, &granted, keys...)
	}
	// Only the nonce and the encrypted name tie the reply to this request.
	if err == nil && (granted.Nonce != req.ReqBody.Nonce || !service.is(granted.SName, granted.SRealm)) {
		err = errors.New("it is for another request")
	}
	if err != nil {
		return ticket{}, fmt.Errorf("the KDC's answer is not valid: %w", err)
	}
	now := time.Now()
	refreshAt := now.Add(granted.EndTime.Sub(now) * 4 / 5)
	fresh := ticket{sealed: reply.Ticket, sessionKey: granted.Key, expires: granted.EndTime, refreshAt: refreshAt}
	return fresh, checkEncryptionType("the ticket's session key", granted.Key.KeyType)
}

// newTicketRequest returns an AS-REQ. It always proves the client's key with an encrypted time, which most KDCs require.
func newTicketRequest(client, service principal, keys []types.EncryptionKey) (*messages.ASReq, error) {
	now, err := types.GetPAEncTSEncAsnMarshalled()
	if err != nil {
		return nil, err
	}
	sealed, err := crypto.GetEncryptedData(now, keys[0], keyusage.AS_REQ_PA_ENC_TIMESTAMP, 0)
	if err != nil {
		return nil, err
	}
	proof, err := asn1.Marshal(sealed)
	if err != nil {
		return nil, err
	}
	var nonce [4]byte
	rand.Read(nonce[:])
	body := messages.KDCReqBody{
		KDCOptions: types.NewKrbFlags(), CName: client.name(), Realm: client.realm, SName: service.name(),
		Till: time.Now().UTC().Add(ticketLifetime), Nonce: int(binary.BigEndian.Uint32(nonce[:]) >> 1),
	}
	// The KDC encrypts its answer with the client's key of the first type that it has.
	body.EType = []int32{keys[0].KeyType}
	for _, kind := range encryptionTypes() {
		if kind != keys[0].KeyType {
			body.EType = append(body.EType, kind)
		}
	}
	return &messages.ASReq{KDCReqFields: messages.KDCReqFields{
		PVNO: iana.PVNO, MsgType: msgtype.KRB_AS_REQ, ReqBody: body,
		PAData: types.PADataSequence{{PADataType: patype.PA_ENC_TIMESTAMP, PADataValue: proof}},
	}}, nil
}

// askKDCs returns the answer of the first of the realm's KDCs that gives one. A dial may have less time than all of them
// would take, so it starts after the last KDC that has failed.
func (id *Identity) askKDCs(ctx context.Context, dialer protocol.Dialer, request []byte) ([]byte, error) {
	kdcs := id.config.kdcs[id.principal.realm]
	if len(kdcs) == 0 {
		return nil, fmt.Errorf("krb5.conf lists no kdc for the realm %s, and kserve does not look in the DNS: add one", id.principal.realm)
	}
	var failures []string
	first := int(id.firstKDC.Load())
	for i := 0; i < len(kdcs) && (i == 0 || ctx.Err() == nil); i++ {
		index := (first + i) % len(kdcs)
		answer, err := askKDC(ctx, dialer, kdcs[index], request)
		if err == nil {
			return answer, nil
		}
		id.firstKDC.Store(int32(index + 1))
		// The cause becomes text, so that nobody takes it for a failure of the connection to the other node.
		failures = append(failures, fmt.Sprintf("%s: %v", kdcs[index], err))
	}
	return nil, fmt.Errorf("no KDC answers over TCP (%s)", strings.Join(failures, "; "))
}

// askKDC sends one message over TCP (RFC 4120, section 7.2.2).
func askKDC(ctx context.Context, dialer protocol.Dialer, addr string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, kdcTimeout)
	defer cancel()
	conn, err := dialer.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(request))), request...)); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	if size > maxKDCReplyBytes {
		return nil, fmt.Errorf("its answer has %d bytes, which is above the limit of %d", size, maxKDCReplyBytes)
	}
	answer := make([]byte, size)
	_, err = io.ReadFull(conn, answer)
	return answer, err
}
