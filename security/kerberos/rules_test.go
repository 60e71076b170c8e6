package kerberos

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
)

func TestRulesNameUsers(t *testing.T) {
	for _, tc := range []struct{ rules, principal, user, refusal string }{
		{"DEFAULT", "alice@HOME", "alice", ""},
		{"DEFAULT", "kafka/n1@HOME", "kafka", ""},
		{"DEFAULT", "alice@AWAY", "", "DEFAULT matches only the realm HOME"},
		{"DEFAULT", "a/b/c@HOME", "", "neither"},
		{"", "alice@HOME", "", "no rule"},
		{`RULE:[1:$1@$0](.*@AWAY)s/@.*//,DEFAULT`, "alice@AWAY", "alice", ""},
		{`RULE:[1:$1@$0](.*@AWAY)s/@.*//,DEFAULT`, "alice@AWAY.EVIL", "", "no rule"},
		{`RULE:[1:$1@$0](.*@AWAY)s/@.*//,DEFAULT`, "alice/host@AWAY", "", "no rule"},
		{`RULE:[1:$1@$0](.*@CORP\.COM)s/@.*///L,DEFAULT`, "Alice@CORP.COM", "alice", ""},
		{`RULE:[1:$1](a|b)`, "ab@AWAY", "", "no rule"},
		{`RULE:[2:$1](kafka)s/.*/broker/,DEFAULT`, "kafka/n1@HOME", "broker", ""},
		{`RULE:[2:$2-$1]/U`, "app/n1@AWAY", "N1-APP", ""},
		{`RULE:[1:$1]s/A/x//L`, "BANANA@HOME", "bxnana", ""},
		{`RULE:[1:$1]s/A/x/g/L`, "BANANA@HOME", "bxnxnx", ""},
		{`RULE:[1:$1]s/(.)(.*)/$2_$1/`, "alice@HOME", "lice_a", ""},
		{`RULE:[2:$1]`, "$2/admin@HOME", "$2", ""},
		{`RULE:[1:$1@$0],DEFAULT`, "alice@HOME", "", "must not be empty or have"},
		{`RULE:[1:$1]s/.*//`, "alice@HOME", "", "must not be empty or have"},
	} {
		rules := must.Value(ParseRules(strings.FieldsFunc(tc.rules, func(r rune) bool { return r == ',' })))
		user, err := rules.userOf(must.Value(parsePrincipal(tc.principal, "")), "HOME")
		if user != tc.user || !strings.Contains(fmt.Sprint(err), tc.refusal) {
			t.Errorf("%s makes %q of %s, and the error %v; want %q, %q", tc.rules, user, tc.principal, err, tc.user, tc.refusal)
		}
	}
}

func TestAPartCannotPassForARealm(t *testing.T) {
	rules := must.Value(ParseRules([]string{`RULE:[1:$1@$0](.*@HOME.*)s/@.*//`}))
	if user, err := rules.userOf(principal{[]string{"admin@HOME"}, "AWAY"}, "HOME"); err == nil {
		t.Errorf("the user is %q", user)
	}
}

func TestRulesThatCannotBeFollowed(t *testing.T) {
	for rule, want := range map[string]string{
		"default":                "write DEFAULT",
		"RULE:[1:$1]x":           "write DEFAULT",
		"RULE:[1:$2]":            "its format has $2",
		"RULE:[1:$]":             "its format has $",
		"RULE:[1:$1](*)":         "RE2",
		"RULE:[1:$1]s/a(?=b)/c/": "RE2",
	} {
		if _, err := ParseRules([]string{rule}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", rule, err, want)
		}
	}
}
