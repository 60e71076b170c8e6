//go:build ecosystem

package containers

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/docker"
)

var (
	kafkaImage     = regexp.MustCompile(`image: \S*kafka:\S+`)
	zooKeeperImage = regexp.MustCompile(`image: \S*zookeeper\S*`)
)

// migrate copies a file of testdata/styles with kserve for its Kafka image. ZooKeeper's image cannot
// be pulled here, so an idle container stands in for that service.
func migrate(t *testing.T, style string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "styles", style+".yaml"))
	must.NoError(t, err)
	text = kafkaImage.ReplaceAll(text, []byte("image: "+docker.Image))
	text = zooKeeperImage.ReplaceAll(text, []byte("image: "+docker.Image+"\n    command: sleep 600\n    healthcheck: {disable: true}"))
	path := filepath.Join(t.TempDir(), "compose.yaml")
	must.NoError(t, os.WriteFile(path, text, 0o644))
	return path
}

func TestComposeFilesForOtherImagesNeedOnlyTheImageChanged(t *testing.T) {
	t.Parallel()
	for style, tc := range map[string]struct {
		bootstrap            string
		brokers, controllers []string
		job, volume          bool
	}{
		"apache": {bootstrap: "localhost:21092", brokers: []string{"kafka"}, job: true},
		"apache-cluster": {
			bootstrap: "localhost:22091", job: true,
			brokers: []string{"broker-1", "broker-2", "broker-3"}, controllers: []string{"controller-1", "controller-2", "controller-3"},
		},
		"confluent":    {bootstrap: "localhost:23092", brokers: []string{"kafka"}, job: true, volume: true},
		"bitnami":      {bootstrap: "localhost:24094", brokers: []string{"kafka"}, job: true, volume: true},
		"wurstmeister": {bootstrap: "localhost:25092", brokers: []string{"kafka"}, volume: true},
	} {
		t.Run(style, func(t *testing.T) {
			t.Parallel()
			p := composeUp(t, style, migrate(t, style))
			for _, service := range tc.brokers {
				p.container(service).AwaitHealth(t, "healthy")
				if log := p.container(service).Log(); strings.Contains(log, "unknown setting") {
					t.Errorf("%s did not know a variable", service)
				}
			}
			for _, service := range tc.controllers {
				p.container(service).AwaitHealth(t, "healthy")
			}
			if tc.job {
				if code := docker.Do(t, "wait", string(p.container("topics"))); code != "0" {
					t.Fatalf("the job that creates topics exited with %s", code)
				}
			}
			awaitWholeISR(t, hostClient(t, tc.bootstrap), len(tc.brokers))
			writeFromHost(t, tc.bootstrap, style)
			if tc.volume {
				p.do(t, "up", "--detach", "--no-deps", "--force-recreate", "kafka")
				awaitWholeISR(t, hostClient(t, tc.bootstrap), 1)
			}
			assertGroupReads(t, tc.bootstrap, style)
		})
	}
}
