package metrics_test

import (
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/kservetest"
)

// rig is a cluster in simulated time, with a client, scraped over HTTP.
type rig struct {
	*kserve.Cluster
	*sim.API
	t *testing.T
	// producer writes with acks=1, to the partition that a record names.
	producer *kgo.Client
	admin    *kadm.Client
}

func run(t *testing.T, options []kserve.Option, story func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		story(start(t, append(options, kserve.InMemory(), kserve.HTTP("localhost:9080"))...))
	})
}

func start(t *testing.T, options ...kserve.Option) *rig {
	c := kservetest.New(t, append(options,
		kserve.Logger(slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))),
		kserve.Set("offsets.topic.num.partitions", "1"), kserve.Set("transaction.state.log.num.partitions", "1"))...)
	r := &rig{Cluster: c, API: sim.NewAPI(t, c, c.HTTPAddr()), t: t}
	r.producer = r.client(kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.LeaderAck()))
	r.admin = kadm.NewClient(r.producer)
	return r
}

func (r *rig) client(options ...kgo.Opt) *kgo.Client {
	return sim.NewClient(r.t, r.Cluster, append(options,
		kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50*time.Millisecond))...)
}

// produce writes n records, each in a request of its own.
func (r *rig) produce(topic string, n int) {
	r.t.Helper()
	for range n {
		must.NoError(r.t, r.producer.ProduceSync(r.t.Context(), &kgo.Record{Topic: topic, Value: []byte("value")}).FirstErr())
	}
}

func (r *rig) commit(group string, offset int64, topics ...string) {
	r.t.Helper()
	var offsets kadm.Offsets
	for _, topic := range topics {
		offsets.AddOffset(topic, 0, offset, -1)
	}
	must.NoError(r.t, r.admin.CommitAllOffsets(r.t.Context(), group, offsets))
}

func (r *rig) get() *http.Response {
	r.t.Helper()
	req, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, "http://"+r.HTTPAddr()+"/metrics", nil)
	must.NoError(r.t, err)
	resp, err := r.HTTP.Do(req)
	must.NoError(r.t, err)
	return resp
}

// page is a scrape, in the text format.
type page string

func (r *rig) scrape() page {
	r.t.Helper()
	resp := r.get()
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		r.t.Fatalf("the scrape ended in %s, %v: %.200s", resp.Status, err, body)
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
func (r *rig) await(event string, want sums) page {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Second) {
		p, wrong := r.scrape(), sums{}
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
				r.t.Errorf("%s: %s is %v, want %v", event, selector, got, want[selector])
			}
			r.t.FailNow()
		}
	}
}

// of adds a label that names a node to a selector.
func of(selector, label string, b *kserve.Broker) string {
	return selector + " " + label + `="` + strconv.Itoa(int(b.ID())) + `"`
}

func (r *rig) replicas(topic string) (brokers []*kserve.Broker) {
	p, err := r.Partition(topic, 0)
	must.NoError(r.t, err)
	for _, id := range p.Replicas {
		brokers = append(brokers, r.Broker(id))
	}
	return brokers
}
