package config

import (
	"strings"
	"testing"
)

func TestAContainersDataGoesOnItsVolume(t *testing.T) {
	const usual, zooKeeper = "/var/lib/kafka/data", "KAFKA_ZOOKEEPER_CONNECT=zk:2181"
	for _, tc := range []struct{ mounts, environ, want string }{
		{"", "", usual},
		{"/bitnami", "", "/bitnami/kafka/data"},
		{"/bitnami/kafka", zooKeeper, "/bitnami/kafka/data"},
		{"/bitnami/kafka/data", "", "/bitnami/kafka/data"},
		{"/bitnami/kafka/config/certs", "", usual},
		{"/kafka", zooKeeper, "/kafka/data"},
		{"/kafka", "", usual},
		{"/kafka /var/lib/kafka/data", zooKeeper, usual},
		{"/bitnami /var/lib/kafka", "", usual},
	} {
		mountinfo := "cut short\n20 1 0:5 /bitnami / rw - overlay overlay rw\n"
		for point := range strings.FieldsSeq(tc.mounts) {
			mountinfo += "21 20 8:1 /volumes/v/_data " + point + " rw,relatime - ext4 /dev/sda1 rw\n"
		}
		if got := NewEnvironment(strings.Fields(tc.environ)).ContainerDataDir(mountinfo); got != tc.want {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}
