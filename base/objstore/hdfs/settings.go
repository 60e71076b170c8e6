package hdfs

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/colinmarc/hdfs/v2/hadoopconf"
)

// settings are what the URL, Hadoop's variables and Hadoop's configuration files say.
type settings struct {
	nameNodes           []string // HOST:PORT
	user                string
	useDataNodeHostname bool
	umask               fs.FileMode
	// Where these two are zero, the name node's defaults apply.
	replication int
	blockSize   int64
}

func isNameservice(host string) bool { return host != "" && !strings.ContainsAny(host, ":, \t\r\n") }

func isAddressList(hosts string) bool {
	for address := range strings.SplitSeq(hosts, ",") {
		host, port, _ := net.SplitHostPort(address)
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 || host == "" || strings.ContainsAny(host, " \t\r\n") {
			return false
		}
	}
	return true
}

// loadSettings takes the host part of a valid URL.
func loadSettings(host string) (settings, error) {
	conf, err := loadConf()
	if err != nil {
		return settings{}, err
	}
	s, err := parseConf(conf, host)
	if err != nil {
		return settings{}, err
	}
	s.user, err = userName()
	return s, err
}

func parseConf(conf hadoopconf.HadoopConf, host string) (settings, error) {
	if method := conf["hadoop.security.authentication"]; method != "" && !strings.EqualFold(method, "simple") {
		return settings{}, fmt.Errorf("hadoop.security.authentication is %s in Hadoop's configuration. %s", method, kerberosRemedy)
	}
	s := settings{
		nameNodes: strings.Split(host, ","), umask: 0o022,
		useDataNodeHostname: strings.EqualFold(conf["dfs.client.use.datanode.hostname"], "true"),
	}
	if isNameservice(host) {
		s.nameNodes = conf.NamenodesForNameservice(host)
	}
	if !isAddressList(strings.Join(s.nameNodes, ",")) {
		return settings{}, fmt.Errorf("%q is no nameservice whose name nodes are in Hadoop's configuration: if it is a host, add "+
			"the port, as in hdfs://%[1]s:8020; otherwise set HADOOP_CONF_DIR to the directory of its hdfs-site.xml", host)
	}
	invalid := func(name, want string) (settings, error) {
		return settings{}, fmt.Errorf("%s is %q in Hadoop's configuration: it must be %s", name, conf[name], want)
	}
	if text := conf["dfs.replication"]; text != "" {
		replication, err := strconv.ParseUint(text, 10, 15)
		if err != nil || replication == 0 {
			return invalid("dfs.replication", "a positive number")
		}
		s.replication = int(replication)
	}
	if text := conf["dfs.blocksize"]; text != "" {
		s.blockSize = parseSize(text)
		if s.blockSize <= 0 || s.blockSize%512 != 0 {
			return invalid("dfs.blocksize", "a multiple of 512 bytes, such as 134217728 or 128m")
		}
	}
	if text := conf["fs.permissions.umask-mode"]; text != "" {
		umask, err := strconv.ParseUint(text, 8, 9)
		if err != nil {
			return invalid("fs.permissions.umask-mode", "octal, such as 022")
		}
		s.umask = fs.FileMode(umask)
	}
	return s, nil
}

// parseSize reads a number of bytes that may end in k, m or g. It returns 0 for anything else.
func parseSize(text string) int64 {
	shift := 10 * (1 + strings.Index("kmg", strings.ToLower(text[len(text)-1:])))
	if shift > 0 {
		text = text[:len(text)-1]
	}
	number, err := strconv.ParseInt(text, 10, 64-shift)
	if err != nil {
		return 0
	}
	return number << shift
}

func userName() (string, error) {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name, nil
	}
	current, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("cannot tell which user to be in HDFS: %w: set HADOOP_USER_NAME", err)
	}
	return current.Username, nil
}
