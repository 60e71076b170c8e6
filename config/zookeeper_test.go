package config

import "testing"

func TestNumberedHost(t *testing.T) {
	for _, tc := range []struct {
		id, host string
		numbered bool
	}{
		{"2", "kafka2", true},
		{"3", "kafka-03.example.com", true},
		{"102", "broker-2", true},
		{"1", "kafka1", false},
		{"2", "kafka", false},
		{"1", "kafka28", false},
		{"10", "10.0.0.10", false},
	} {
		n := mustLoad(t, "broker.id="+tc.id+" advertised.listeners=PLAINTEXT://"+tc.host+":9092")
		if got := n.NumberedHost(); (got == tc.host) != tc.numbered {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}
