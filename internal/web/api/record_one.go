package api

import (
	"fmt"
	"io"
	"math"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/internal/observe/browse"
	"github.com/kserve-broker/kserve/internal/web"
)

func recordAddress(r *http.Request) (a browse.RecordAddress, _ error) {
	offset, err := strconv.ParseUint(r.PathValue("offset"), 10, 63)
	if err != nil {
		return a, outOfRange("offset", 0, math.MaxInt64, r.PathValue("offset"))
	}
	checksum := r.URL.Query().Get("checksum")
	if checksum != "" && (len(checksum) != 8 || strings.Trim(checksum, "0123456789abcdef") != "") {
		return a, web.Errorf(http.StatusBadRequest,
			"query parameter checksum must be the 8 hex digits that the record came with, not %.40q", checksum)
	}
	partition, err := pathNumber(r, "partition")
	return browse.RecordAddress{Topic: r.PathValue("topic"), Partition: partition, Offset: int64(offset), Checksum: checksum}, err
}

func (h *Handler) showRecord(w http.ResponseWriter, r *http.Request) error {
	a, err := recordAddress(r)
	if err != nil {
		return err
	}
	found, err := h.browser().Record(r.Context(), a)
	return replyUnless(w, found, err)
}

func (h *Handler) downloadKey(w http.ResponseWriter, r *http.Request) error {
	return h.download(w, r, browse.KeyField, "-key")
}

func (h *Handler) downloadValue(w http.ResponseWriter, r *http.Request) error {
	return h.download(w, r, browse.ValueField, "")
}

func (h *Handler) downloadHeader(w http.ResponseWriter, r *http.Request) error {
	index, err := pathNumber(r, "index")
	if err != nil {
		return err
	}
	return h.download(w, r, browse.Field(index), fmt.Sprint("-header-", index))
}

// download answers with a field's bytes, as a file whose name ends in suffix.
func (h *Handler) download(w http.ResponseWriter, r *http.Request, field browse.Field, suffix string) error {
	a, err := recordAddress(r)
	if err != nil {
		return err
	}
	begun := false
	err = h.browser().CopyField(r.Context(), a, field, func(size int) io.Writer {
		begun = true
		name := fmt.Sprintf("%s-%d-%d%s.bin", a.Topic, a.Partition, a.Offset, suffix)
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
		w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
		w.Header().Set("Content-Length", strconv.Itoa(size))
		return progressWriter{w}
	})
	if begun {
		return nil // The caller sees the failure, because the body is shorter than its Content-Length.
	}
	return err
}

// progressWriter gives a download as long as it takes, provided that it keeps moving.
type progressWriter struct{ http.ResponseWriter }

func (w progressWriter) Write(b []byte) (written int, err error) {
	for part := range slices.Chunk(b, 64<<10) {
		if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(web.RequestTimeout)); err != nil {
			return written, err
		}
		n, err := w.ResponseWriter.Write(part)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
