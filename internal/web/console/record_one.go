package console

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
)

// oneRecordRoutes are the routes that name a record by its topic, partition and offset.
func (s *Server) oneRecordRoutes() []route {
	const one = "/api/v1/topics/{topic}/partitions/{partition}/records/{offset}"
	query := []string{"checksum"}
	return []route{
		{http.MethodGet, one, query, s.rationed(s.showRecord)},
		{http.MethodGet, one + "/key", query, s.rationed(s.downloadKey)},
		{http.MethodGet, one + "/value", query, s.rationed(s.downloadValue)},
		{http.MethodGet, one + "/headers/{index}", query, s.rationed(s.downloadHeader)},
	}
}

func recordAddress(r *http.Request) (a browse.RecordAddress, _ error) {
	offset, err := strconv.ParseUint(r.PathValue("offset"), 10, 63)
	if err != nil {
		return a, outOfRange("offset", 0, math.MaxInt64, r.PathValue("offset"))
	}
	checksum := r.URL.Query().Get("checksum")
	if checksum != "" && (len(checksum) != 8 || strings.Trim(checksum, "0123456789abcdef") != "") {
		return a, refuse(http.StatusBadRequest,
			"query parameter checksum must be the 8 hex digits that the record came with, not %.40q", checksum)
	}
	partition, err := pathNumber(r, "partition")
	return browse.RecordAddress{Topic: r.PathValue("topic"), Partition: partition, Offset: int64(offset), Checksum: checksum}, err
}

func (s *Server) showRecord(w http.ResponseWriter, r *http.Request) error {
	a, err := recordAddress(r)
	if err != nil {
		return err
	}
	found, err := s.browser().Record(r.Context(), a)
	if err == nil {
		reply(w, http.StatusOK, found)
	}
	return err
}

func (s *Server) downloadKey(w http.ResponseWriter, r *http.Request) error {
	return s.download(w, r, browse.KeyField, "-key")
}

func (s *Server) downloadValue(w http.ResponseWriter, r *http.Request) error {
	return s.download(w, r, browse.ValueField, "")
}

func (s *Server) downloadHeader(w http.ResponseWriter, r *http.Request) error {
	index, err := pathNumber(r, "index")
	if err != nil {
		return err
	}
	return s.download(w, r, browse.Field(index), fmt.Sprint("-header-", index))
}

// download answers with a field's bytes, as a file whose name ends in suffix.
func (s *Server) download(w http.ResponseWriter, r *http.Request, field browse.Field, suffix string) error {
	a, err := recordAddress(r)
	if err != nil {
		return err
	}
	begun := false
	err = s.browser().CopyField(r.Context(), a, field, func(size int) io.Writer {
		begun = true
		name := fmt.Sprintf("%s-%d-%d%s.bin", a.Topic, a.Partition, a.Offset, suffix)
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
		w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
		w.Header().Set("Content-Length", strconv.Itoa(size))
		return steadyWriter{w}
	})
	if begun {
		return nil // an answer that falls short of its length shows the caller that it has failed
	}
	return err
}

// steadyWriter gives a download as long as it takes, provided that it keeps moving.
type steadyWriter struct{ http.ResponseWriter }

func (w steadyWriter) Write(b []byte) (written int, err error) {
	for part := range slices.Chunk(b, 64<<10) {
		if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(requestTimeout)); err != nil {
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
