package console

import (
	"context"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kserve-broker/kserve/internal/inspect"
)

const (
	// A page has defaultRecords records unless the caller asks for another number, up to maxRecords.
	defaultRecords, maxRecords = 50, 500
	maxSearchBytes             = 1024
	// maxRecordCalls bounds the calls that hold records in memory, or wait for some. Further ones are refused.
	maxRecordCalls = 32
)

func (s *Server) recordRoutes() []route {
	const topic = "/api/v1/topics/{topic}/records"
	return []route{
		{http.MethodGet, topic, []string{"partition", "offset", "time", "cursor", "from", "limit", "search", "wait"}, s.rationed(s.browse)},
		{http.MethodPost, topic, nil, s.rationed(s.produce)},
	}
}

// rationed counts a call against maxRecordCalls, and ends it when the console closes.
func (s *Server) rationed(serve func(http.ResponseWriter, *http.Request) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		defer s.recordCalls.Add(-1)
		if s.recordCalls.Add(1) > maxRecordCalls {
			return refuse(http.StatusConflict, "%d calls are reading or writing records, which is the limit: stop a live tail, or try again", maxRecordCalls)
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		return serve(w, r.WithContext(ctx))
	}
}

func (s *Server) browse(w http.ResponseWriter, r *http.Request) error {
	b := inspect.Browse{Topic: r.PathValue("topic"), Search: r.URL.Query().Get("search")}
	if len(b.Search) > maxSearchBytes || !utf8.ValidString(b.Search) {
		return refuse(http.StatusBadRequest, "query parameter search must be UTF-8 text of at most %d bytes", maxSearchBytes)
	}
	partition, err := queryNumber(r, "partition", inspect.AllPartitions, 0, math.MaxInt32)
	if err != nil {
		return err
	}
	limit, err := queryNumber(r, "limit", defaultRecords, 1, maxRecords)
	if err != nil {
		return err
	}
	b.Partition, b.Limit = int32(partition), int(limit)
	if b.Wait, err = queryFlag(r, "wait"); err != nil {
		return err
	}
	if err := readStart(r, &b); err != nil {
		return err
	}
	page, err := s.process.Inspect().Records(r.Context(), b)
	if err == nil && b.Wait {
		err = s.guard.checkCurrent(r) // the cluster may have been secured during the wait
	}
	if err == nil {
		reply(w, http.StatusOK, page)
	}
	return err
}

// readStart sets where the records begin.
func readStart(r *http.Request, b *inspect.Browse) error {
	query := r.URL.Query()
	given := slices.DeleteFunc([]string{"offset", "time", "cursor", "from"}, func(name string) bool { return query.Get(name) == "" })
	if len(given) > 1 {
		return refuse(http.StatusBadRequest, "query parameters %s each say where to start: give one of them", strings.Join(given, " and "))
	}
	switch from := strings.ToLower(query.Get("from")); {
	case query.Get("cursor") != "":
		b.Cursor = query.Get("cursor")
	case query.Get("offset") != "":
		offset, err := queryNumber(r, "offset", 0, 0, math.MaxInt64)
		b.Offset = &offset
		return err
	case query.Get("time") != "":
		t, err := time.Parse(time.RFC3339, strings.ReplaceAll(query.Get("time"), " ", "+")) // a zone's plus, left unencoded
		if err != nil {
			return refuse(http.StatusBadRequest, "query parameter time must be like 2026-01-31T09:30:00Z, not %.40q", query.Get("time"))
		}
		b.Time = &t
	case from == "earliest", from == "" && b.Search != "":
		b.Offset = new(int64(0))
	case from != "" && from != "latest":
		return refuse(http.StatusBadRequest, "query parameter from must be earliest or latest, not %.40q", from)
	}
	return nil
}
