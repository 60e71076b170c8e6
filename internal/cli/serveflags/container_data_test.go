package serveflags

import (
	"slices"
	"strings"
	"testing"
)

// containerWith has mounts that are written as PATH for a named volume, or PATH:KIND, and these directories with data.
func containerWith(mounts, data string) container {
	mountinfo := "cut short\n20 1 0:5 /bitnami / rw - overlay overlay rw\n"
	for text := range strings.FieldsSeq(mounts) {
		point, kind, _ := strings.Cut(text, ":")
		mountinfo += "21 20 8:1 " + map[string]string{
			"":         "/volumes/v/_data " + point + " rw,relatime master:1 - ext4 /dev/sda1 rw\n",
			"ro":       "/home/me/scripts " + point + " ro,relatime - ext4 /dev/sda1 rw\n",
			"nameless": "/volumes/" + strings.Repeat("3f", 32) + "/_data " + point + " rw,relatime - ext4 /dev/sda1 rw\n",
			"tmpfs":    "/ " + point + " rw - tmpfs tmpfs rw\n",
		}[kind]
	}
	has := func(dir string) bool { return slices.Contains(strings.Fields(data), dir) }
	return container{mounts: parseMounts(mountinfo), holdsData: has}
}

func TestAContainersDataGoesOnItsVolume(t *testing.T) {
	const usual, declared = usualDir, "/var:nameless "
	for _, tc := range []struct {
		mounts, data string
		zooKeeper    bool
		want         string // a directory, or a part of the error
	}{
		{want: usual},
		{mounts: declared, want: usual},
		{mounts: declared + "/tmp:tmpfs", want: usual},
		{mounts: "/var/lib/kafka", want: usual},
		{mounts: declared + "/tmp/kafka-logs", want: "/tmp/kafka-logs"},
		{mounts: declared + "/tmp/kraft-combined-logs:nameless", want: "/tmp/kraft-combined-logs"},
		{mounts: declared + "/tmp/kafka-logs:tmpfs /tmp/kraft-combined-logs", want: "/tmp/kraft-combined-logs"},
		{mounts: usual + " /tmp/kafka-logs:tmpfs", want: usual},
		{mounts: declared + "/bitnami", want: "/bitnami/kafka/data"},
		{mounts: declared + "/bitnami/kafka:ro /bitnami/kafka/data", want: "/bitnami/kafka/data"},
		{mounts: declared + "/bitnami/kafka:ro", want: usual},
		{mounts: declared + "/bitnami/kafka/config/certs", want: usual},
		{mounts: declared + "/kafka", zooKeeper: true, want: "/kafka/data"},
		{mounts: declared + "/kafka", want: usual},
		{mounts: usual + " /kafka", zooKeeper: true, want: usual},

		{mounts: usual + " /tmp/kafka-logs", data: usual, want: usual},
		{mounts: usual + " /bitnami", data: usual, want: usual},
		{mounts: "/tmp/kafka-logs", data: usual, want: usual},
		{mounts: usual + " /kafka", data: "/kafka/data", want: "/kafka/data"},
		{mounts: declared + "/bitnami /tmp/kafka-logs", data: "/tmp/kafka-logs", want: "/tmp/kafka-logs"},
		{mounts: declared + "/tmp/kafka-logs", data: usual + " /tmp/kafka-logs", want: "in both /var/lib/kafka/data and /tmp/kafka-logs"},

		{mounts: declared + "/var/lib/kafka", want: usual},
		{mounts: declared + "/var/lib/kafka /kafka", zooKeeper: true, want: usual},
		{mounts: declared + "/var/lib/kafka /tmp/kafka-logs", data: usual, want: usual},
		{mounts: declared + "/var/lib /tmp/kafka-logs:tmpfs", want: usual},
		{mounts: "/var /tmp/kafka-logs:nameless", want: usual},
	} {
		c := containerWith(tc.mounts, tc.data)
		c.zooKeeper = tc.zooKeeper
		if got, err := c.dataDir(); got != tc.want && (err == nil || tc.want[0] == '/' || !strings.Contains(err.Error(), tc.want)) {
			t.Errorf("%+v: got %q and %v", tc, got, err)
		}
	}
}
