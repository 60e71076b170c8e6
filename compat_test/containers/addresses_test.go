//go:build ecosystem

package containers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/docker"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// startUnconfigured runs a broker with no settings, as kafka on a new network, and creates ordersTopic.
func startUnconfigured(t *testing.T, network, publish string) docker.Container {
	t.Helper()
	docker.Do(t, "network", "create", network)
	t.Cleanup(func() {
		if _, err := docker.Try(context.Background(), "network", "rm", network); err != nil {
			t.Error(err)
		}
	})
	c := docker.Start(t, "--network", network, "--network-alias", "kafka", "--publish", publish, docker.Image)
	c.AwaitHealth(t, "healthy")
	c.Exec(t, "kserve", "topics", "create", ordersTopic, "--partitions", "3")
	return c
}

func TestNoSettingsServeTheHostAndASiblingAtOnce(t *testing.T) {
	const network, bootstrap = "unconfigured", "localhost:9092"
	startUnconfigured(t, network, "9092:9092")
	// The sibling's group waits for records while the host writes them.
	reader := docker.Start(t, "--network", network, "--no-healthcheck", docker.Image,
		"kserve", "consume", ordersTopic, "-b", "kafka:9092", "--group", "sibling", "--from-beginning", "--max-messages", "6")
	writeFromHost(t, bootstrap, "host")
	writeFromSibling(t, network, "kafka:9092", "sibling")
	assertGroupReads(t, bootstrap, "host", "sibling")
	if code, log := docker.Do(t, "wait", string(reader)), reader.Log(); code != "0" || strings.Count(log, "host\n") != ordersPartitions {
		t.Errorf("the sibling's consumer exited with %s, and printed:\n%s", code, log)
	}
	// On Linux the container's own address would work too, but not with Docker Desktop.
	assertAdvertised(t, bootstrap)
}

// assertAdvertised checks that a client on the host is given the address that it came by.
func assertAdvertised(t *testing.T, bootstrap string) {
	t.Helper()
	metadata, err := kadm.NewClient(hostClient(t, bootstrap)).BrokerMetadata(rig.Context(t))
	must.NoError(t, err)
	if b := metadata.Brokers; len(b) != 1 || fmt.Sprintf("%s:%d", b[0].Host, b[0].Port) != bootstrap {
		t.Errorf("the host is told of %+v, want %s", b, bootstrap)
	}
}

// It is not parallel, because nothing else may answer at localhost:9092.
func TestARemappedPortIsNoticedAndMended(t *testing.T) {
	const network, bootstrap = "remapped", "localhost:26092"
	c := startUnconfigured(t, network, "26092:9092")
	eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		client := hostClient(t, bootstrap)
		defer client.Close()
		if client.ProduceSync(ctx, &kgo.Record{Topic: ordersTopic}).FirstErr() == nil {
			t.Fatal("a record arrived through a port that the broker cannot know")
		}
		if log := c.Log(); !strings.Contains(log, "keep bootstrapping") || !strings.Contains(log, "kserve advertise") {
			return errors.New("no warning names the fix")
		}
		return nil
	})
	c.Exec(t, "kserve", "advertise", bootstrap)
	assertAdvertised(t, bootstrap)
	writeFromHost(t, bootstrap, "host")
	writeFromSibling(t, network, "kafka:9092", "sibling")
	assertGroupReads(t, bootstrap, "host", "sibling")
}
