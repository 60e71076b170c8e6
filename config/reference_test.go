package config

import (
	"errors"
	"testing"

	"github.com/kserve-broker/kserve/config/source"
)

func TestAnUnexpandedReferenceIsNoSecret(t *testing.T) {
	s := newSecrets(t)
	const reference, logins = "$(hunter2_hunter2_hunter2)", "listeners=SASL_PLAINTEXT://a:1\n"
	s.write("jaas.conf", s.expand(`KafkaServer { <plain> user_a="`+reference+`"; };`))
	for _, lines := range []string{
		"cluster.secret=" + reference,
		"sasl.user.a=" + reference,
		"listener.name.plaintext.ssl.key.password=" + reference,
		logins + `sasl.jaas.config=<plain> username="a" password="` + reference + `";`,
		logins + `sasl.jaas.config=<plain> user_a="${env:TEST_SECRET}" user_b="` + reference + `";`,
		logins + JAASFile + "=<root>/jaas.conf",
	} {
		_, _, err := s.load(lines)
		wantRefusal(t, lines, err, "nothing has expanded")
	}
	if err := source.RefusePlaceholder(reference); !errors.Is(err, source.ErrReference) {
		t.Errorf("a seed's password: got %v", err)
	}

	t.Setenv("TEST_SECRET", reference)
	n := s.mustLoad(logins + "cluster.secret=${env:TEST_SECRET}\nbroker.rack=$(RACK)\n" +
		`sasl.jaas.config=<plain> user_a="${env:TEST_SECRET}";`)
	if n.Security.Secret != reference {
		t.Errorf("got %q from the provider", n.Security.Secret)
	}
}
