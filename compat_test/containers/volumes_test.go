//go:build ecosystem

package containers

import (
	"crypto/rand"
	"strings"
	"testing"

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
		"/bitnami": "/bitnami/kafka/data", "/var/lib/kafka": "/var/lib/kafka/kserve",
	} {
		t.Run(point[1:], func(t *testing.T) {
			t.Parallel()
			volume := newVolume(t) + ":" + point
			writeOn(t, dataDir, volume)
			wantKeptOn(t, volume)
		})
	}
}

func TestTheImagesDeclareAVolume(t *testing.T) {
	for _, image := range []string{docker.Image, docker.MinimalImage} {
		if got := docker.Do(t, "inspect", "--format", "{{json .Config.Volumes}}", image); got != `{"/var/lib/kafka/data":{}}` {
			t.Errorf("%s declares %s", image, got)
		}
	}
}

func TestDataIsFoundWhereItIsAndNeverGuessedAt(t *testing.T) {
	t.Parallel()
	usual, apache := newVolume(t)+":/var/lib/kafka/data", newVolume(t)+":/tmp/kafka-logs"
	writeOn(t, "/var/lib/kafka/data", usual)
	wantKeptOn(t, usual, apache)
	writeOn(t, "/tmp/kafka-logs", apache)
	awaitPrinted(t, startOn(t, usual, apache), "there is data in both /var/lib/kafka/data and /tmp/kafka-logs")

	// This volume has its data in the directory that the declared one covers.
	parent := newVolume(t)
	c := docker.Start(t, "--volume", parent+":/kafka", "--env", "KAFKA_LOG_DIRS=/kafka/data", docker.Image, "kserve", "--topic", "notes")
	awaitPrinted(t, c, "kserve ready")
	c.Exec(t, "sh", "-c", "echo kept | kserve produce notes")
	stopCleanly(t, c, "/kafka/data")
	awaitPrinted(t, startOn(t, parent+":/var/lib/kafka"), "mount it at /kafka instead")
	wantKeptOn(t, parent+":/kafka")
}
