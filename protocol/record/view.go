package record

import "iter"

// View is a record whose headers are decoded only on demand, since a small batch can hold millions.
type View struct {
	Offset      Offset
	Timestamp   int64
	Key, Value  []byte
	HeaderCount int
	headers     []byte
}

// Headers yields the record's headers in order.
func (v View) Headers() iter.Seq[Header] {
	return func(yield func(Header) bool) {
		for i := 0; i < len(v.headers); {
			var h Header
			h.Key, i = field(v.headers, i)
			h.Value, i = field(v.headers, i)
			if !yield(h) {
				return
			}
		}
	}
}

// EachView is Each for batches that may be huge, and for any number of callers at once. Like Check, it holds one of
// the lanes while it decompresses, so f must not wait.
func (c *Codecs) EachView(b Batch, f func(View) bool) error {
	var seen int32 // a second pass goes on where the first gave up
	pass := func(limit int) error {
		s, err := c.scanStored(b)
		if err != nil {
			return err
		}
		defer c.release(s)
		s.limit = limit
		for i := range b.Count() {
			body, err := s.body()
			if err != nil {
				return err
			}
			if i == seen {
				seen++
				if !f(b.view(s.summary, body)) {
					break
				}
			}
		}
		return nil
	}
	if len(b) < HeaderSize || b.Codec() == None {
		return pass(maxExpandedBytes)
	}
	return c.lanes.run(b, pass)
}

func (b Batch) view(s summary, body []byte) (v View) {
	v.Offset, v.Timestamp = b.resolve(s)
	i := keyAt(body)
	v.Key, i = field(body, i)
	v.Value, i = field(body, i)
	count, i := varint(body, i, varintBytes)
	v.HeaderCount, v.headers = int(count), body[i:]
	return v
}
