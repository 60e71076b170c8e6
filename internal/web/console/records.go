package console

import (
	"context"
	"net/http"
)

// maxRecordCalls bounds the calls that hold records in memory, or wait for some. Further ones are refused.
const maxRecordCalls = 32

func (s *Server) recordRoutes() []route {
	const topic = "/api/v1/topics/{topic}/records"
	return []route{
		{http.MethodGet, topic, browseParameters(), s.rationed(s.browse)},
		{http.MethodPost, topic, nil, s.rationed(s.produce)},
		{http.MethodGet, "/api/v1/topics/{topic}/outcomes", []string{"records", "cursor"}, s.rationed(s.showOutcomes)},
	}
}

// rationed counts a call against maxRecordCalls, and ends it when the console closes.
func (s *Server) rationed(serve func(http.ResponseWriter, *http.Request) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		defer s.recordCalls.Add(-1)
		if s.recordCalls.Add(1) > maxRecordCalls {
			return refuse(http.StatusConflict,
				"%d calls are reading or writing records, which is the limit: stop a live tail, or try again", maxRecordCalls)
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		return serve(w, r.WithContext(ctx))
	}
}
