package browse_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/kservetest"
)

// rig is three brokers in simulated time, seen through the JSON API.
type rig struct {
	*kserve.Cluster
	t    *testing.T
	http *http.Client
}

func run(t *testing.T, story func(*rig), options ...kserve.Option) {
	synctest.Test(t, func(t *testing.T) {
		c := kservetest.New(t, append(options, kserve.Brokers(3), kserve.InMemory(), kserve.HTTP("localhost:9080"),
			kserve.Logger(slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))),
			kserve.Set("offsets.topic.num.partitions", "1"), kserve.Set("transaction.state.log.num.partitions", "1"))...)
		story(&rig{c, t, &http.Client{Transport: &http.Transport{DialContext: c.Dial, DisableKeepAlives: true}}})
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.Addrs()...), kgo.Dialer(r.Dial), kgo.DisableClientMetrics(),
		kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50*time.Millisecond))...)
	check(r.t, err)
	r.t.Cleanup(client.Close)
	return client
}

// send makes a request, written as "METHOD PATH [BODY]" with a path below /api/v1.
func (r *rig) send(request string) (status int, body []byte) {
	r.t.Helper()
	method, rest, _ := strings.Cut(request, " ")
	path, sent, _ := strings.Cut(rest, " ")
	req, err := http.NewRequestWithContext(r.t.Context(), method, "http://"+r.HTTPAddr()+"/api/v1/"+path, strings.NewReader(sent))
	check(r.t, err)
	resp, err := r.http.Do(req)
	check(r.t, err)
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	check(r.t, err)
	return resp.StatusCode, body
}

// want checks a request's status, and that its answer holds a text.
func (r *rig) want(request string, status int, text string) {
	r.t.Helper()
	if got, body := r.send(request); got != status || !strings.Contains(string(body), text) {
		r.t.Errorf("%.120s: got %d %.400s, want %d with %s", request, got, body, status, text)
	}
}

func get[T any](r *rig, path string) (answer T) {
	r.t.Helper()
	status, body := r.send("GET " + path)
	if status != http.StatusOK {
		r.t.Fatalf("%s: %d %s", path, status, body)
	}
	check(r.t, json.Unmarshal(body, &answer))
	return answer
}

// await asks until the answer at path holds every text.
func (r *rig) await(path string, texts ...string) {
	r.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for _, text := range texts {
		for {
			_, body := r.send("GET " + path)
			if strings.Contains(string(body), text) {
				break
			}
			if time.Now().After(deadline) {
				r.t.Fatalf("%s never held %s: %.2000s", path, text, body)
			}
			time.Sleep(500 * time.Millisecond)
		}
	}
}

func equal[T any](r *rig, what string, got T, want string) {
	r.t.Helper()
	if fmt.Sprint(got) != want {
		r.t.Errorf("%s: got %.600s, want %s", what, fmt.Sprint(got), want)
	}
}
