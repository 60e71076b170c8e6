package metadata

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"iter"

	"github.com/benbjohnson/immutable"

	"github.com/kserve-broker/kserve/base/wire"
)

// Scram is a SCRAM mechanism, under the number that Kafka's protocol gives it.
type Scram int8

// The SCRAM mechanisms.
const (
	ScramSHA256 Scram = 1
	ScramSHA512 Scram = 2
)

// Hash returns a new instance of the mechanism's hash function.
func (s Scram) Hash() hash.Hash {
	if s == ScramSHA512 {
		return sha512.New()
	}
	return sha256.New()
}

// Sum is H in RFC 5802.
func (s Scram) Sum(data []byte) []byte {
	h := s.Hash()
	h.Write(data)
	return h.Sum(nil)
}

// MAC is HMAC in RFC 5802.
func (s Scram) MAC(key []byte, text string) []byte {
	h := hmac.New(s.Hash, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

// Credential is what a server needs to check a SCRAM login. It is not enough to log in with.
type Credential struct {
	Iterations                 int32
	Salt, StoredKey, ServerKey []byte
}

// Credential derives what is kept of a salted password.
func (s Scram) Credential(saltedPassword, salt []byte, iterations int32) Credential {
	return Credential{iterations, salt, s.Sum(s.MAC(saltedPassword, "Client Key")), s.MAC(saltedPassword, "Server Key")}
}

// CredentialID names a credential: a user has at most one for each mechanism.
type CredentialID struct {
	User      string
	Mechanism Scram
}

type credentialOrder struct{}

func (credentialOrder) Compare(a, b CredentialID) int {
	return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Mechanism, b.Mechanism))
}

// Credentials is an immutable set of SCRAM credentials.
type Credentials struct {
	byID *immutable.SortedMap[CredentialID, Credential] // nil if empty
}

// Len returns the number of credentials.
func (c Credentials) Len() int {
	if c.byID == nil {
		return 0
	}
	return c.byID.Len()
}

// Get returns a credential, if it exists.
func (c Credentials) Get(id CredentialID) (Credential, bool) {
	if c.byID == nil {
		return Credential{}, false
	}
	return c.byID.Get(id)
}

// All yields the credentials in the order of their users' names.
func (c Credentials) All() iter.Seq2[CredentialID, Credential] {
	return func(yield func(CredentialID, Credential) bool) { yieldSorted(c.byID, yield) }
}

func (c Credentials) records() []Record {
	var records []Record
	for id, credential := range c.All() {
		records = append(records, &CredentialSet{id, credential})
	}
	return records
}

// CredentialSet stores a credential or, with no iterations, deletes it.
type CredentialSet struct {
	ID         CredentialID
	Credential Credential
}

func (*CredentialSet) kind() kind { return kindCredential }

// Fields implements [wire.Struct].
func (r *CredentialSet) Fields(c *wire.Codec) {
	c.String(&r.ID.User)
	wire.Int(c, &r.ID.Mechanism)
	wire.Int(c, &r.Credential.Iterations)
	c.Bytes(&r.Credential.Salt)
	c.Bytes(&r.Credential.StoredKey)
	c.Bytes(&r.Credential.ServerKey)
}

// apply notes no change: a login reads the credentials when it needs them.
func (r *CredentialSet) apply(d *Draft) error {
	d.Credentials = d.Credentials.with(r.ID, r.Credential)
	return nil
}

// with returns the set with a credential stored or, if that has no iterations, deleted.
func (c Credentials) with(id CredentialID, credential Credential) Credentials {
	// Copy the slices, so that the image does not keep the whole request or snapshot in memory.
	stored := Credential{
		credential.Iterations, bytes.Clone(credential.Salt), bytes.Clone(credential.StoredKey), bytes.Clone(credential.ServerKey),
	}
	return Credentials{setOrDeleteSorted(c.byID, credentialOrder{}, id, stored, credential.Iterations != 0)}
}

// Every node keeps all credentials in memory, and these bounds hold them to some 20 MB. Clients
// make salts of about 25 bytes.
const (
	MaxCredentials = 20_000
	MaxUserBytes   = 512
	MaxSaltBytes   = 256
)
