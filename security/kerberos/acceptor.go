package kerberos

import (
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Acceptor is the server's end of one login.
type Acceptor struct {
	id      *Identity
	replays *Replays

	client  string
	user    string
	context *securityContext // nil before the first step
	offered bool             // The security layer has been offered.
}

// Accept starts a client's login. All of a node's listeners must share the replays.
func (id *Identity) Accept(replays *Replays) *Acceptor { return &Acceptor{id: id, replays: replays} }

// Client returns the client's principal, or "" if no valid ticket has named one.
func (a *Acceptor) Client() string { return a.client }

// Step takes the client's next token. It returns the answer, or the user's name once the login has succeeded.
// An error is for the log, and ends the login.
func (a *Acceptor) Step(token []byte, now time.Time) (answer []byte, user string, err error) {
	if a.offered {
		if err := a.context.checkLayer(initiator, token); err != nil {
			return nil, "", err
		}
		return nil, a.user, nil
	}
	if a.context == nil {
		answer, err = a.takeRequest(token, now)
	}
	if err == nil && answer == nil {
		a.offered = true
		answer, err = a.context.signLayer(acceptor)
	}
	return answer, "", err
}

// takeRequest checks an AP-REQ (RFC 4120, section 3.2.3). It returns an AP-REP if the client asks for one.
func (a *Acceptor) takeRequest(token []byte, now time.Time) (reply []byte, _ error) {
	var req messages.APReq
	if decode(token, framed{requestToken, &req}) != nil {
		return nil, errors.New("the first token is not a Kerberos 5 request")
	}
	ticket, err := a.openTicket(req.Ticket)
	if err != nil {
		return nil, err
	}
	client := principal{ticket.CName.NameString, ticket.CRealm}
	a.client = client.String()
	var authenticator types.Authenticator
	if err := decrypt(req.EncryptedAuthenticator, keyusage.AP_REQ_AUTHENTICATOR, &authenticator, ticket.Key); err != nil {
		return nil, fmt.Errorf("the authenticator is not valid: %w", err)
	}
	skew := a.id.config.clockSkew
	if err := checkRequest(&ticket, &authenticator, now, skew); err != nil {
		return nil, err
	}
	a.user, err = a.id.rules.userOf(client, a.id.config.defaultRealm)
	if err != nil {
		return nil, err
	}
	sequence := uint32(authenticator.SeqNumber)
	a.context = &securityContext{key: ticket.Key, sequence: [2]uint32{sequence, sequence}}
	if len(authenticator.SubKey.KeyValue) > 0 {
		a.context.key = authenticator.SubKey
	}
	if err := checkEncryptionType("the session's key", a.context.key.KeyType); err != nil {
		return nil, err
	}
	if err := a.replays.admit(req.EncryptedAuthenticator.Cipher, authenticator.CTime.Add(skew), now); err != nil {
		return nil, err
	}
	if req.APOptions.At(flags.APOptionMutualRequired) == 0 {
		return nil, nil
	}
	return a.reply(ticket.Key, &authenticator)
}

// openTicket decrypts a ticket. It tries each version of the key, because tools often number the keys in a keytab
// differently from the KDC.
func (a *Acceptor) openTicket(sealed messages.Ticket) (ticket messages.EncTicketPart, _ error) {
	own := a.id.principal
	if !own.is(sealed.SName, sealed.Realm) {
		return ticket, fmt.Errorf("the ticket is for %.200q, but this listener is %s: "+
			"check the client's sasl.kerberos.service.name, and the host name that it dials",
			principal{sealed.SName.NameString, sealed.Realm}, own)
	}
	if err := checkEncryptionType("the ticket", sealed.EncPart.EType); err != nil {
		return ticket, err
	}
	if decrypt(sealed.EncPart, keyusage.KDC_REP_TICKET, &ticket, a.id.keytab.current()...) != nil {
		return ticket, fmt.Errorf("no key in %s decrypts the ticket, whose key has version %d and encryption type %d: "+
			"put the KDC's present keys into the keytab", a.id.keytab.path, sealed.EncPart.KVNO, sealed.EncPart.EType)
	}
	return ticket, checkEncryptionType("the ticket's session key", ticket.Key.KeyType)
}

// checkRequest checks that a ticket is valid now, and that its owner has just made the authenticator.
func checkRequest(ticket *messages.EncTicketPart, authenticator *types.Authenticator, now time.Time, skew time.Duration) error {
	owner := principal{ticket.CName.NameString, ticket.CRealm}
	switch apart := now.Sub(authenticator.CTime).Abs(); {
	case !owner.is(authenticator.CName, authenticator.CRealm):
		return errors.New("the authenticator names another principal than the ticket")
	case authenticator.Cksum.CksumType != chksumtype.GSSAPI:
		return errors.New("the authenticator was not made for GSSAPI")
	case apart > skew:
		return fmt.Errorf("the client's clock is %v from this node's, and may be at most %v: set both clocks",
			apart.Round(time.Second), skew)
	case ticket.StartTime.After(now.Add(skew)) || ticket.Flags.At(flags.Invalid) == 1:
		return errors.New("the ticket is not valid yet")
	case ticket.EndTime.Before(now.Add(-skew)):
		return errors.New("the ticket has expired: the client must get a new one")
	}
	return nil
}

// reply makes the AP-REP. It gives the context a new key, so that the rest of this login is of no use in another.
func (a *Acceptor) reply(sessionKey types.EncryptionKey, authenticator *types.Authenticator) ([]byte, error) {
	c := a.context
	c.key.KeyValue, c.acceptorsKey = make([]byte, len(c.key.KeyValue)), true
	rand.Read(c.key.KeyValue)
	proof, err := marshalAs(asnAppTag.EncAPRepPart, messages.EncAPRepPart{
		CTime: authenticator.CTime, Cusec: authenticator.Cusec, Subkey: c.key, SequenceNumber: int64(c.sequence[acceptor]),
	})
	if err != nil {
		return nil, err
	}
	sealed, err := crypto.GetEncryptedData(proof, sessionKey, keyusage.AP_REP_ENCPART, 0)
	if err != nil {
		return nil, err
	}
	reply, err := marshalAs(asnAppTag.APREP, messages.APRep{PVNO: iana.PVNO, MsgType: msgtype.KRB_AP_REP, EncPart: sealed})
	if err != nil {
		return nil, err
	}
	return frameToken(replyToken, reply)
}
