package api

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"

	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/web"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// maxRecordBodyBytes is about the largest record that a topic takes by default.
	maxRecordBodyBytes = 1 << 20
	maxCopies          = 1000
)

// NewRecord is the body that produces a record. A key or a value that is left out is null.
type NewRecord struct {
	Partition     *int32  `json:"partition,omitempty"`
	Key           *string `json:"key,omitempty"`
	Value         *string `json:"value,omitempty"`
	KeyEncoding   string  `json:"key_encoding,omitempty"`
	ValueEncoding string  `json:"value_encoding,omitempty"`
	// Encoding holds for each field that has none of its own.
	Encoding string      `json:"encoding,omitempty"`
	Headers  []NewHeader `json:"headers,omitempty"`
	Acks     *int        `json:"acks,omitempty"`
	Count    *int        `json:"count,omitempty"`
}

// NewHeader is a header of a NewRecord. Its key is always text.
type NewHeader struct {
	Key      string  `json:"key"`
	Value    *string `json:"value,omitempty"`
	Encoding string  `json:"encoding,omitempty"`
}

func (h *Handler) produce(w http.ResponseWriter, r *http.Request) error {
	body, err := decodeUpTo[NewRecord](w, r, maxRecordBodyBytes)
	if err != nil {
		return err
	}
	p := admin.Production{Topic: r.PathValue("topic"), Partition: body.Partition, Acks: -1, Count: 1}
	if p.Partition != nil && *p.Partition < 0 {
		return web.Errorf(http.StatusBadRequest, "partition must be 0 or more, not %d: leave it out to have one picked", *p.Partition)
	}
	if body.Acks != nil {
		p.Acks = int16(*body.Acks)
		if *body.Acks != -1 && *body.Acks != 1 {
			return web.Errorf(http.StatusBadRequest, "acks must be -1 (all in-sync replicas) or 1 (the leader alone), not %d", *body.Acks)
		}
	}
	if body.Count != nil {
		p.Count = *body.Count
		if p.Count < 1 || p.Count > maxCopies {
			return web.Errorf(http.StatusBadRequest, "count must be from 1 to %d, not %d", maxCopies, p.Count)
		}
	}
	p.Record, err = body.record()
	if err != nil {
		return err
	}
	produced, err := admin.Produce(r.Context(), h.cluster(), p)
	if err == nil {
		reply(w, http.StatusCreated, produced)
	}
	return err
}

func (n *NewRecord) record() (r record.Record, err error) {
	if err := checkEncoding("encoding", n.Encoding); err != nil {
		return r, err
	}
	r.Key, err = n.bytesOf("the key", n.Key, n.KeyEncoding)
	if err != nil {
		return r, err
	}
	r.Value, err = n.bytesOf("the value", n.Value, n.ValueEncoding)
	if err != nil {
		return r, err
	}
	for _, h := range n.Headers {
		value, err := n.bytesOf(fmt.Sprintf("the value of header %.40q", h.Key), h.Value, h.Encoding)
		if err != nil {
			return r, err
		}
		r.Headers = append(r.Headers, record.Header{Key: append([]byte{}, h.Key...), Value: value})
	}
	return r, nil
}

// bytesOf decodes one field by its own encoding, or else by the record's. It keeps null and empty apart.
func (n *NewRecord) bytesOf(field string, text *string, encoding string) ([]byte, error) {
	if err := checkEncoding("the encoding of "+field, encoding); err != nil {
		return nil, err
	}
	if text == nil {
		return nil, nil
	}
	if !strings.EqualFold(cmp.Or(encoding, n.Encoding), "hex") {
		return append([]byte{}, *text...), nil
	}
	digits := strings.Join(strings.Fields(*text), "")
	decoded, err := hex.AppendDecode([]byte{}, []byte(digits))
	if err != nil {
		return nil, web.Errorf(http.StatusBadRequest,
			"%s is not hex: give two digits from 0-9 and a-f for each byte, or send it as text", field)
	}
	return decoded, nil
}

func checkEncoding(what, encoding string) error {
	switch strings.ToLower(encoding) {
	case "", "text", "hex":
		return nil
	}
	return web.Errorf(http.StatusBadRequest, "%s must be text or hex, not %.40q", what, encoding)
}
