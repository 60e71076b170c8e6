package repair

import "testing"

func TestAStepQuotesTheNameOfAStrayDirectory(t *testing.T) {
	for name, want := range map[string]string{"orders-0": "--set-aside=orders-0", "Copy of $orders-0": "--set-aside='Copy of $orders-0'"} {
		if got := (Step{SetAside, name}).String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
