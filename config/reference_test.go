package config

import (
	"errors"
	"strings"
	"testing"
)

func TestOnlyAnUnmistakableReferenceIsOne(t *testing.T) {
	for want, values := range map[bool]string{
		true:  "$(CLUSTER_SECRET_K8S)|$(cat a/b)|$CLUSTER_SECRET|$ADMIN_PW |$PASSWORD|$db_password|{{ secret }}|{{.Values.a}}|%A_B%",
		false: "|$|%|%%|$()|{{}}|$ecret1|$K7Q2|$x_Y9z|$1_A|$monkey|$2a$10$A_B|pa$(s)|$(a)b|a{{b}}|{a}|%a1%|$A_B!|CLUSTER_SECRET",
	} {
		for value := range strings.SplitSeq(values, "|") {
			if isReference(value) != want {
				t.Errorf("%q: want %t", value, want)
			}
		}
	}
}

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
		logins + jaasFile + "=<root>/jaas.conf",
	} {
		_, _, err := s.load(lines)
		wantRefusal(t, lines, err, "nothing has expanded")
	}
	if err := RefusePlaceholder(reference); !errors.Is(err, errReference) {
		t.Errorf("a seed's password: got %v", err)
	}

	t.Setenv("TEST_SECRET", reference)
	n := s.mustLoad(logins + "cluster.secret=${env:TEST_SECRET}\nbroker.rack=$(RACK)\n" +
		`sasl.jaas.config=<plain> user_a="${env:TEST_SECRET}";`)
	if n.Security.Secret != reference {
		t.Errorf("got %q from the provider", n.Security.Secret)
	}
}
