package kerberos

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/types"
)

// encryptionTypes lists those that kserve uses, with the most widely supported first. RFC 8429 has retired DES3 and RC4,
// and Java refuses them too.
func encryptionTypes() []int32 {
	return []int32{
		etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96,
		etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
	}
}

func checkEncryptionType(what string, kind int32) error {
	if !slices.Contains(encryptionTypes(), kind) {
		return fmt.Errorf("%s has encryption type %d, which is not AES: give the principals AES keys", what, kind)
	}
	return nil
}

// message is a part of a Kerberos message that is sent encrypted.
type message interface{ Unmarshal([]byte) error }

var errWrongKey = errors.New("it is damaged, or encrypted with another key")

// decrypt tries the keys in turn, and decodes the text of the first that fits.
func decrypt(data types.EncryptedData, usage uint32, into message, keys ...types.EncryptionKey) error {
	// An AES message has a confounder of 16 bytes and a checksum of up to 24. The library panics if they are missing.
	const shortest = 16 + 24
	for _, key := range keys {
		if key.KeyType != data.EType || len(data.Cipher) < shortest {
			continue
		}
		if text, err := crypto.DecryptEncPart(data, key, usage); err == nil {
			return decode(text, into)
		}
	}
	return errWrongKey
}

var errMalformed = errors.New("it is malformed")

// decode hides the library's errors, some of which quote their input, and survives its panics at lengths that are wrong.
func decode(data []byte, into message) (err error) {
	defer func() {
		if recover() != nil {
			err = errMalformed
		}
	}()
	if into.Unmarshal(data) != nil {
		return errMalformed
	}
	return nil
}
