//go:build ecosystem

package containers

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/docker"
)

func newVolume(t *testing.T) string {
	t.Helper()
	name := docker.Do(t, "volume", "create", strings.ReplaceAll(t.Name(), "/", "_")+"-"+rand.Text())
	t.Cleanup(func() { docker.Do(t, "volume", "rm", name) })
	return name
}

// startOn starts the image with a read-only root and these volumes, each as NAME:PATH.
func startOn(t *testing.T, volumes ...string) docker.Container {
	t.Helper()
	args := []string{"--read-only", "--cap-drop", "ALL"}
	for _, volume := range volumes {
		args = append(args, "--volume", volume)
	}
	return docker.Start(t, append(args, docker.Image)...)
}

// writeOn leaves a record in whichever directory a container with these volumes chooses, which must be dataDir.
func writeOn(t *testing.T, dataDir string, volumes ...string) {
	t.Helper()
	c := startOn(t, volumes...)
	awaitPrinted(t, c, kafkaStarted)
	c.Exec(t, "sh", "-c", "echo kept | kserve produce notes")
	stopCleanly(t, c, dataDir)
}

func wantKeptOn(t *testing.T, volumes ...string) {
	t.Helper()
	c := startOn(t, volumes...)
	c.AwaitHealth(t, "healthy")
	if got := c.Exec(t, "kserve", "consume", "notes", "--from-beginning", "--exit-at-end"); got != "kept" {
		t.Errorf("read %q, want kept", got)
	}
	docker.Do(t, "stop", string(c))
}

func TestAVolumeAtAnImagesDefaultPathHoldsTheData(t *testing.T) {
	for point, dataDir := range map[string]string{
		"/tmp/kafka-logs": "/tmp/kafka-logs", "/tmp/kraft-combined-logs": "/tmp/kraft-combined-logs",
		"/bitnami": "/bitnami/kafka/data", "/var/lib/kafka": "/var/lib/kafka/data",
	} {
		t.Run(point[1:], func(t *testing.T) {
			t.Parallel()
			volume := newVolume(t) + ":" + point
			writeOn(t, dataDir, volume)
			wantKeptOn(t, volume)
		})
	}
}

func TestAContainerWithoutMountsKeepsItsDataWhenComposeMakesItAnew(t *testing.T) {
	for name, service := range map[string]string{
		"anew-drop-in": "image: " + docker.Image,
		"anew-minimal": "image: " + docker.MinimalImage,
		"anew-named":   "image: " + docker.Image + ", environment: [KAFKA_LOG_DIRS=/var/lib/kafka/data]",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "compose.yaml")
			must.NoError(t, os.WriteFile(file, []byte("services: {kafka: {"+service+"}}"), 0o600))
			p := composeUp(t, name, file, "--wait")
			c := p.container("kafka")
			c.Exec(t, "kserve", "topics", "create", "notes")
			first := c.Inspect(t, "{{.Id}}")
			p.do(t, "up", "--detach", "--wait", "--force-recreate")
			if c.Inspect(t, "{{.Id}}") == first {
				t.Fatal("the container was not made anew")
			}
			if got := c.Exec(t, "kserve", "topics", "list"); !strings.Contains(got, "notes") {
				t.Errorf("the new container lists %q, want the topic notes", got)
			}
		})
	}
}

// An image that declares no volume leaves its data in whichever volume is mounted above the data directory.
func TestDataIsFoundInAVolumeAboveItsDirectory(t *testing.T) {
	for point, below := range map[string]string{"/var/lib/kafka": "data", "/var/lib": "kafka/data", "/var": "lib/kafka/data"} {
		t.Run(point[1:], func(t *testing.T) {
			t.Parallel()
			volume := newVolume(t)
			dataDir := "/kafka/" + below
			c := docker.Start(t, "--volume", volume+":/kafka", "--env", "KAFKA_LOG_DIRS="+dataDir, docker.Image)
			awaitPrinted(t, c, kafkaStarted)
			c.Exec(t, "sh", "-c", "echo kept | kserve produce notes")
			stopCleanly(t, c, dataDir)
			wantKeptOn(t, volume+":"+point)
		})
	}
}

func TestDataIsFoundWhereItIsAndNeverGuessedAt(t *testing.T) {
	t.Parallel()
	usual, apache := newVolume(t)+":/var/lib/kafka/data", newVolume(t)+":/tmp/kafka-logs"
	writeOn(t, "/var/lib/kafka/data", usual)
	wantKeptOn(t, usual, apache)
	writeOn(t, "/tmp/kafka-logs", apache)
	awaitPrinted(t, startOn(t, usual, apache), "there is data in both /var/lib/kafka/data and /tmp/kafka-logs")
}
