package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/config/source"
)

func TestSignedTokensNeedAnIssuerAndAnAudience(t *testing.T) {
	const (
		audience, issuer = expectedAudience + "=a\n", expectedIssuer + "=i\n"
		other            = "listener.name.other."
	)
	for _, keys := range []string{"", "<own>", "<own>oauthbearer.", "listener.name.my.l.oauthbearer."} {
		for settings, lacking := range map[string]string{
			audience + issuer: "",
			"<own>" + audience + "<own>oauthbearer." + issuer:    "",
			anyAudience + "=true\n" + anyIssuer + "=true":        "",
			audience + "<own>oauthbearer." + anyIssuer + "=true": "",
			issuer + "<own>" + anyAudience + "=true":             "",
			"":                                                   expectedAudience,
			issuer:                                               expectedAudience,
			issuer + anyIssuer + "=true":                         expectedAudience,
			issuer + expectedAudience + "=, ,":                   expectedAudience,
			issuer + other + audience:                            expectedAudience,
			issuer + audience + "<own>oauthbearer." + expectedAudience + "=": expectedAudience,
			audience:                                                     expectedIssuer,
			audience + anyAudience + "=true":                             expectedIssuer,
			audience + other + anyIssuer + "=true":                       expectedIssuer,
			audience + issuer + "<own>" + expectedIssuer + "=":           expectedIssuer,
			audience + anyIssuer + "=true\n<own>" + anyIssuer + "=false": expectedIssuer,
			audience + "<own>plain." + issuer + allowUnsecured + "=true": expectedIssuer,
		} {
			_, err := settledSASL(keys+jwksURL+"=file:/k\n"+settings, true)
			text := fmt.Sprint(err)
			explains := strings.Contains(text, lacking) && strings.Contains(text, "unverified")
			if (err == nil) != (lacking == "") || err != nil && !explains {
				t.Errorf("keys under %q, with %q:\n got %v\nwant it to ask for %q", keys, settings, err, lacking)
			}
		}
	}
}

func TestTheQuorumsListenerNeedsAnIssuerToo(t *testing.T) {
	_, _, err := Load([]source.Value{
		{Name: nodeID, Text: "1"}, {Name: quorumVoters, Text: "1@localhost:1"}, {Name: processRoles, Text: "controller"},
		{Name: controllerListeners, Text: "C"}, {Name: protocolMap, Text: "C:SASL_PLAINTEXT"},
		{Name: "listener.name.c." + jwksURL, Text: "file:/k"}, {Name: expectedAudience, Text: "a"},
	})
	if !strings.Contains(fmt.Sprint(err), expectedIssuer+" (unset) is needed on listener C") {
		t.Errorf("got %v", err)
	}
}
