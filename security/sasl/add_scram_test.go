package sasl

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

func TestAddScramIsReadAsKafkaReadsIt(t *testing.T) {
	salted := metadata.ScramSHA256.Salt("a=b]", []byte("salt"), 8192)
	want := metadata.ScramSHA256.Credential(salted, []byte("salt"), 8192)
	for _, text := range []string{
		`SCRAM-SHA-256=[name=pat,password=a=b],salt=c2FsdA==,iterations=8192]`,
		` SCRAM-SHA-256=[iterations=8192, salt="c2FsdA", name="pat", password="a=b]",] `,
		`SCRAM-SHA-256=[name=pat,iterations=8192,salt="c2FsdA==",saltedpassword="` + base64.StdEncoding.EncodeToString(salted) + `"]`,
	} {
		c, err := parseAddScram(text)
		got := metadata.Credential{Iterations: c.Iterations, Salt: c.Salt, StoredKey: c.StoredKey, ServerKey: c.ServerKey}
		if err != nil || c.User != "pat" || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", text, c, err)
		}
	}
	for text, cause := range map[string]string{
		"PLAIN=[name=a,password=hunter2]":                         "must start with",
		"SCRAM-SHA-512=name=a,password=hunter2":                   "must have the form",
		"SCRAM-SHA-512=[name=a,password=x,hunter2=y]":             "must have the form",
		"SCRAM-SHA-512=[password=hunter2]":                        "needs a name",
		"SCRAM-SHA-512=[name=a,password=]":                        "needs a password",
		"SCRAM-SHA-512=[name=a,salt=YQ==,saltedpassword=hunter2]": "64 bytes",
		"SCRAM-SHA-512=[name=a,password=hunter2,salt=!]":          "Base64",
		"SCRAM-SHA-512=[name=a,password=hunter2,iterations=4095]": "from 4096 to 16384",
	} {
		_, err := ParseAddScrams([]string{text})
		if got := fmt.Sprint(err); !strings.Contains(got, cause) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, cause)
		}
	}
}
