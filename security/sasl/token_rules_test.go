package sasl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/config"
)

func TestSignedTokensNeedAnIssuerAndAnAudience(t *testing.T) {
	const (
		audience, issuer = config.ExpectedAudience + "=a\n", config.ExpectedIssuer + "=i\n"
		other            = "listener.name.other."
	)
	for _, keys := range []string{"", "<own>", "<own>oauthbearer.", "listener.name.my.l.oauthbearer."} {
		for settings, lacking := range map[string]string{
			audience + issuer: "",
			"<own>" + audience + "<own>oauthbearer." + issuer:                     "",
			config.AllowAnyAudience + "=true\n" + config.AllowAnyIssuer + "=true": "",
			audience + "<own>oauthbearer." + config.AllowAnyIssuer + "=true":      "",
			issuer + "<own>" + config.AllowAnyAudience + "=true":                  "",
			"":                                       config.ExpectedAudience,
			issuer:                                   config.ExpectedAudience,
			issuer + config.AllowAnyIssuer + "=true": config.ExpectedAudience,
			issuer + config.ExpectedAudience + "=, ,":                               config.ExpectedAudience,
			issuer + other + audience:                                               config.ExpectedAudience,
			issuer + audience + "<own>oauthbearer." + config.ExpectedAudience + "=": config.ExpectedAudience,
			audience: config.ExpectedIssuer,
			audience + config.AllowAnyAudience + "=true":                                         config.ExpectedIssuer,
			audience + other + config.AllowAnyIssuer + "=true":                                   config.ExpectedIssuer,
			audience + issuer + "<own>" + config.ExpectedIssuer + "=":                            config.ExpectedIssuer,
			audience + config.AllowAnyIssuer + "=true\n<own>" + config.AllowAnyIssuer + "=false": config.ExpectedIssuer,
			audience + config.AllowUnsecured + "=true":                                           config.ExpectedIssuer,
		} {
			_, _, err := loadListener(keys+config.JWKSURL+"=file:/k\n"+settings, true)
			text := fmt.Sprint(err)
			explains := strings.Contains(text, lacking) && strings.Contains(text, "unverified")
			if (err == nil) != (lacking == "") || err != nil && !explains {
				t.Errorf("keys under %q, with %q:\n got %v\nwant it to ask for %q", keys, settings, err, lacking)
			}
		}
	}
}

func TestAnIssuerForAnotherMechanismIsRefused(t *testing.T) {
	_, _, err := loadListener(config.JWKSURL+"=file:/k\n<own>plain."+config.ExpectedIssuer+"=i", true)
	if !strings.Contains(fmt.Sprint(err), "mechanism that does not exist") {
		t.Errorf("got %v", err)
	}
}
