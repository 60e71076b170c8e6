package config

import (
	"errors"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/objstore/s3"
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
	objstore.Options
}

var tierSettings = []setting{
	{name: "remote.log.storage.url", kind: text, def: null, internal: true, check: storeURL,
		doc:  "Switches tiered storage on, and says where it keeps segments: " + objstore.URLForms() + ".",
		node: func(d *Draft, v parsed) { d.Tier.Store.URL = v.text }},
	{name: "remote.log.storage.s3.endpoint", kind: text, def: null, internal: true, check: storeEndpoint,
		doc:  "The S3 server, such as http://127.0.0.1:8333. If unset, it is AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or else Amazon's.",
		node: func(d *Draft, v parsed) { d.Tier.Store.S3.Endpoint = v.text }},
	{name: "remote.log.storage.s3.region", kind: text, def: null, internal: true,
		doc:  "The bucket's region. If unset, it is AWS_REGION, AWS_DEFAULT_REGION or else the region that the server reports.",
		node: func(d *Draft, v parsed) { d.Tier.Store.S3.Region = v.text }},
	{name: "remote.log.storage.s3.path.style", kind: boolean, def: null, internal: true,
		doc: "Whether requests name the bucket in the path instead of the host name. " +
			"If unset, they use the path except with the large clouds.",
		node: func(d *Draft, v parsed) { d.Tier.Store.S3.PathStyle = &v.on }},
	{name: "remote.log.storage.s3.instance.metadata", kind: boolean, def: "false", internal: true,
		doc:  "Whether to ask the EC2 instance metadata service for credentials, when no other source has any.",
		node: func(d *Draft, v parsed) { d.Tier.Store.S3.InstanceMetadata = v.on }},
	{name: "remote.log.storage.cache.bytes", kind: long, def: "67108864", internal: true, check: atLeast(1 << 20),
		doc:  "The memory for a broker's cache of what it reads from the tier.",
		node: func(d *Draft, v parsed) { d.Tier.CacheBytes = v.number }},
	{name: "remote.log.storage.takeover", kind: text, def: null, internal: true, check: takeoverToken,
		doc: "Lets a copied or restored cluster take over its tier. The broker's log and kserve health show the token to give. " +
			"It works once.",
		node: func(d *Draft, v parsed) { d.Tier.Takeover = v.text }},
	{name: "remote.log.manager.task.interval.ms", kind: long, def: "30000", check: atLeast(1),
		doc:  "How often tiered partitions are checked for retention, and the longest pause before a failed upload is repeated.",
		node: func(d *Draft, v parsed) { d.Tier.TaskInterval = v.millis() }},
	{name: "remote.log.manager.copier.thread.pool.size", kind: integer, def: "10", check: between(1, 1000),
		doc:  "How many partitions a broker uploads at once.",
		node: func(d *Draft, v parsed) { d.Tier.Copiers = int(v.number) }},
}

func storeURL(p parsed) (err error) {
	if p.text != "" {
		err = objstore.CheckURL(p.text)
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
		_, _, err = s3.ParseEndpoint(p.text)
	}
	return err
}
