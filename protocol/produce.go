package protocol

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
)

// A Produce frame is too large to be charged decodeFactor times its size, so what kmsg allocates
// for it is bounded by counting instead. A request with more closes the connection.
const (
	// maxProduceEntries allows 100,000 partitions, each in a topic of its own.
	maxProduceEntries = 200_000
	// maxProduceTags is generous: no version defines a tagged field, and kmsg makes a map for each.
	maxProduceTags = 1000
)

// countProduce walks the body of a Produce request without allocating, checks it against the
// bounds above, and returns the number of its topics and partitions together.
func countProduce(body []byte, version int16) (entries int, err error) {
	w := produceWalk{Reader: kbin.Reader{Src: body}, flexible: version >= 9}
	w.skipString() // transactional id
	w.Span(2 + 4)  // acks, timeout
	for topics := w.list(); topics > 0 && w.sound(); topics-- {
		if version >= 13 {
			w.Span(16) // topic id
		} else {
			w.skipString()
		}
		for partitions := w.list(); partitions > 0 && w.sound(); partitions-- {
			w.Span(4)                  // index
			w.Span(max(0, w.length())) // records
			w.skipTags()
		}
		w.skipTags()
	}
	w.skipTags()

	switch {
	case w.entries > maxProduceEntries:
		return 0, fmt.Errorf("it has more than %d topics and partitions", maxProduceEntries)
	case w.tags > maxProduceTags:
		return 0, fmt.Errorf("it has more than %d tagged fields", maxProduceTags)
	case !w.Ok():
		return 0, errShortBody
	}
	return w.entries, nil
}

type produceWalk struct {
	kbin.Reader
	flexible      bool
	entries, tags int
}

func (w *produceWalk) sound() bool {
	return w.Ok() && w.entries <= maxProduceEntries && w.tags <= maxProduceTags
}

// length reads the length of a list or of bytes; it is negative for null.
func (w *produceWalk) length() int {
	if w.flexible {
		return int(w.Uvarint()) - 1
	}
	return int(w.Int32())
}

func (w *produceWalk) list() int {
	n := min(max(0, w.length()), maxProduceEntries+1)
	w.entries += n
	return n
}

func (w *produceWalk) skipString() {
	if w.flexible {
		w.Span(max(0, w.length()))
	} else {
		w.Span(max(0, int(w.Int16())))
	}
}

func (w *produceWalk) skipTags() {
	if w.flexible {
		w.tags += skipTags(&w.Reader)
	}
}
