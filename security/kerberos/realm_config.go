package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/textfile"
)

const (
	systemConfigFile = "/etc/krb5.conf"
	maxConfigBytes   = 1 << 20
	// maxConfigFiles bounds a file together with those that it includes, and so ends a cycle of them.
	maxConfigFiles = 100

	defaultClockSkew = 5 * time.Minute
	kdcPort          = "88"
)

// realmConfig is the part of krb5.conf that kserve uses. The library's reader is of no use here: it follows no include,
// and it rejects values that distributions ship, such as dns_canonicalize_hostname = fallback.
type realmConfig struct {
	defaultRealm string
	clockSkew    time.Duration
	kdcs         map[string][]string // addresses by realm
}

func readRealmConfig(path string) (realmConfig, error) {
	r := configReader{realmConfig: realmConfig{kdcs: map[string][]string{}}}
	_, missing := os.Stat(systemConfigFile)
	if path != "" || !errors.Is(missing, fs.ErrNotExist) {
		if err := r.readFile(cmp.Or(path, systemConfigFile)); err != nil {
			return realmConfig{}, fmt.Errorf("krb5.conf cannot be read: %w", err)
		}
	}
	r.clockSkew = cmp.Or(r.clockSkew, defaultClockSkew)
	return r.realmConfig, nil
}

// configReader fills a realmConfig. As in MIT Kerberos, the first value of a setting wins.
type configReader struct {
	realmConfig
	files int
}

func (r *configReader) readFile(path string) error {
	r.files++
	if r.files > maxConfigFiles {
		return fmt.Errorf("it includes more than %d files: check whether %s includes itself", maxConfigFiles, path)
	}
	text, err := textfile.Read(path, maxConfigBytes)
	if err != nil {
		return err
	}
	// place holds the section, and the names of the braces that are open.
	var place []string
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "\n")) {
		line = strings.TrimSpace(line)
		words := strings.Fields(line)
		name, value, assigns := strings.Cut(line, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case line[0] == '[':
			section, _, _ := strings.Cut(line[1:], "]")
			place = []string{strings.TrimSpace(section)}
		case line[0] == '}' && len(place) > 1:
			place = place[:len(place)-1]
		case words[0] == "include" && !assigns:
			err = r.readFile(strings.TrimSpace(line[len(words[0]):]))
		case words[0] == "includedir" && !assigns:
			err = r.readDir(strings.TrimSpace(line[len(words[0]):]))
		case assigns && (value == "" || value[0] == '{'): // As in MIT Kerberos, an empty value means that the brace is on the next line.
			place = append(place, name)
		case assigns:
			err = r.set(place, name, strings.Trim(strings.Fields(value)[0], `"`))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readDir skips the files that MIT Kerberos skips, which are those that editors and package managers leave behind.
func (r *configReader) readDir(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		name := e.Name()
		if e.IsDir() || name[0] == '.' || strings.ContainsAny(name, ".~#") && !strings.HasSuffix(name, ".conf") {
			continue
		}
		if err := r.readFile(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (r *configReader) set(place []string, name, value string) error {
	inDefaults := len(place) == 1 && place[0] == "libdefaults"
	switch {
	case inDefaults && name == "default_realm":
		r.defaultRealm = cmp.Or(r.defaultRealm, value)
	case inDefaults && name == "clockskew":
		if _, err := strconv.Atoi(value); err == nil {
			value += "s"
		}
		skew, err := time.ParseDuration(value)
		if err != nil || skew <= 0 {
			return errors.New("its clockskew is not a time: give a number of seconds above 0")
		}
		r.clockSkew = cmp.Or(r.clockSkew, skew)
	case len(place) == 2 && place[0] == "realms" && name == "kdc":
		if _, _, err := net.SplitHostPort(value); err != nil {
			value = net.JoinHostPort(strings.Trim(value, "[]"), kdcPort)
		}
		r.kdcs[place[1]] = append(r.kdcs[place[1]], value)
	}
	return nil
}
