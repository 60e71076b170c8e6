package api

import (
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/web"
)

func TestRequests(t *testing.T) {
	const inject, leader = "POST /api/v1/faults ", "POST /api/v1/topics/a.b/partitions/3/leader "
	padded := func(size int) string { return `{"kind":"drop"}` + strings.Repeat(" ", size-len(`{"kind":"drop"}`)) }
	for _, tc := range []struct{ request, want, asked string }{
		{"GET /api/v1/faults", `200 {"faults":[]}`, ""},
		{inject + `{"kind":"kill","broker":0}`, `201 {"id":7,"kind":"kill","broker":0}`, "inject kill"},
		{inject + "\ufeff{\"kind\":\"delay\",\r\n\"delay\":\"0.25s\"}\r\n", `201 {"id":7,"kind":"delay","delay":"250ms"}`, "inject delay"},
		{inject + padded(maxBodyBytes), "201 ", "inject drop"},
		{"DELETE /api/v1/faults", "204 ", "heal all"},
		{"DELETE /api/v1/faults/12", "204 ", "heal 12"},
		{"POST /api/v1/brokers/2/restart {}", "204 ", "restart 2"},
		{leader + `{"broker":0}`, "204 ", "move a.b-3 to 0"},
		{"POST /api/v1/reset", "204 ", "reset"},
		{`POST /api/v1/reset {"force":false}`, "204 ", "reset"},
		{`POST /api/v1/reset {"force":true}`, "204 ", "force reset"},

		{inject + padded(maxBodyBytes+1), "413 the request is larger than the limit of 65536 bytes", ""},
		{inject, "400 the fault has no kind", ""},
		{inject + `{"kind":"kill","id":2}`, "400 id and hits are set by the server", ""},
		{inject + `{"kind":"drop","clientId":"a"}`, `400 unknown field "clientId": see ` + specPath, ""},
		{inject + `{"kind":"kill","broker":4294967296}`, "400 4294967296 is out of range for the broker", ""},
		{inject + `{"kind":"error","error":6}`, `400 field "error" takes a string, not this number`, ""},
		{inject + `{"kind":"delay","delay":250}`, `400 field "delay" takes a string`, ""},
		{inject + `{"kind":"delay","delay":"250"}`, `400 "250" is no duration`, ""},
		{inject + `{"kind":"kill","broker":"1"}`, `400 field "broker" takes a whole number`, ""},
		{inject + `{"kind":"drop"}{"kind":"drop"}`, "400 the body is not one JSON object", ""},
		{inject + `kind=drop`, "400 the body is not one JSON object", ""},
		{leader + `{}`, "400 the new leader is not named", ""},
		{`DELETE /api/v1/faults {"id":1}`, `400 unknown field "id"`, ""},
		{"DELETE /api/v1/faults?id=1", `400 unknown query parameter "id": this route takes none`, ""},
		{"DELETE /api/v1/faults/", "404 there is no route", ""},
		{"POST /api/v1/brokers/4294967297/restart", "400 the id must be a whole number from 0 to 2147483647", ""},
		{"GET /api/v1/trace?client=a", `400 unknown query parameter "client": this route takes client_id, api`, ""},
		{"GET /api/v1/trace?api=Fetch&api=Produce", "400 query parameter api is repeated", ""},
		{"GET /api/v1/trace?topic=%zz", "400 the query cannot be read", ""},
		{"GET /api/v1/trace?internal=maybe", "400 query parameter internal must be true or false", ""},
		{"GET /api/v1/reset", "405 this route takes POST, not GET", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := new(process)
			if got := start(t, p, web.Guard{}).ask(tc.request); !strings.HasPrefix(got, tc.want) || p.asked != tc.asked {
				t.Errorf("%.80s: got %q after %q, want %q after %q", tc.request, got, p.asked, tc.want, tc.asked)
			}
		})
	}
}

func TestOutcomes(t *testing.T) {
	for want, p := range map[string]*process{
		"204 ":         {slow: changeTimeout - 1},
		"400 no":       {err: apierr.Errorf(apierr.ErrInvalid, "no")},
		"404 no":       {err: apierr.Errorf(apierr.ErrNotFound, "no")},
		"409 no":       {err: apierr.Errorf(apierr.ErrConflict, "no")},
		"500 no":       {err: errors.New("no")},
		"503 starting": {notStarted: errors.New("starting")},
		"504 the clus": {slow: changeTimeout + 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := start(t, p, web.Guard{}).ask("POST /api/v1/reset"); !strings.HasPrefix(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestAChangeOutlivesItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &process{slow: 2 * time.Second}
		s := start(t, p, web.Guard{})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if resp, err := s.send(ctx, "POST /api/v1/reset"); err == nil {
			resp.Body.Close()
			t.Fatal("answered before the reset was done")
		}
		time.Sleep(p.slow)
		s.Close()
		if p.asked != "reset" {
			t.Error("the reset was cut short")
		}
	})
}

func TestATraceBeginsAtOnceAndLastsUntilClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := new(process)
		s, began := start(t, p, web.Guard{}), time.Now()
		resp, err := s.send(t.Context(), "GET /api/v1/trace?client_id=a+b&api=Fetch&topic=t&internal=true")
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if want := "trace {ClientID:a b API:Fetch Topic:t Internal:true Errors:false}"; p.asked != want || time.Since(began) != 0 {
			t.Errorf("asked for %q after %v, want %q at once", p.asked, time.Since(began), want)
		}
		time.AfterFunc(time.Hour, s.Close)
		_, _ = io.Copy(io.Discard, resp.Body)
		if time.Since(began) != time.Hour {
			t.Errorf("the trace ended after %v", time.Since(began))
		}
	})
}

func TestAGivenMetricsTokenGuardsOnlyTheMetrics(t *testing.T) {
	const scrape, other, passed = "GET /metrics?unknown=1", "GET /api/v1/faults?unknown=1", "400"
	alone, both := web.Guard{MetricsToken: "reader"}, web.Guard{Token: "secret", MetricsToken: "reader"}
	for _, tc := range []struct {
		guard                web.Guard
		request, token, want string
	}{
		{alone, scrape, "", "401"},
		{alone, scrape, "reader", passed},
		{alone, other, "", passed},
		{both, scrape, "reader", passed},
		{both, scrape, "secret", passed},
		{both, other, "reader", "401"},
		{both, "GET /metrics/", "reader", "401"},
		{web.Guard{Exposed: true}, scrape, "", "401"},
		{web.Guard{Exposed: true}, other, "", "401"},
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := start(t, new(process), tc.guard).ask(tc.request, "Authorization: Bearer "+tc.token); !strings.HasPrefix(got, tc.want) {
				t.Errorf("%+v: got %q", tc, got)
			}
		})
	}
}

func TestGuard(t *testing.T) {
	open, locked := web.Guard{Hosts: []string{"", "broker.test"}}, web.Guard{Token: "secret"}
	const token = "Authorization: Bearer secret"
	for _, tc := range []struct {
		guard   web.Guard
		headers []string
		want    string
	}{
		{open, nil, "200"},
		{open, []string{"Host: 127.0.0.1:9080"}, "200"},
		{open, []string{"Host: [::1]"}, "200"},
		{open, []string{"Host: Broker.test:1"}, "200"},
		{open, []string{"Origin: http://localhost:9080", "Sec-Fetch-Site: same-origin"}, "200"},
		{open, []string{"Sec-Fetch-Site: none"}, "200"},
		{open, []string{"Authorization: Bearer stale"}, "200"},
		{open, []string{"Host: rebound.test:9080", "Origin: http://rebound.test:9080"}, "403"},
		{open, []string{"Host: localhost.rebound.test"}, "403"},
		{open, []string{"Host: 0.0.0.0:9080"}, "403"},
		{open, []string{"Host: :9080"}, "403"},
		{open, []string{"Host: rebound.test", "Authorization: Bearer "}, "403"},
		{open, []string{"Origin: http://localhost:3000"}, "403"},
		{open, []string{"Origin: null"}, "403"},
		{open, []string{"Sec-Fetch-Site: cross-site"}, "403"},
		{open, []string{"Sec-Fetch-Site: same-site"}, "403"},
		{locked, []string{token}, "200"},
		{locked, []string{"Authorization: bearer  secret", "Host: any.test"}, "200"},
		{locked, []string{token, "Origin: http://other.test"}, "403"},
		{locked, nil, "401"},
		{locked, []string{"Authorization: secret"}, "401"},
		{locked, []string{"Authorization: Bearer "}, "401"},
		{locked, []string{"Authorization: Bearer secre"}, "401"},
		{locked, []string{token + "s"}, "401"},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := new(process)
			s, requests := start(t, p, tc.guard), []string{"GET /api/v1/faults"}
			if tc.want != "200" { // a refusal holds on every route, and beyond them
				requests = []string{"GET /nowhere"}
				for _, r := range new(Handler).routes() {
					requests = append(requests, r.method+" "+regexp.MustCompile(`{\w+}`).ReplaceAllString(r.path, "1"))
				}
			}
			for _, request := range requests {
				if got := s.ask(request, tc.headers...); !strings.HasPrefix(got, tc.want) || strings.Contains(got, "secre") || p.asked != "" {
					t.Errorf("%s with %q: got %q after %q, want %s", request, tc.headers, got, p.asked, tc.want)
				}
			}
		})
	}
}
