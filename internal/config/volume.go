package config

import "strings"

// ContainerDataDir returns where a container keeps its data unless a setting says so, given the text of
// /proc/self/mountinfo. A compose file mounts its volume where its former image wrote, and data that
// went anywhere else would vanish with the container.
func (e Environment) ContainerDataDir(mountinfo string) string {
	const usual = "/var/lib/kafka/data"
	const mountPointField = 4
	mounted := map[string]bool{}
	for line := range strings.Lines(mountinfo) {
		if fields := strings.Fields(line); len(fields) > mountPointField {
			mounted[fields[mountPointField]] = true
		}
	}
	switch {
	case mounted[usual], mounted["/var/lib/kafka"]:
	case mounted["/bitnami"], mounted["/bitnami/kafka"], mounted["/bitnami/kafka/data"]:
		return "/bitnami/kafka/data"
	// So plain a name is wurstmeister's only beside ZooKeeper, which that image always needed.
	case mounted["/kafka"] && e.variables["KAFKA_ZOOKEEPER_CONNECT"] != "":
		return "/kafka/data"
	}
	return usual
}
