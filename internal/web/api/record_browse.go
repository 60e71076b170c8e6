package api

import (
	"cmp"
	"encoding/hex"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kserve-broker/kserve/internal/observe/browse"
	"github.com/kserve-broker/kserve/internal/web"
)

const (
	// A page has defaultRecords records unless the caller asks for another number, up to maxRecords.
	defaultRecords, maxRecords = 50, 500
	// maxFilterBytes bounds each of the things that records are searched for.
	maxFilterBytes = 1024
)

// browseParameters are the query parameters of a page of records.
func browseParameters() []string {
	return []string{
		"partition", "offset", "time", "cursor", "before", "from", "limit",
		"search", "key", "key_hex", "header", "header_value", "wait", "skip",
	}
}

func (h *Handler) browse(w http.ResponseWriter, r *http.Request) error {
	b, err := readBrowse(r)
	if err != nil {
		return err
	}
	page, err := h.browser().Records(r.Context(), b)
	if err == nil && b.Wait {
		err = h.guard.CheckCurrent(r) // The cluster may have been secured during the wait.
	}
	return replyUnless(w, page, err)
}

func readBrowse(r *http.Request) (browse.Request, error) {
	partition, badPartition := queryNumber(r, "partition", browse.AllPartitions, 0, math.MaxInt32)
	limit, badLimit := queryNumber(r, "limit", defaultRecords, 1, maxRecords)
	wait, badWait := queryFlag(r, "wait")
	skip, badSkip := queryFlag(r, "skip")
	filter, badFilter := readFilter(r.URL.Query())
	b := browse.Request{Topic: r.PathValue("topic"), Partition: int32(partition), Limit: int(limit), Wait: wait, Skip: skip, Filter: filter}
	badStart := readStart(r, &b)
	return b, cmp.Or(badPartition, badLimit, badWait, badSkip, badFilter, badStart)
}

// readFilter reads what to search for. A key, header or header value that is given but empty matches only an empty one.
func readFilter(query url.Values) (f browse.RecordFilter, err error) {
	given := func(name string) []byte {
		if !query.Has(name) {
			return nil
		}
		return []byte(query.Get(name))
	}
	f = browse.RecordFilter{Key: given("key"), Header: given("header"), HeaderValue: given("header_value")}
	if query.Get("search") != "" {
		f.Search = given("search")
	}
	if query.Has("key_hex") {
		f.Key, err = hex.AppendDecode([]byte{}, []byte(strings.Join(strings.Fields(query.Get("key_hex")), "")))
	}
	switch {
	case err != nil:
		return f, web.Errorf(http.StatusBadRequest, "query parameter key_hex must be pairs of hex digits, not %.40q", query.Get("key_hex"))
	case query.Has("key") && query.Has("key_hex"):
		return f, web.Errorf(http.StatusBadRequest, "query parameters key and key_hex each give the key: give one of them")
	case f.HeaderValue != nil && f.Header == nil:
		return f, web.Errorf(http.StatusBadRequest, "query parameter header_value needs the header's name: give header too")
	case !utf8.Valid(f.Search):
		return f, web.Errorf(http.StatusBadRequest, "query parameter search must be UTF-8 text")
	case max(len(f.Search), len(f.Key), len(f.Header), len(f.HeaderValue)) > maxFilterBytes:
		return f, web.Errorf(http.StatusBadRequest, "a search, a key, and a header's name and value may each have at most %d bytes: "+
			"search for a part of it", maxFilterBytes)
	}
	return f, nil
}

// readStart sets where the records begin. It needs the other fields of b.
func readStart(r *http.Request, b *browse.Request) (err error) {
	query := r.URL.Query()
	starts := []string{"offset", "time", "cursor", "before", "from"}
	given := slices.DeleteFunc(starts, func(name string) bool { return query.Get(name) == "" })
	if len(given) > 1 {
		return web.Errorf(http.StatusBadRequest, "query parameters %s each say where to start: give one of them",
			strings.Join(given, " and "))
	}
	switch from := strings.ToLower(query.Get("from")); {
	case query.Get("cursor") != "":
		b.Cursor = query.Get("cursor")
	case query.Get("before") != "":
		if b.Wait || b.Skip {
			return web.Errorf(http.StatusBadRequest,
				"query parameters wait and skip are for newer records: leave them out, or give cursor for before")
		}
		b.Cursor = query.Get("before")
		b.Before = true
	case query.Get("offset") != "":
		b.Offset = new(int64)
		*b.Offset, err = queryNumber(r, "offset", 0, 0, math.MaxInt64)
	case query.Get("time") != "":
		b.Time, err = readTime(query.Get("time"))
	case from == "earliest", from == "" && b.Filter.IsSet():
		b.Offset = new(int64(0))
	case from != "" && from != "latest":
		return web.Errorf(http.StatusBadRequest, "query parameter from must be earliest or latest, not %.40q", from)
	}
	return err
}

// readTime takes RFC 3339, or milliseconds since 1970 as Kafka's tools print them.
func readTime(text string) (*time.Time, error) {
	if ms, err := strconv.ParseUint(text, 10, 63); err == nil {
		return new(time.UnixMilli(int64(ms))), nil
	}
	t, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+")) // An unencoded plus in the zone arrives as a space.
	if err != nil {
		return nil, web.Errorf(http.StatusBadRequest,
			"query parameter time must be like 2026-01-31T09:30:00.250Z, or milliseconds since 1970, not %.40q", text)
	}
	return &t, nil
}

// showOutcomes serves the present state of some records' transactions.
func (h *Handler) showOutcomes(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	addresses := strings.Split(query.Get("records"), ",")
	if len(addresses) > maxRecords {
		return web.Errorf(http.StatusBadRequest,
			"query parameter records names %d records: ask for at most %d at once", len(addresses), maxRecords)
	}
	offsets := map[int32][]int64{}
	for _, address := range addresses {
		before, after, _ := strings.Cut(address, ":")
		partition, badPartition := strconv.ParseUint(before, 10, 31)
		offset, badOffset := strconv.ParseUint(after, 10, 63)
		if badPartition != nil || badOffset != nil {
			return web.Errorf(http.StatusBadRequest,
				"query parameter records must list partitions and offsets, like 0:17,2:5, not %.40q", address)
		}
		offsets[int32(partition)] = append(offsets[int32(partition)], int64(offset))
	}
	list, err := h.browser().Outcomes(r.Context(), r.PathValue("topic"), query.Get("cursor"), offsets)
	return replyUnless(w, list, err)
}

func (h *Handler) browser() browse.Browser { return browse.Browser{Process: h.process.Inspect()} }
