package console

import (
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/kserve-broker/kserve/internal/inspect"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// maxRecordBodyBytes is about the largest record that a topic takes by default.
	maxRecordBodyBytes = 1 << 20
	maxCopies          = 1000
)

// NewRecord is the body that produces a record. A key or a value that is left out is null.
type NewRecord struct {
	Partition *int32      `json:"partition,omitempty"`
	Key       *string     `json:"key,omitempty"`
	Value     *string     `json:"value,omitempty"`
	Encoding  string      `json:"encoding,omitempty"`
	Headers   []NewHeader `json:"headers,omitempty"`
	Acks      *int        `json:"acks,omitempty"`
	Count     *int        `json:"count,omitempty"`
}

// NewHeader is a header of a NewRecord. Its key is always text.
type NewHeader struct {
	Key   string  `json:"key"`
	Value *string `json:"value,omitempty"`
}

func (s *Server) produce(w http.ResponseWriter, r *http.Request) error {
	body, err := decodeUpTo[NewRecord](w, r, maxRecordBodyBytes)
	if err != nil {
		return err
	}
	p := inspect.Production{Topic: r.PathValue("topic"), Partition: inspect.AllPartitions, Acks: -1, Count: 1}
	if body.Partition != nil {
		if p.Partition = *body.Partition; p.Partition < 0 {
			return refuse(http.StatusBadRequest, "partition must be 0 or more, not %d: leave it out to have one picked", p.Partition)
		}
	}
	if body.Acks != nil {
		if p.Acks = int16(*body.Acks); *body.Acks != -1 && *body.Acks != 1 {
			return refuse(http.StatusBadRequest, "acks must be -1 (all in-sync replicas) or 1 (the leader alone), not %d", *body.Acks)
		}
	}
	if body.Count != nil {
		if p.Count = *body.Count; p.Count < 1 || p.Count > maxCopies {
			return refuse(http.StatusBadRequest, "count must be from 1 to %d, not %d", maxCopies, p.Count)
		}
	}
	if p.Record, err = body.record(); err != nil {
		return err
	}
	produced, err := s.process.Inspect().Produce(r.Context(), p)
	if err == nil {
		reply(w, http.StatusCreated, produced)
	}
	return err
}

func (n *NewRecord) record() (r record.Record, err error) {
	isHex := strings.EqualFold(n.Encoding, "hex")
	if !isHex && n.Encoding != "" && !strings.EqualFold(n.Encoding, "text") {
		return r, refuse(http.StatusBadRequest, "encoding must be text or hex, not %.40q", n.Encoding)
	}
	bytesOf := func(what string, text *string) []byte {
		switch {
		case text == nil:
			return nil
		case !isHex:
			return append([]byte{}, *text...)
		}
		b, bad := hex.AppendDecode([]byte{}, []byte(strings.Join(strings.Fields(*text), "")))
		if bad != nil {
			err = refuse(http.StatusBadRequest, "%s is not hex: give two digits from 0-9 and a-f for each byte, or use the encoding text", what)
		}
		return b
	}
	r.Key, r.Value = bytesOf("the key", n.Key), bytesOf("the value", n.Value)
	for _, h := range n.Headers {
		r.Headers = append(r.Headers, record.Header{Key: append([]byte{}, h.Key...), Value: bytesOf("a header's value", h.Value)})
	}
	return r, err
}
