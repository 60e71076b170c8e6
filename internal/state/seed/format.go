package seed

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.yaml.in/yaml/v3"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/internal/state"
	"github.com/kserve-broker/kserve/protocol/record"
)

// These are the controller's limits for a user's name, and for an ACL's name, principal and host together.
const maxUserBytes, maxACLBytes = 512, 1024

// readDocument reads one document of a seed file.
func (r *reader) readDocument(n *yaml.Node) {
	r.expand(n, 0)
	if r.err != nil {
		return
	}
	f := r.fields(n, "a seed", "topics", "configs", "users", "acls")
	for _, item := range r.list(f["topics"], "topics") {
		r.state.Topics = append(r.state.Topics, r.topic(item))
	}
	r.state.Settings = append(r.state.Settings, r.configs(f["configs"], config.CheckClusterDefault)...)
	for _, item := range r.list(f["users"], "users") {
		r.state.Users = append(r.state.Users, r.user(item))
	}
	for _, item := range r.list(f["acls"], "acls") {
		r.state.ACLs = append(r.state.ACLs, r.acls(item)...)
	}
}

func (r *reader) topic(n *yaml.Node) state.Topic {
	if n.Kind == yaml.ScalarNode {
		t, err := parseTopicShorthand(r.at(n), r.text(n, "a topic"))
		r.fail(err)
		return t
	}
	f := r.fields(n, "a topic", "name", "partitions", "replicas", "configs", "records")
	t := state.Topic{
		Origin: r.at(n), Name: r.required(n, f["name"], "the topic's name"), Configs: config.Overrides{},
		Partitions: r.number(f["partitions"], "partitions", 1), Replicas: r.number(f["replicas"], "replicas", 1),
	}
	for _, v := range r.configs(f["configs"], checkTopicConfig) {
		t.Configs[v.Name] = v.Text
	}
	for _, item := range r.list(f["records"], "records") {
		t.Records = append(t.Records, r.record(item))
	}
	return t
}

func checkTopicConfig(name, value string) error {
	return config.ValidateTopicOfAnyRelease(config.Overrides{name: value})
}

func (r *reader) configs(n *yaml.Node, check func(name, value string) error) (values []source.Value) {
	for _, p := range r.pairs(n, "configs") {
		v := source.Value{Name: p.key.Value, Text: strings.Join(r.texts(p.value, "the setting"), ","), Origin: string(r.at(p.key))}
		if r.err != nil {
			break
		}
		if err := check(v.Name, v.Text); err != nil {
			r.failf(p.key, "%w", err)
		}
		values = append(values, v)
	}
	return values
}

func (r *reader) record(n *yaml.Node) state.Record {
	e := state.Record{Origin: r.at(n), Partition: state.Unset}
	if n.Kind == yaml.ScalarNode {
		e.Value, e.Timestamp = []byte(r.text(n, "a record")), state.Unset
		return e
	}
	f := r.fields(n, "a record", "key", "value", "headers", "partition", "timestamp", "key_base64", "value_base64")
	if f["value"] == nil && f["value_base64"] == nil {
		r.failf(n, "the record's value is missing: give one, or null for a tombstone")
	}
	e.Key, e.Value, e.Headers = r.textOrBase64(f, "key"), r.textOrBase64(f, "value"), r.headers(f["headers"])
	e.Partition, e.Timestamp = r.number(f["partition"], "partition", 0), r.timestamp(f["timestamp"])
	return e
}

func (r *reader) textOrBase64(f map[string]*yaml.Node, name string) []byte {
	encoded := f[name+"_base64"]
	if encoded == nil {
		return r.data(f[name])
	}
	if f[name] != nil {
		r.failf(encoded, "give either %s or %[1]s_base64", name)
	}
	text := strings.Join(strings.Fields(r.text(encoded, name+"_base64")), "")
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		r.failf(encoded, "%s_base64 is not standard base64: %w", name, err)
	}
	return data
}

// headers reads a mapping, or a list of mappings with one pair each. Only the list can repeat a name.
func (r *reader) headers(n *yaml.Node) (headers []record.Header) {
	mappings := []*yaml.Node{n}
	if n != nil && n.Kind == yaml.SequenceNode {
		mappings = n.Content
	}
	for _, mapping := range mappings {
		pairs := r.pairs(mapping, "headers")
		if mapping != n && len(pairs) != 1 {
			r.failf(mapping, "each item in a list of headers is one NAME: VALUE pair")
		}
		for _, p := range pairs {
			headers = append(headers, record.Header{Key: []byte(p.key.Value), Value: r.data(p.value)})
		}
	}
	return headers
}

func (r *reader) timestamp(n *yaml.Node) int64 {
	if n == nil {
		return state.Unset
	}
	millis, err := strconv.ParseInt(r.text(n, "timestamp"), 10, 64)
	if err != nil {
		var t time.Time
		t, err = time.Parse(time.RFC3339, strings.Replace(n.Value, " ", "T", 1))
		millis = t.UnixMilli()
	}
	if err != nil || millis < 0 {
		r.failf(n, "the timestamp %.40q is neither milliseconds since 1970 nor a later time with its zone, "+
			"such as 2026-01-31T09:30:00Z", n.Value)
	}
	return millis
}

func (r *reader) user(n *yaml.Node) state.User {
	f := r.fields(n, "a user", "name", "password", "mechanisms")
	u := state.User{
		Origin: r.at(n), Name: r.required(n, f["name"], "the user's name"),
		Password: r.required(n, f["password"], "the user's password"),
	}
	if len(u.Name) > maxUserBytes {
		r.failf(n, "a user's name has at most %d bytes", maxUserBytes)
	}
	if err := source.RefusePlaceholder(u.Password); err != nil {
		r.failf(f["password"], "the user's password %v", err)
	}
	for _, name := range r.texts(f["mechanisms"], "a mechanism") {
		switch strings.ToUpper(name) {
		case config.ScramSHA256:
			u.Mechanisms = append(u.Mechanisms, metadata.ScramSHA256)
		case config.ScramSHA512:
			u.Mechanisms = append(u.Mechanisms, metadata.ScramSHA512)
		default:
			r.failf(f["mechanisms"], "a stored user's mechanisms are %s and %s; for PLAIN, set %sNAME",
				config.ScramSHA256, config.ScramSHA512, config.UserPrefix)
		}
	}
	if u.Mechanisms == nil {
		u.Mechanisms = state.ScramMechanisms()
	}
	return u
}

// acls reads one item of the list of ACLs. The item stands for one ACL for each of its operations.
func (r *reader) acls(n *yaml.Node) (acls []state.ACL) {
	f := r.fields(n, "an ACL", "principal", "operations", "topic", "group", "transactional_id", "cluster", "prefix", "deny", "host")
	a := metadata.ACL{
		Principal: r.required(n, f["principal"], "the ACL's principal"), ACLPattern: r.pattern(n, f),
		Host: cmp.Or(r.text(f["host"], "host"), metadata.Wildcard), Permission: kmsg.ACLPermissionTypeAllow,
	}
	if r.boolean(f["deny"], "deny") {
		a.Permission = kmsg.ACLPermissionTypeDeny
	}
	operations := r.texts(f["operations"], "an operation")
	switch kind, name, _ := strings.Cut(a.Principal, ":"); {
	case r.err != nil:
	case kind != "User" || name == "":
		r.failf(f["principal"], "the principal %.64q would match nobody: write it as User:NAME", a.Principal)
	case a.Host != metadata.Wildcard && !metadata.HostRange(a.Host).IsValid():
		r.failf(f["host"], "the host %.64q would match nobody: give an IP address, or a range such as 10.0.0.0/8", a.Host)
	case len(a.Name)+len(a.Principal)+len(a.Host) > maxACLBytes:
		r.failf(n, "an ACL's resource, principal and host have at most %d bytes together", maxACLBytes)
	case len(operations) == 0:
		r.failf(n, "the ACL's operations are missing: give some, such as [read, describe]")
	}
	for _, name := range operations {
		a.Operation = r.operation(f["operations"], name)
		acls = append(acls, state.ACL{Origin: r.at(n), ACL: a})
	}
	return acls
}

func (r *reader) pattern(n *yaml.Node, f map[string]*yaml.Node) metadata.ACLPattern {
	var patterns []metadata.ACLPattern
	add := func(resource kmsg.ACLResourceType, key string) {
		if f[key] != nil {
			patterns = append(patterns, metadata.ACLPattern{Resource: resource, Name: r.required(n, f[key], "the ACL's "+key)})
		}
	}
	add(kmsg.ACLResourceTypeTopic, "topic")
	add(kmsg.ACLResourceTypeGroup, "group")
	add(kmsg.ACLResourceTypeTransactionalId, "transactional_id")
	if r.boolean(f["cluster"], "cluster") {
		patterns = append(patterns, metadata.ACLPattern{Resource: kmsg.ACLResourceTypeCluster, Name: metadata.ClusterResource})
	}
	if len(patterns) != 1 {
		r.failf(n, "an ACL is for one resource: give one of topic, group, transactional_id and cluster: true")
		return metadata.ACLPattern{}
	}
	p := patterns[0]
	p.Type = kmsg.ACLResourcePatternTypeLiteral
	if r.boolean(f["prefix"], "prefix") {
		p.Type = kmsg.ACLResourcePatternTypePrefixed
	}
	return p
}

func (r *reader) operation(n *yaml.Node, name string) kmsg.ACLOperation {
	op, err := kmsg.ParseACLOperation(name)
	if err != nil || op < kmsg.ACLOperationAll {
		var known []string
		for op := kmsg.ACLOperationAll; op <= kmsg.ACLOperationIdempotentWrite; op++ {
			known = append(known, strings.ToLower(op.String()))
		}
		r.failf(n, "there is no operation %.40q; the nearest is %s (of %s)",
			name, config.Nearest(name, known), strings.Join(slices.Sorted(slices.Values(known)), ", "))
	}
	return op
}
