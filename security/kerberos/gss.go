package kerberos

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

// A login has these steps. Without mutual authentication, which Java's client does not ask for, the second and the
// third are left out.
//
//	initiator: AP-REQ, with the ticket and an authenticator
//	acceptor:  AP-REP, which proves that it has decrypted the ticket
//	initiator: nothing
//	acceptor:  the security layers that it offers, signed
//	initiator: the layer that it chooses, signed

// These start the context tokens of RFC 4121, section 4.1.
const (
	requestToken = "\x01\x00"
	replyToken   = "\x02\x00"
)

// frameToken makes a context token of a Kerberos message.
func frameToken(kind string, body []byte) ([]byte, error) {
	mechanism, err := asn1.Marshal(gssapi.OIDKRB5.OID())
	return asn1tools.AddASNAppTag(slices.Concat(mechanism, []byte(kind), body), 0), err
}

// framed decodes a context token of one kind into a message.
type framed struct {
	kind string
	message
}

func (f framed) Unmarshal(token []byte) error {
	var mechanism asn1.ObjectIdentifier
	rest, err := asn1.UnmarshalWithParams(token, &mechanism, "application,explicit,tag:0")
	body, isOfKind := bytes.CutPrefix(rest, []byte(f.kind))
	if err != nil || !mechanism.Equal(gssapi.OIDKRB5.OID()) || !isOfKind {
		return errMalformed
	}
	return f.message.Unmarshal(body)
}

// side is one end of a login, with the flag that its Wrap tokens have.
type side byte

const (
	initiator side = 0
	acceptor  side = 1
)

func (s side) keyUsage() uint32 {
	if s == acceptor {
		return keyusage.GSSAPI_ACCEPTOR_SEAL
	}
	return keyusage.GSSAPI_INITIATOR_SEAL
}

// securityContext is what both ends know once the acceptor has taken the ticket.
type securityContext struct {
	key types.EncryptionKey
	// acceptorsKey says that the acceptor has chosen the key.
	acceptorsKey bool
	// sequence holds each side's sequence number.
	sequence [2]uint32
}

// noSecurityLayer is the only layer that Kafka uses. It leaves encryption to TLS.
const noSecurityLayer = 1

// signLayer returns the Wrap token with which one side offers or chooses to have no security layer.
func (c *securityContext) signLayer(from side) ([]byte, error) {
	const acceptorSubkeyFlag = 4
	token := gssapi.WrapToken{Flags: byte(from), SndSeqNum: uint64(c.sequence[from]), Payload: []byte{noSecurityLayer, 0, 0, 0}}
	if c.acceptorsKey {
		token.Flags |= acceptorSubkeyFlag
	}
	if err := token.SetCheckSum(c.key, from.keyUsage()); err != nil {
		return nil, err
	}
	token.EC = uint16(len(token.CheckSum))
	return token.Marshal()
}

// checkLayer checks the other side's Wrap token. It ignores the sequence number, which clients that are built on gokrb5
// leave at 0. As Kafka does, it also ignores the authorization id that follows the layer.
func (c *securityContext) checkLayer(from side, data []byte) error {
	var token gssapi.WrapToken
	if token.Unmarshal(unrotated(data), from == acceptor) != nil {
		return errors.New("the token with the security layer is malformed")
	}
	if valid, _ := token.Verify(c.key, from.keyUsage()); !valid {
		return errors.New("the token with the security layer is not signed with the ticket's key")
	}
	if len(token.Payload) < 4 || token.Payload[0]&noSecurityLayer == 0 {
		return errors.New("the other end insists on a SASL security layer: set its sasl.qop to auth, and use TLS to encrypt")
	}
	return nil
}

// unrotated undoes the rotation of a Wrap token's body (RFC 4121, section 4.2.5). Windows rotates, and the library does not.
func unrotated(token []byte) []byte {
	if len(token) <= gssapi.HdrLen {
		return token
	}
	header, body := token[:gssapi.HdrLen], token[gssapi.HdrLen:]
	count := int(binary.BigEndian.Uint16(header[6:])) % len(body)
	return slices.Concat(header, body[count:], body[:count])
}

// marshalAs encodes one of the messages that the library can only decode.
func marshalAs(applicationTag int, value any) ([]byte, error) {
	body, err := asn1.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encoding a Kerberos message: %w", err)
	}
	return asn1tools.AddASNAppTag(body, applicationTag), nil
}
