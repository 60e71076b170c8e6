//go:build ecosystem

package clients_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
	"github.com/kserve-broker/kserve/compat_test/internal/script"
)

const jobsTopic, workersGroup = "jobs", "workers"

// maxBacklog is how many jobs may wait for their first delivery, so that few pile up while the workers start.
const maxBacklog = 40

// TestThreeClientsShareAQueueWhileItsLeaderIsKilled has a worker of each client take numbered jobs from one partition. A worker
// releases each tenth job at its first delivery, and accepts the others. It reports "delivered JOB CLIENT" for each, and then
// "accepted JOB CLIENT" if the broker has confirmed its acceptance, or "unsure JOB CLIENT" if not.
func TestThreeClientsShareAQueueWhileItsLeaderIsKilled(t *testing.T) {
	c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: kserve.Combined, Settings: []string{
		"min.insync.replicas=2", "offsets.topic.num.partitions=1", "share.coordinator.state.topic.num.partitions=1",
		"group.share.min.heartbeat.interval.ms=500", "group.share.heartbeat.interval.ms=500", "group.share.delivery.count.limit=10",
		"group.share.min.record.lock.duration.ms=5000", "group.share.record.lock.duration.ms=5000",
	}})
	clustertest.CreateTopic(t, c, raw.Topic{Name: jobsTopic, Partitions: 1, Factor: 3})
	prompt := kgo.MetadataMinAge(100 * time.Millisecond)
	q := &jobQueue{
		t: t, producer: clustertest.NewClient(t, c, prompt, kgo.AlwaysRetryEOF(), kgo.DefaultProduceTopic(jobsTopic)),
		accepted: map[string]string{}, unsure: map[string]bool{}, deliveries: map[string]int{},
	}
	_, err := (&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: workersGroup,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}}).RequestWith(rig.Context(t), q.producer)
	must.NoError(t, err)

	args := []string{strings.Join(c.Addrs(), ","), workersGroup, jobsTopic}
	drivers := []*driver{
		startDriver(t, javaProgram("testdata/ShareWorker.java"), &q.reports, args...),
		startDriver(t, script.Python("testdata/share_worker.py").Run, &q.reports, args...),
	}
	stopFranzGo := startFranzGoWorker(t, c, &q.reports, prompt)
	q.feedUntilAllWork()
	c.Node(clustertest.LeadersOf(t, c, jobsTopic)[0]).Kill()
	q.feedUntilAllWork()
	t.Logf("%d jobs were produced, and %d acceptances were not confirmed", q.produced, len(q.unsure))
	clustertest.Eventually(t, q.checkDone)

	stopFranzGo()
	for _, d := range drivers {
		d.do("stop")
	}
	must.NoError(t, q.checkDone())
}

// A jobQueue produces jobs, and checks what the workers report.
type jobQueue struct {
	t        *testing.T
	producer *kgo.Client
	reports  transcript

	produced   int
	accepted   map[string]string // the client, by job
	unsure     map[string]bool
	deliveries map[string]int
}

// feedUntilAllWork produces jobs until each client has had some of those accepted.
func (q *jobQueue) feedUntilAllWork() {
	first := q.produced
	clustertest.Eventually(q.t, func() error {
		for q.produced < len(q.deliveries)+maxBacklog {
			must.NoError(q.t, q.producer.ProduceSync(rig.Context(q.t), kgo.StringRecord(strconv.Itoa(q.produced))).FirstErr())
			q.produced++
		}
		q.read()
		done := map[string]int{}
		for job := first; job < q.produced; job++ {
			done[q.accepted[strconv.Itoa(job)]]++
		}
		if min(done["java"], done["confluent-kafka"], done["franz-go"]) < 10 {
			return fmt.Errorf("the clients have had %v jobs accepted", done)
		}
		return nil
	})
}

func (q *jobQueue) read() {
	for _, line := range q.reports.take() {
		words := strings.Fields(line)
		what, job, client := words[0], words[1], words[2]
		// The lines of different workers may overtake each other, so a delivery after an acceptance shows in how it ends.
		if earlier := q.accepted[job]; earlier != "" && what == "accepted" {
			q.t.Fatalf("job %s was accepted for both %s and %s", job, earlier, client)
		}
		switch what {
		case "delivered":
			q.deliveries[job]++
		case "accepted":
			q.accepted[job] = client
		case "unsure":
			q.unsure[job] = true
		}
	}
}

// checkDone returns an error unless a worker has accepted each job, and each tenth one has been delivered again.
func (q *jobQueue) checkDone() error {
	q.read()
	for i := range q.produced {
		if job := strconv.Itoa(i); q.accepted[job] == "" && !q.unsure[job] || i%10 == 0 && q.deliveries[job] < 2 {
			return fmt.Errorf("job %s is not done after %d deliveries", job, q.deliveries[job])
		}
	}
	return nil
}

func startFranzGoWorker(t *testing.T, c *rig.Cluster, out *transcript, opts ...kgo.Opt) (stop func()) {
	var failed atomic.Bool
	client := clustertest.NewClient(t, c, append(opts,
		kgo.ShareGroup(workersGroup), kgo.ConsumeTopics(jobsTopic), kgo.ShareMaxRecords(5), kgo.ShareMaxRecordsStrict(),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.AlwaysRetryEOF(),
		kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
			if !results.Ok() {
				failed.Store(true)
			}
		}))...)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			var accepted []string
			for r := range client.PollFetches(ctx).RecordsAll() {
				job := string(r.Value)
				out.note("delivered " + job + " franz-go")
				if strings.HasSuffix(job, "0") && r.DeliveryCount() == 1 {
					r.Ack(kgo.AckRelease)
				} else {
					r.Ack(kgo.AckAccept)
					accepted = append(accepted, job)
				}
			}
			outcome := "accepted "
			if err := client.FlushAcks(ctx); failed.Swap(false) || err != nil {
				outcome = "unsure "
			}
			for _, job := range accepted {
				out.note(outcome + job + " franz-go")
			}
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}
