package config

import "testing"

func TestFractionsAreDecimal(t *testing.T) {
	for text, want := range map[string]float64{"0.5": 0.5, "010": 10, "1e3": 1000, "1_0": 0, "0x1p-1": 0, "0b1": 0, "NaN": 0, "inf": 0, "0,5": 0} {
		if got, err := ParseDecimal(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%s: got %v and %v, want %v", text, got, err, want)
		}
	}
	if new(Node).ValidateTopic(Overrides{"min.cleanable.dirty.ratio": "0.1_5"}) == nil {
		t.Error("a setting takes 0.1_5")
	}
}
