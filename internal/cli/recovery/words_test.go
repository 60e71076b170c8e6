package recovery

import "testing"

func TestSizesHaveOneDecimal(t *testing.T) {
	for size, want := range map[int64]string{
		0: "0 B", 999: "999 B", 1000: "1.0 kB", 12_345: "12.3 kB", 999_999: "1000.0 kB", 1e6: "1.0 MB", 1e9: "1.0 GB", 1e12: "1.0 TB",
	} {
		if got := sizeInWords(size); got != want {
			t.Errorf("%d: got %q, want %q", size, got, want)
		}
	}
}
