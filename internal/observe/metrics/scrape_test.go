package metrics_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/sim"
)

// produce writes n records with acks=1, each in a request of its own.
func produce(s *sim.Server, topic string, n int) {
	s.T.Helper()
	producer := s.Client(kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.LeaderAck()))
	for range n {
		must.NoError(s.T, producer.ProduceSync(s.T.Context(), &kgo.Record{Topic: topic, Value: []byte("value")}).FirstErr())
	}
}

func commit(s *sim.Server, group string, offset int64, topics ...string) {
	s.T.Helper()
	var offsets kadm.Offsets
	for _, topic := range topics {
		offsets.AddOffset(topic, 0, offset, -1)
	}
	must.NoError(s.T, s.Admin.CommitAllOffsets(s.T.Context(), group, offsets))
}

func requestMetrics(s *sim.Server) *http.Response {
	s.T.Helper()
	req, err := http.NewRequestWithContext(s.T.Context(), http.MethodGet, "http://"+s.Fleet.HTTPAddr()+"/metrics", nil)
	must.NoError(s.T, err)
	resp, err := s.HTTP.Do(req)
	must.NoError(s.T, err)
	return resp
}

// page is a scrape, in the text format.
type page string

func scrape(s *sim.Server) page {
	s.T.Helper()
	resp := requestMetrics(s)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		s.T.Fatalf("the scrape ended in %s, %v: %.200s", resp.Status, err, body)
	}
	return page(body)
}

// values returns those of the series that match a selector, such as `connections broker="1"`.
func (p page) values(selector string) (values []float64) {
	words := strings.Fields(selector)
	name := "kserve_" + words[0]
	for line := range strings.Lines(string(p)) {
		rest, named := strings.CutPrefix(line, name)
		if named && strings.ContainsAny(rest[:1], "{ ") && !slices.ContainsFunc(words[1:], func(l string) bool { return !strings.Contains(rest, l) }) {
			value, err := strconv.ParseFloat(strings.TrimSpace(rest[strings.LastIndex(rest, " "):]), 64)
			if err != nil {
				panic(err)
			}
			values = append(values, value)
		}
	}
	return values
}

// absent is the sum of no series.
const absent = -1

func (p page) sum(selector string) (sum float64) {
	values := p.values(selector)
	if len(values) == 0 {
		return absent
	}
	for _, v := range values {
		sum += v
	}
	return sum
}

// sums maps selectors to the sums of their series.
type sums map[string]float64

// await waits for one scrape to show all the sums, and returns it.
func await(s *sim.Server, event string, want sums) page {
	s.T.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Second) {
		p, wrong := scrape(s), sums{}
		for selector := range want {
			if got := p.sum(selector); got != want[selector] {
				wrong[selector] = got
			}
		}
		if len(wrong) == 0 {
			return p
		}
		if time.Now().After(deadline) {
			for selector, got := range wrong {
				s.T.Errorf("%s: %s is %v, want %v", event, selector, got, want[selector])
			}
			s.T.FailNow()
		}
	}
}

// of adds a label that names a node to a selector.
func of(selector, label string, node ids.Node) string {
	return fmt.Sprintf(`%s %s="%d"`, selector, label, node)
}

// heal ends one fault.
func heal(s *sim.Server, id int) {
	s.T.Helper()
	s.Want(fmt.Sprint("DELETE faults/", id), http.StatusNoContent, "")
}
