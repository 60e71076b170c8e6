package source

import (
	"strings"
	"testing"
)

func TestOnlyAnUnmistakableReferenceIsOne(t *testing.T) {
	for want, values := range map[bool]string{
		true:  "$(CLUSTER_SECRET_K8S)|$(cat a/b)|$CLUSTER_SECRET|$ADMIN_PW |$PASSWORD|$db_password|{{ secret }}|{{.Values.a}}|%A_B%",
		false: "|$|%|%%|$()|{{}}|$ecret1|$K7Q2|$x_Y9z|$1_A|$monkey|$2a$10$A_B|pa$(s)|$(a)b|a{{b}}|{a}|%a1%|$A_B!|CLUSTER_SECRET",
	} {
		for value := range strings.SplitSeq(values, "|") {
			if IsReference(value) != want {
				t.Errorf("%q: want %t", value, want)
			}
		}
	}
}
