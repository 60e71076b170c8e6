package config

import (
	"errors"
	"net/url"
	"path/filepath"
	"strings"
	"time"
)

// Tier holds a node's settings for tiered storage, which is on if Store has a URL.
type Tier struct {
	Store        ObjectStore
	TaskInterval time.Duration
	Copiers      int
	CacheBytes   int64
	// Takeover is the token with which the cluster takes its store over from another, or is empty.
	Takeover string
}

// ObjectStore says where objects are kept, and how to get there.
type ObjectStore struct {
	URL string
	// The others are for S3. What is empty or nil is left to the environment and the client's own choice.
	Endpoint, Region string
	PathStyle        *bool
	InstanceMetadata bool
}

// A Location is a store's URL, taken apart. It has either a bucket or a directory.
type Location struct {
	Bucket, Prefix string // a prefix ends in a slash, unless it is empty
	Dir            string
}

// ParseLocation reads s3://BUCKET/PREFIX or file:///DIR. The error does not repeat the URL.
func ParseLocation(raw string) (Location, error) {
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Opaque != "":
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return Location{}, errors.New("must have no credentials, query or fragment: give keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and write ? as %3F and # as %23")
	case u.Scheme == "s3" && u.Host != "" && u.Port() == "":
		return Location{Bucket: u.Host, Prefix: strings.TrimLeft(strings.TrimRight(u.Path, "/")+"/", "/")}, nil
	case u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") && u.Path != "":
		dir := u.Path
		if filepath.VolumeName(dir[1:]) != "" { // file:///C:/tier
			dir = dir[1:]
		}
		return Location{Dir: filepath.Clean(dir)}, nil
	}
	return Location{}, errors.New("must be s3://BUCKET/PREFIX, or file:///DIR with three slashes")
}

// ParseEndpoint reads an S3 server's address. Without a scheme it means HTTPS.
func ParseEndpoint(raw string) (host string, secure bool, err error) {
	if !strings.Contains(raw, "://") {
		raw = "https://" + raw
	}
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" || strings.Trim(u.Path, "/") != "" {
		return "", false, errors.New("must be http://HOST:PORT or https://HOST:PORT, with no path and no credentials")
	}
	return u.Host, u.Scheme == "https", nil
}

var tierSettings = []setting{
	{name: "remote.log.storage.url", kind: text, def: null, internal: true, check: storeURL,
		doc:  "Switches tiered storage on, and says where it keeps segments: s3://BUCKET/PREFIX or file:///DIR.",
		node: func(d *draft, v parsed) { d.Tier.Store.URL = v.text }},
	{name: "remote.log.storage.s3.endpoint", kind: text, def: null, internal: true, check: storeEndpoint,
		doc:  "The S3 server, such as http://127.0.0.1:8333. Without it, AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or Amazon's.",
		node: func(d *draft, v parsed) { d.Tier.Store.Endpoint = v.text }},
	{name: "remote.log.storage.s3.region", kind: text, def: null, internal: true,
		doc:  "The bucket's region. Without it, AWS_REGION, AWS_DEFAULT_REGION or what the server says.",
		node: func(d *draft, v parsed) { d.Tier.Store.Region = v.text }},
	{name: "remote.log.storage.s3.path.style", kind: boolean, def: null, internal: true,
		doc:  "Whether the bucket is named in the path rather than in the host. Without it, in the path for all but the large clouds.",
		node: func(d *draft, v parsed) { d.Tier.Store.PathStyle = &v.on }},
	{name: "remote.log.storage.s3.instance.metadata", kind: boolean, def: "false", internal: true,
		doc:  "Whether to ask the EC2 instance metadata service for credentials, when no other source has any.",
		node: func(d *draft, v parsed) { d.Tier.Store.InstanceMetadata = v.on }},
	{name: "remote.log.storage.cache.bytes", kind: long, def: "67108864", internal: true, check: atLeast(1 << 20),
		doc:  "The memory in which a broker keeps what it reads from the tier.",
		node: func(d *draft, v parsed) { d.Tier.CacheBytes = v.number }},
	{name: "remote.log.storage.takeover", kind: text, def: null, internal: true, check: takeoverToken,
		doc:  "The token, from the log or from kserve health, with which a copied or restored cluster takes its tier over. It works once.",
		node: func(d *draft, v parsed) { d.Tier.Takeover = v.text }},
	{name: "remote.log.manager.task.interval.ms", kind: long, def: "30000", check: atLeast(1),
		doc:  "How often tiered partitions are checked for retention, and the longest pause before a failed upload is repeated.",
		node: func(d *draft, v parsed) { d.Tier.TaskInterval = v.millis() }},
	{name: "remote.log.manager.copier.thread.pool.size", kind: integer, def: "10", check: between(1, 1000),
		doc:  "How many partitions a broker uploads at once.",
		node: func(d *draft, v parsed) { d.Tier.Copiers = int(v.number) }},
}

func storeURL(p parsed) (err error) {
	if p.text != "" {
		_, err = ParseLocation(p.text)
	}
	return err
}

func takeoverToken(p parsed) error {
	if p.text != "" && (len(p.text) != 16 || strings.Trim(p.text, "0123456789abcdef") != "") {
		return errors.New("must be the 16 hexadecimal digits that the broker's log and kserve health give")
	}
	return nil
}

func storeEndpoint(p parsed) (err error) {
	if p.text != "" {
		_, _, err = ParseEndpoint(p.text)
	}
	return err
}
