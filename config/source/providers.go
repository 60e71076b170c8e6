package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/textfile"
)

const (
	configProviders = "config.providers"

	// What follows config.providers.NAME in the settings of one provider.
	providerClass    = ".class"
	allowedPaths     = ".param.allowed.paths"
	allowlistPattern = ".param.allowlist.pattern"

	fileProvider      = "org.apache.kafka.common.config.provider.FileConfigProvider"
	directoryProvider = "org.apache.kafka.common.config.provider.DirectoryConfigProvider"
	envVarProvider    = "org.apache.kafka.common.config.provider.EnvVarConfigProvider"
)

// IsProviderSetting reports whether a name is config.providers, or one of a provider's own settings.
func IsProviderSetting(name string) bool {
	return strings.HasPrefix(Dotted(name)+".", configProviders+".")
}

// Providers are the config providers that one set of settings defines. They never change.
type Providers struct {
	byName map[string]*provider // by dotted name, since the name of a variable cannot spell every other
}

type provider struct {
	name, class string
	paths       []string       // where it may read; nil for anywhere
	variables   *regexp.Regexp // which it may read; nil for all
}

// NewProviders picks the providers' settings out of the values, of which the later wins.
func NewProviders(values []Value) (Providers, error) {
	given := map[string]Value{}
	for _, v := range values {
		if IsProviderSetting(v.Name) {
			v.Text = strings.TrimSpace(v.Text)
			given[Dotted(v.Name)] = v
		}
	}
	if given[configProviders].Text == "" {
		return Providers{}, nil
	}
	for _, v := range given {
		if HasPlaceholder(v.Text) {
			return Providers{}, fmt.Errorf("%s (%s) has a ${...}, but the providers' own settings are not filled in: write the value out",
				v.Name, v.Origin)
		}
	}
	ps := Providers{map[string]*provider{}}
	for _, name := range NonEmpty(SplitList(given[configProviders].Text)) {
		prefix := configProviders + "." + Dotted(name)
		p := &provider{name: name, class: given[prefix+providerClass].Text}
		limit, limited := given[prefix+p.limit()]
		if limited {
			if err := p.setLimit(limit.Text); err != nil {
				return Providers{}, fmt.Errorf("%s (%s) %w", limit.Name, limit.Origin, err)
			}
		}
		ps.byName[Dotted(name)] = p
	}
	return ps, nil
}

// CheckSetting refuses a name under config.providers that no provider reads, given all of the node's values. It may be
// a misspelt limit, and a provider without its limit can read anything.
func (ps Providers) CheckSetting(v Value, all map[string]Value) error {
	name := Dotted(v.Name)
	if name == configProviders || strings.HasSuffix(name, providerClass) {
		return nil
	}
	for given := range all {
		prefix, isClass := strings.CutSuffix(Dotted(given), providerClass)
		if !isClass || !strings.HasPrefix(name, prefix+".") {
			continue
		}
		p := ps.named(strings.TrimPrefix(prefix, configProviders+"."))
		if p == nil || !p.isBuiltIn() || name == prefix+p.limit() {
			return nil
		}
	}
	return fmt.Errorf("%s (%s) is no setting of a config provider: beside its %s.NAME%s, one of files takes %[3]s.NAME%[5]s, "+
		"and one of variables %[3]s.NAME%[6]s", v.Name, v.Origin, configProviders, providerClass, allowedPaths, allowlistPattern)
}

func (ps Providers) named(name string) *provider { return ps.byName[Dotted(name)] }

func (p *provider) isBuiltIn() bool {
	return p.class == fileProvider || p.class == directoryProvider || p.class == envVarProvider
}

// limit returns the suffix of the setting that limits what the provider may read.
func (p *provider) limit() string {
	if p.class == envVarProvider {
		return allowlistPattern
	}
	return allowedPaths
}

func (p *provider) setting(suffix string) string { return configProviders + "." + p.name + suffix }

func (p *provider) setLimit(text string) error {
	if p.class == envVarProvider {
		if _, err := regexp.Compile(text); err != nil {
			return fmt.Errorf("must be an RE2 pattern, without lookarounds and backreferences: %w", err)
		}
		var err error
		p.variables, err = regexp.Compile(`\A(?:` + text + `)\z`)
		return err
	}
	if !p.isBuiltIn() {
		return nil
	}
	for _, path := range SplitList(strings.TrimSuffix(text, ",")) {
		if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
			return fmt.Errorf("has the entry %s: list only absolute paths that exist", Quote(path))
		}
		p.paths = append(p.paths, path)
	}
	if text != "" && p.paths == nil {
		return errors.New("lists no path: give one, or remove the setting to allow all")
	}
	return nil
}

// FileCache holds the properties files that providers have read, by real path, so that a file with many keys is read
// once.
type FileCache map[string]map[string]string

// get returns what a placeholder stands for. An error holds nothing that was read.
func (p *provider) get(path, key string, files FileCache) (string, error) {
	switch {
	case !p.isBuiltIn():
		return "", fmt.Errorf("kserve loads no Java classes: set %s to %s, "+
			"or to DirectoryConfigProvider or EnvVarConfigProvider of that package", p.setting(providerClass), fileProvider)
	case p.class == envVarProvider && path != "":
		return "", fmt.Errorf("a variable has no path and no default: write ${%s:VARIABLE}", p.name)
	case p.class == envVarProvider:
		return p.variable(key)
	case path == "":
		return "", fmt.Errorf("it has no path: write ${%s:PATH:KEY}", p.name)
	case p.class == directoryProvider:
		return p.wholeFile(path, key)
	default:
		return p.property(path, key, files)
	}
}

func (p *provider) variable(name string) (string, error) {
	if p.variables != nil && !p.variables.MatchString(name) {
		return "", fmt.Errorf("%s does not allow that variable: name one that it does", p.setting(allowlistPattern))
	}
	value, ok := os.LookupEnv(name)
	if !ok {
		return "", errors.New("there is no such variable: set it where the process is started")
	}
	return value, nil
}

func (p *provider) wholeFile(directory, name string) (string, error) {
	if name != filepath.Base(name) {
		return "", errors.New("the key is not the name of a file: put its directories into the path")
	}
	path, err := p.locate(filepath.Join(directory, name))
	if err != nil {
		return "", err
	}
	text, err := textfile.ReadValue(path, maxFileBytes)
	if err != nil {
		return "", unreadable(err)
	}
	// The line end that echo adds would break a JAAS entry.
	return strings.TrimRight(text, "\r\n"), nil
}

func (p *provider) property(file, key string, files FileCache) (string, error) {
	path, err := p.locate(file)
	if err != nil {
		return "", err
	}
	if files[path] == nil {
		values, err := ReadProperties(path)
		if err != nil {
			return "", unreadable(err)
		}
		files[path] = map[string]string{}
		for _, v := range values {
			files[path][v.Name] = v.Text
		}
	}
	value, ok := files[path][key]
	if !ok {
		return "", errors.New("the file has no such key: add a line KEY=VALUE to it")
	}
	return value, nil
}

// locate returns the real path of a file that the provider may read. It follows links, because a Kubernetes volume is
// made of them. The link's target must be within the allowed paths.
func (p *provider) locate(path string) (string, error) {
	target, err := realPath(path)
	if p.paths != nil && (err != nil || !slices.ContainsFunc(p.paths, func(allowed string) bool { return isWithin(target, allowed) })) {
		// A missing file and a forbidden one get the same answer, so that nobody learns which files exist outside the
		// allowed paths.
		return "", fmt.Errorf("there is no such file within %s: name one that is, and that no link leads out of", p.setting(allowedPaths))
	}
	if err != nil {
		return "", unreadable(err)
	}
	// Opening a pipe would wait for its writer.
	if info, err := os.Stat(target); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("that is not a regular file: name one")
	}
	return target, nil
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// isWithin follows the links of the allowed path each time, because Kubernetes moves them when a secret changes.
func isWithin(target, allowed string) bool {
	root, err := realPath(allowed)
	if err != nil {
		return false
	}
	relative, err := filepath.Rel(root, target)
	return err == nil && filepath.IsLocal(relative)
}

func unreadable(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%w: check the path, and that kserve's user may read it", inner.Err)
	}
	return err
}
