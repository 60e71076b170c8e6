package protocol

import (
	"cmp"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
)

// A request with more than these closes the connection.
const (
	// maxEntries allows 100,000 partitions, each in a topic of its own.
	maxEntries = 200_000
	// maxNumbers allows four replicas for each of 100,000 partitions.
	maxNumbers = 400_000
	// maxUnknownTags is generous: no client sends any, and kmsg makes a map for each.
	maxUnknownTags = 1000
)

// The budget is charged this much for each entry, number and unknown tag, to cover its decoded form and its part of the answer.
const entryBytes, numberBytes, unknownTagBytes = 320, 80, 512

// requestCounts is what a request's body holds.
type requestCounts struct {
	entries     int // the elements of all lists other than lists of numbers
	topLevel    int // the entries that are inside no other list
	numbers     int
	unknownTags int
}

// cost estimates the memory that the request takes beyond its frame.
func (c requestCounts) cost() int64 {
	return int64(c.entries*entryBytes + c.numbers*numberBytes + c.unknownTags*unknownTagBytes)
}

// costOf is cost with the extra bytes of one API.
func (c requestCounts) costOf(api *API, l *limits) int64 {
	cost := c.cost() + int64(c.entries*api.ExtraEntryBytes)
	if l.memoryLimited {
		cost += int64(c.topLevel * api.ExtraTopLevelBytes)
	}
	return cost
}

// checkTopLevel holds a request to its API's MaxTopLevel.
func (c requestCounts) checkTopLevel(api *API) error {
	if limit := cmp.Or(api.MaxTopLevel, defaultMaxTopLevel); c.topLevel > limit {
		return fmt.Errorf("it names more than %d topics, groups or other entries: split it", limit)
	}
	return nil
}

// countRequest walks a request's body without allocating, and checks it against the bounds above.
// Bytes left over are ignored: librdkafka's Metadata requests have some.
func countRequest(body []byte, s *shape, flexible bool) (requestCounts, error) {
	w := requestCounter{Reader: kbin.Reader{Src: body}, flexible: flexible}
	w.value(s)
	switch {
	case w.entries > maxEntries:
		return requestCounts{}, fmt.Errorf("it has more than %d topics and partitions, or other entries: split it", maxEntries)
	case w.numbers > maxNumbers:
		return requestCounts{}, fmt.Errorf("it lists more than %d numbers: split it", maxNumbers)
	case w.unknownTags > maxUnknownTags:
		return requestCounts{}, fmt.Errorf("it has more than %d unknown tagged fields", maxUnknownTags)
	case !w.Ok():
		return requestCounts{}, errShortBody
	}
	return w.requestCounts, nil
}

// requestCounter counts what a body holds by following its shape.
type requestCounter struct {
	kbin.Reader
	requestCounts
	flexible bool
	depth    int // how many lists the walk is in
}

func (w *requestCounter) withinLimits() bool {
	return w.Ok() && w.entries <= maxEntries && w.numbers <= maxNumbers && w.unknownTags <= maxUnknownTags
}

func (w *requestCounter) value(s *shape) {
	switch s.kind {
	case fixedKind:
		w.Span(int(s.size))
	case stringKind:
		if w.flexible {
			w.Span(w.length())
		} else {
			w.Span(max(0, int(w.Int16())))
		}
	case bytesKind:
		w.Span(w.length())
	case listKind:
		w.list(&s.parts[0])
	case nullableKind:
		if w.Int8() != -1 {
			w.value(&s.parts[0])
		}
	case taggedKind: // It comes after the other fields, and tags reads it.
	case structKind:
		for i := range s.parts {
			w.value(&s.parts[i])
		}
		if w.flexible {
			w.tags(s)
		}
	}
}

// length reads the length of a list or of bytes. Null counts as empty.
func (w *requestCounter) length() int {
	if w.flexible {
		return max(0, int(w.Uvarint())-1)
	}
	return max(0, int(w.Int32()))
}

func (w *requestCounter) list(element *shape) {
	const largestNumber = 8
	n := w.length()
	switch {
	case n > len(w.Src):
		w.Span(n) // This fails, as each element takes at least a byte.
	case element.kind == fixedKind && element.size <= largestNumber:
		w.numbers += n
		w.Span(n * int(element.size))
	default:
		w.depth++
		if w.depth == 1 {
			w.topLevel += n
		}
		for w.entries += n; n > 0 && w.withinLimits(); n-- {
			w.value(element)
		}
		w.depth--
	}
}

func (w *requestCounter) tags(of *shape) {
	for left := w.Uvarint(); left > 0 && w.withinLimits(); left-- {
		tag, field := int(w.Uvarint()), w.Span(int(w.Uvarint()))
		w.unknownTags++
		for i := range of.parts {
			if known := &of.parts[i]; known.kind == taggedKind && int(known.tag) == tag && w.Ok() {
				after := w.Src
				w.Src, w.unknownTags = field, w.unknownTags-1
				w.value(&known.parts[0])
				if w.Ok() {
					w.Src = after
				}
			}
		}
	}
}
