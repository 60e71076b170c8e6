package browse

import (
	"bytes"
	"unicode/utf8"

	"github.com/kserve-broker/kserve/protocol/record"
)

// RecordFilter picks the records that meet all of its conditions. A nil field sets no condition.
type RecordFilter struct {
	// Search is a part of the key, of the value or of a header, in any letter case.
	Search []byte
	// Key is the whole key. An empty one does not match a null key.
	Key []byte
	// Header is the name of a header, and HeaderValue the whole value of that same header.
	Header, HeaderValue []byte
}

// IsSet reports whether the filter has a condition.
func (f *RecordFilter) IsSet() bool { return f.Search != nil || f.Key != nil || f.Header != nil }

// matches expects Search in lower case.
func (f *RecordFilter) matches(v record.View) bool {
	return isExactly(v.Key, f.Key) && f.matchesHeader(v) && f.matchesSearch(v)
}

// isExactly reports whether some bytes are the wanted ones, if any are wanted.
func isExactly(got, wanted []byte) bool {
	return wanted == nil || got != nil && bytes.Equal(got, wanted)
}

func (f *RecordFilter) matchesHeader(v record.View) bool {
	if f.Header == nil {
		return true
	}
	for h := range v.Headers() {
		if bytes.Equal(h.Key, f.Header) && isExactly(h.Value, f.HeaderValue) {
			return true
		}
	}
	return false
}

func (f *RecordFilter) matchesSearch(v record.View) bool {
	if len(f.Search) == 0 || containsLower(v.Key, f.Search) || containsLower(v.Value, f.Search) {
		return true
	}
	for h := range v.Headers() {
		if containsLower(h.Key, f.Search) || containsLower(h.Value, f.Search) {
			return true
		}
	}
	return false
}

// containsLower reports whether b, in lower case, contains part. It goes through b in overlapping steps,
// so as never to copy all of a large value.
func containsLower(b, part []byte) bool {
	const step = 64 << 10
	for ; len(b) > 0; b = b[min(step, len(b)):] {
		if bytes.Contains(bytes.ToLower(b[:min(step+utf8.UTFMax*len(part), len(b))]), part) {
			return true
		}
	}
	return false
}
