package certs

import (
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"regexp"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/kserve-broker/kserve/base/textfile"
)

const (
	certificateLabel = "CERTIFICATE"
	// pkcs8WrongPassword is in the text of an error of the pkcs8 library, which has no error values.
	pkcs8WrongPassword = "incorrect password"
)

type pemFormat struct{}

func (pemFormat) key(data []byte, _, password string) (crypto.PrivateKey, []*x509.Certificate, error) {
	blocks, err := pemBlocks(data)
	if err != nil {
		return nil, nil, err
	}
	certificates, err := certificatesIn(blocks)
	if err != nil {
		return nil, nil, err
	}
	for _, b := range blocks {
		if strings.HasSuffix(b.Type, "PRIVATE KEY") {
			key, err := pemKey(b, password)
			return key, certificates, err
		}
	}
	return nil, nil, errNoKey
}

func (pemFormat) trusted(data []byte, _ string) ([]*x509.Certificate, error) {
	blocks, err := pemBlocks(data)
	if err != nil {
		return nil, err
	}
	return certificatesIn(blocks)
}

func pemKey(b *pem.Block, password string) (crypto.PrivateKey, error) {
	switch {
	case b.Type != "ENCRYPTED PRIVATE KEY":
		return parseKey(b.Bytes)
	case password == "":
		return nil, errors.New("holds an encrypted key: set ssl.key.password")
	}
	key, _, err := pkcs8.ParsePrivateKey(b.Bytes, []byte(password))
	switch {
	case err == nil:
		return key, nil
	case strings.Contains(err.Error(), pkcs8WrongPassword):
		return nil, errKeyPwd
	default:
		return openOldKey(b.Bytes, password)
	}
}

// pemBlocks is more lenient than encoding/pem about lines, which a properties file or a variable
// turns into spaces, into \n as two characters, or into nothing. It is stricter about a block that
// is broken, which encoding/pem would skip.
func pemBlocks(data []byte) ([]*pem.Block, error) {
	text := strings.NewReplacer(`\n`, " ", `\r`, " ", `\`, " ").Replace(textfile.Decode(data))
	begun := strings.Count(text, "-BEGIN")
	switch {
	case begun == 0:
		return nil, errFormat
	case strings.Contains(text, "DEK-Info:"):
		return nil, errors.New("holds a key in OpenSSL's old encryption: convert it with openssl pkcs8 -topk8")
	}
	var blocks []*pem.Block
	for _, m := range regexp.MustCompile(`-BEGIN([^-]+)-+([^-]*)-+END[^-]+-`).FindAllStringSubmatch(text, -1) {
		der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(m[2]), ""))
		if err != nil {
			return nil, damaged(err)
		}
		blocks = append(blocks, &pem.Block{Type: strings.Join(strings.Fields(m[1]), " "), Bytes: der})
	}
	if len(blocks) != begun {
		return nil, damaged(errors.New("a PEM block has no END line"))
	}
	return blocks, nil
}

func certificatesIn(blocks []*pem.Block) ([]*x509.Certificate, error) {
	var encoded [][]byte
	for _, b := range blocks {
		if b.Type == certificateLabel {
			encoded = append(encoded, b.Bytes)
		}
	}
	return parseCertificates(encoded)
}
