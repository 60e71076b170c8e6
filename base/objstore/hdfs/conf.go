package hdfs

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/kserve-broker/kserve/base/textfile"
)

// maxConfBytes bounds one of Hadoop's files. Its largest, hdfs-default.xml with all its descriptions, has about 200 KiB.
const maxConfBytes = 4 << 20

// loadConf reads Hadoop's configuration from the first of the usual directories that has one. If HADOOP_CONF_DIR is
// set, no other directory counts. The library's own loader would fall back on the others, and reads only UTF-8.
func loadConf() (hadoopconf.HadoopConf, error) {
	if dir := os.Getenv("HADOOP_CONF_DIR"); dir != "" {
		conf, err := readConfDir(dir)
		if err == nil && conf == nil {
			return nil, fmt.Errorf("HADOOP_CONF_DIR is %s, which has neither core-site.xml nor hdfs-site.xml: correct it or unset it", dir)
		}
		return conf, err
	}
	dirs := []string{"/etc/hadoop/conf"}
	if home := os.Getenv("HADOOP_HOME"); home != "" {
		dirs = append([]string{filepath.Join(home, "etc", "hadoop"), filepath.Join(home, "conf")}, dirs...)
	}
	for _, dir := range dirs {
		if conf, err := readConfDir(dir); conf != nil || err != nil {
			return conf, err
		}
	}
	return nil, nil
}

// readConfDir returns nil if the directory has none of Hadoop's files.
func readConfDir(dir string) (conf hadoopconf.HadoopConf, _ error) {
	for _, name := range []string{"core-site.xml", "hdfs-site.xml", "mapred-site.xml"} {
		path := filepath.Join(dir, name)
		properties, err := readProperties(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, fmt.Errorf("cannot read Hadoop's configuration in %s: %w: "+
				"mend the file and save it as UTF-8, or name another directory in HADOOP_CONF_DIR", path, err)
		case conf == nil:
			conf = hadoopconf.HadoopConf{}
		}
		for _, p := range properties {
			conf[strings.TrimSpace(p.Name)] = strings.TrimSpace(p.Value)
		}
	}
	return conf, nil
}

type property struct {
	Name  string `xml:"name"`
	Value string `xml:"value"`
}

func readProperties(path string) ([]property, error) {
	text, err := textfile.Read(path, maxConfBytes)
	if err != nil {
		return nil, err
	}
	var file struct {
		Properties []property `xml:"property"`
	}
	decoder := xml.NewDecoder(strings.NewReader(text))
	// The text is already decoded, whichever encoding its declaration names.
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	err = decoder.Decode(&file)
	return file.Properties, err
}
