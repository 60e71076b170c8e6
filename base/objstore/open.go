package objstore

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/objstore/hdfs"
	"github.com/kserve-broker/kserve/base/objstore/s3"
	"github.com/kserve-broker/kserve/base/vfs"
)

// Options are the settings of a store that do not fit in its URL.
type Options struct {
	S3 s3.Options
}

// A kind is one kind of store.
type kind struct {
	// form shows a user how to write the URL. It begins with the scheme.
	form string
	// flaw returns what is wrong with a URL of that scheme, or "". It reads neither the environment nor a file.
	flaw func(*url.URL) string
	open func(*url.URL, vfs.FS, Options) (Store, error)
}

var kinds = []kind{
	{"s3://BUCKET/PREFIX", s3.URLFlaw, func(u *url.URL, _ vfs.FS, o Options) (Store, error) { return s3.Open(u, o.S3) }},
	{"hdfs://NAMENODE:PORT/PATH", hdfs.URLFlaw, func(u *url.URL, _ vfs.FS, _ Options) (Store, error) { return hdfs.Open(u) }},
	{"file:///DIR", dirURLFlaw, func(u *url.URL, disk vfs.FS, _ Options) (Store, error) { return Dir(disk, dirRoot(u)), nil }},
}

// Open returns the store that a URL names. The directory of a file URL is on disk. Open sends no request.
func Open(rawURL string, disk vfs.FS, options Options) (Store, error) {
	k, u, err := parseURL(rawURL)
	if err != nil {
		return nil, fmt.Errorf("the store's URL %w", err)
	}
	return k.open(u, disk, options)
}

// CheckURL returns what is wrong with a store's URL. The error does not repeat the URL, which may hold a secret.
func CheckURL(rawURL string) error {
	_, _, err := parseURL(rawURL)
	return err
}

// IsURL reports whether a text is meant as a store's URL, well formed or not, rather than as a directory's path.
func IsURL(text string) bool { return strings.Contains(text, "://") || kindOf(text) >= 0 }

// IsMistypedURL reports whether a relative path looks like a URL that lacks its colon or its whole scheme.
func IsMistypedURL(path string) bool {
	first, rest, _ := strings.Cut(path, "/")
	return strings.HasPrefix(rest, "/") && kindOf(first+":") >= 0 || regexp.MustCompile(`^[^/\\]+:\d{4,5}/`).MatchString(path)
}

// DirOf returns the directory that a file URL names. For any other URL, ok is false.
func DirOf(rawURL string) (root string, ok bool) {
	_, u, err := parseURL(rawURL)
	if err != nil || u.Scheme != "file" {
		return "", false
	}
	return dirRoot(u), true
}

// URLForms lists the forms of a store's URL, for help texts and errors.
func URLForms() string {
	forms := make([]string, len(kinds))
	for i, k := range kinds {
		forms[i] = k.form
	}
	return strings.Join(forms[:len(forms)-1], ", ") + " or " + forms[len(forms)-1]
}

// kindOf returns the index of the kind whose scheme begins a URL, or -1.
func kindOf(rawURL string) int {
	scheme, _, found := strings.Cut(strings.ToLower(rawURL), ":")
	return slices.IndexFunc(kinds, func(k kind) bool { return found && strings.HasPrefix(k.form, scheme+":") })
}

// parseURL leaves the host for the kind to check, because it may be a list of servers, which net/url refuses.
func parseURL(rawURL string) (*kind, *url.URL, error) {
	scheme, path, _ := strings.Cut(rawURL, ":")
	var host string
	if rest, found := strings.CutPrefix(path, "//"); found {
		host, _, _ = strings.Cut(rest, "/")
		path = rest[len(host):]
	}
	if strings.Contains(host, "@") || strings.ContainsAny(rawURL, "?#") {
		return nil, nil, errors.New("must have no credentials, query or fragment: give keys in AWS_ACCESS_KEY_ID and " +
			"AWS_SECRET_ACCESS_KEY or a user in HADOOP_USER_NAME, and write ? as %3F and # as %23")
	}
	i := kindOf(rawURL)
	u, err := url.Parse(scheme + "://" + path)
	switch {
	case i >= 0 && errors.As(err, new(url.EscapeError)):
		return nil, nil, fmt.Errorf("must be %s: write %% as %%25", kinds[i].form)
	case i < 0 || err != nil || u.Host != "":
		return nil, nil, fmt.Errorf("must be %s with three slashes", URLForms())
	}
	u.Host = host
	if flaw := kinds[i].flaw(u); flaw != "" {
		return nil, nil, fmt.Errorf("must be %s: %s", kinds[i].form, flaw)
	}
	return &kinds[i], u, nil
}
