package config

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAddressLimits(t *testing.T) {
	for raw, want := range map[string]string{
		"":                             "map[]",
		"10.0.0.7:200 , [::1] : 0,":    "map[10.0.0.7:200 ::1:0]",
		"fe80::1%eth0:3":               "map[fe80::1:3]",
		"::ffff:10.0.0.7:3":            "map[10.0.0.7:3]",
		"LocalHost:5":                  "map[127.0.0.1:5 ::1:5]",
		"10.0.0.7":                     "refused",
		"7":                            "refused",
		"10.0.0.7:-1":                  "refused",
		"10.0.0.7:2147483648":          "refused",
		"10.0.0.7:1,broker.example:10": "refused",
	} {
		limits, err := parseAddressLimits(parsed{text: raw})
		byName := map[string]int{}
		for address, count := range limits {
			byName[address.String()] = count
		}
		got := fmt.Sprint(byName)
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", raw, got, want)
		}
	}
}

func TestQuotaWindow(t *testing.T) {
	for _, tc := range []struct {
		static map[string]string
		want   QuotaWindow
	}{
		{nil, QuotaWindow{time.Second, 10 * time.Second}},
		{map[string]string{"quota.window.num": "4", "quota.window.size.seconds": "2"}, QuotaWindow{2 * time.Second, 6 * time.Second}},
		{map[string]string{"quota.window.num": "1"}, QuotaWindow{time.Second, time.Second}},
	} {
		if got := (&Node{static: tc.static}).QuotaWindow(); got != tc.want {
			t.Errorf("%v: got %v, want %v", tc.static, got, tc.want)
		}
	}
}

func TestALimitForAHostNameIsLeftOutWithAWarning(t *testing.T) {
	n, warnings, err := Load(given("max.connections.per.ip.overrides=app.example:100,10.0.0.7:200"))
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], `"app.example:100" is ignored`) {
		t.Fatalf("got %q, %v", warnings, err)
	}
	if got := fmt.Sprint(n.ConnectionLimits(Dynamic{}).Addresses); got != "map[10.0.0.7:200]" {
		t.Errorf("got %s", got)
	}
}
