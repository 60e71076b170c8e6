package kerberos

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Initiator is the dialling end of one login. It makes the other end prove that it has the service's key.
type Initiator struct {
	client principal
	ticket ticket

	steps         int
	authenticator types.Authenticator
	context       securityContext
}

// Step takes the server's last answer, nil at first, and returns the next token. With done, the login has succeeded and
// there is no token.
func (i *Initiator) Step(answer []byte) (token []byte, done bool, err error) {
	i.steps++
	switch i.steps {
	case 1:
		token, err = i.request()
	case 2:
		token, err = []byte{}, i.takeReply(answer)
	case 3:
		token, err = i.chooseLayer(answer)
	default:
		done = true
	}
	return token, done, err
}

func (i *Initiator) request() (_ []byte, err error) {
	i.authenticator, err = types.NewAuthenticator(i.client.realm, i.client.name())
	if err != nil {
		return nil, err
	}
	// The checksum holds the length of the channel bindings, 16 zeros in their place, and the flags (RFC 4121, section 4.1.1).
	var bindings [16]byte
	checksum := append(binary.LittleEndian.AppendUint32(nil, uint32(len(bindings))), bindings[:]...)
	checksum = binary.LittleEndian.AppendUint32(checksum, gssapi.ContextFlagMutual|gssapi.ContextFlagInteg)
	i.authenticator.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: checksum}
	req, err := messages.NewAPReq(i.ticket.sealed, i.ticket.sessionKey, i.authenticator)
	if err != nil {
		return nil, err
	}
	types.SetFlag(&req.APOptions, flags.APOptionMutualRequired)
	body, err := req.Marshal()
	if err != nil {
		return nil, err
	}
	return frameToken(requestToken, body)
}

func (i *Initiator) takeReply(token []byte) error {
	var (
		reply messages.APRep
		proof messages.EncAPRepPart
	)
	err := decode(token, framed{replyToken, &reply})
	if err == nil {
		err = decrypt(reply.EncPart, keyusage.AP_REP_ENCPART, &proof, i.ticket.sessionKey)
	}
	if err == nil && (proof.CTime.Unix() != i.authenticator.CTime.Unix() || proof.Cusec != i.authenticator.Cusec) {
		err = errors.New("it is for another login")
	}
	if err != nil {
		return fmt.Errorf("the other end's reply does not prove who it is: %w", err)
	}
	i.context = securityContext{key: i.ticket.sessionKey}
	i.context.sequence[initiator] = uint32(i.authenticator.SeqNumber)
	if len(proof.Subkey.KeyValue) > 0 {
		i.context.key, i.context.acceptorsKey = proof.Subkey, true
	}
	return checkEncryptionType("the session's key", i.context.key.KeyType)
}

func (i *Initiator) chooseLayer(offer []byte) ([]byte, error) {
	if err := i.context.checkLayer(acceptor, offer); err != nil {
		return nil, err
	}
	return i.context.signLayer(initiator)
}
