package trace

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxRendered is the size from which the lists of a message are cut short.
	maxRendered = 16 << 10
	// maxText is the most that is shown of one string. Any topic's name fits.
	maxText = 512
	// maxCounted is how many batches of a fetched partition are counted, at one read each.
	maxCounted = 64

	hidden = "(hidden)"
)

// render describes a decoded message as JSON, without records or credentials. A Fetch response
// has its records in regions.
func render(m protocol.Message, regions []protocol.Region, n protocol.TopicNames) json.RawMessage {
	r := renderer{names: n, regions: regions}
	r.object(reflect.ValueOf(m).Elem())
	return r.out
}

type renderer struct {
	names   protocol.TopicNames
	regions []protocol.Region // of the partitions to come
	out     []byte
}

// object writes those fields of a structure that do not have their default values.
func (r *renderer) object(v reflect.Value) {
	defaults := reflect.New(v.Type()).Elem()
	protocol.SetDefaults(defaults)
	r.out = append(r.out, '{')
	for i := range v.NumField() {
		switch name, field := v.Type().Field(i).Name, v.Field(i); {
		case name == "Version" || name == "UnknownTags":
		case name == "RecordBatches", name == "Records" && v.Type() == reflect.TypeFor[kmsg.ShareFetchResponseTopicPartition]():
			r.fetched(field.Bytes())
		case !alwaysShown(name) && isDefault(name, field, defaults.Field(i)):
		default:
			r.field(v, name, field)
		}
	}
	r.out = append(r.out, '}')
}

// alwaysShown reports whether a field's 0 is worth reading. Each is in all versions of its structure.
func alwaysShown(field string) bool {
	return slices.Contains([]string{"Partition", "Acks", "BaseOffset", "FetchOffset", "Offset"}, field)
}

func isDefault(name string, field, def reflect.Value) bool {
	if field.Kind() == reflect.Slice {
		return field.IsNil() || field.Len() == 0 && name != "Topics" // For topics, null means all and empty means none.
	}
	return reflect.DeepEqual(field.Interface(), def.Interface())
}

func (r *renderer) field(owner reflect.Value, name string, v reflect.Value) {
	if name == "TopicID" && isEmpty(owner.FieldByName("Topic")) {
		if topic := r.names(v.Interface().([16]byte)); topic != "" {
			r.key("Topic")
			r.text(topic)
		}
	}
	r.key(name)
	switch {
	case isSecret(owner, name):
		r.text(hidden)
	case strings.HasSuffix(name, "ErrorCode"):
		r.text(protocol.ErrorName(int16(v.Int())))
	case name == "Records":
		r.records(countBytes(v.Bytes()))
	default:
		r.value(v)
	}
}

// isEmpty reports whether a string is empty, null or not there at all.
func isEmpty(text reflect.Value) bool {
	text = reflect.Indirect(text)
	return !text.IsValid() || text.IsZero()
}

// isSecret reports whether a field may hold a credential, whose size is hidden as well.
func isSecret(owner reflect.Value, field string) bool {
	switch field {
	case "SASLAuthBytes", "Salt", "SaltedPassword", "HMAC":
		return true
	case "Value":
		setting := owner.FieldByName("Name")
		if !setting.IsValid() && owner.FieldByName(field).Kind() == reflect.String {
			setting = owner.FieldByName("Key") // as in the topics of a Streams topology
		}
		return setting.IsValid() && !isPublicSetting(setting.String())
	}
	return false
}

// isPublicSetting reports whether a setting is known, and known to be no secret. The kind of
// resource is not asked: a password that is sent to a topic by mistake is still a password.
func isPublicSetting(name string) bool {
	return topicAndGroupSettings()[name] || !new(config.Node).DescribeClusterDefaults(config.Overrides{name: ""})[0].Sensitive
}

var topicAndGroupSettings = sync.OnceValue(func() map[string]bool {
	var node config.Node
	public := map[string]bool{}
	for _, e := range slices.Concat(node.DescribeTopic(config.Dynamic{}, nil), node.DescribeGroup(config.Dynamic{}, nil)) {
		public[e.Name] = !e.Sensitive
	}
	return public
})

func (r *renderer) value(v reflect.Value) {
	v = reflect.Indirect(v)
	switch v.Kind() {
	case reflect.Struct:
		r.object(v)
	case reflect.Slice:
		r.list(v)
	case reflect.Array:
		r.text(metadata.UUID(v.Interface().([16]byte)).String())
	case reflect.String:
		r.text(v.String())
	default:
		if named, ok := v.Interface().(fmt.Stringer); ok {
			r.text(named.String())
		} else if number, err := json.Marshal(v.Interface()); err == nil {
			r.out = append(r.out, number...)
		} else {
			r.text(fmt.Sprint(v)) // JSON has no NaN
		}
	}
}

func (r *renderer) list(v reflect.Value) {
	if v.Type().Elem().Kind() == reflect.Uint8 {
		r.out = fmt.Appendf(r.out, `{"bytes":%d}`, v.Len())
		return
	}
	r.out = append(r.out, '[')
	for i := range v.Len() {
		if i > 0 {
			r.out = append(r.out, ',')
		}
		if len(r.out) >= maxRendered {
			r.text("(" + strconv.Itoa(v.Len()-i) + " more)")
			break
		}
		r.value(v.Index(i))
	}
	r.out = append(r.out, ']')
}

// key writes a field's name, such as ReplicaID, as replica_id.
func (r *renderer) key(name string) {
	if r.out[len(r.out)-1] != '{' {
		r.out = append(r.out, ',')
	}
	name = strings.Replace(strings.Replace(name, "IDs", "Ids", 1), "ACLs", "Acls", 1)
	lower := func(i int) bool { return i < len(name) && unicode.IsLower(rune(name[i])) }
	r.out = append(r.out, '"')
	for i, c := range name {
		if i > 0 && unicode.IsUpper(c) && (lower(i-1) || lower(i+1)) {
			r.out = append(r.out, '_')
		}
		r.out = append(r.out, byte(unicode.ToLower(c)))
	}
	r.out = append(r.out, '"', ':')
}

func (r *renderer) text(s string) {
	quoted, _ := json.Marshal(shorten(s)) // Marshal cannot fail for a string.
	r.out = append(r.out, quoted...)
}

func shorten(s string) string {
	if len(s) <= maxText {
		return s
	}
	return strings.ToValidUTF8(s[:maxText], "") + "…"
}

// fetched writes what a partition of a Fetch response holds, if anything.
func (r *renderer) fetched(inline []byte) {
	t := countBytes(inline)
	if len(r.regions) > 0 {
		if region := r.regions[0]; region != nil {
			t = countBatches(region, region.Len())
		}
		r.regions = r.regions[1:]
	}
	if t.bytes > 0 {
		r.key("Records")
		r.records(t)
	}
}

func (r *renderer) records(t batchCounts) {
	r.out = fmt.Appendf(r.out, `{"bytes":%d`, t.bytes)
	if t.batches > 0 {
		r.out = fmt.Appendf(r.out, `,"batches":%d,"count":%d`, t.batches, t.records)
	}
	r.out = append(r.out, '}')
}

// batchCounts measures a run of batches. Only bytes is set if they could not be counted.
type batchCounts struct{ bytes, batches, records int }

func countBytes(batches []byte) batchCounts {
	return countBatches(bytes.NewReader(batches), len(batches))
}

// countBatches counts the whole batches, by their headers. A fetch may end in a part of one.
func countBatches(batches io.ReaderAt, size int) batchCounts {
	t, header := batchCounts{bytes: size}, make(record.Batch, record.HeaderSize)
	for at := 0; at+len(header) <= size; at += header.Size() {
		n, _ := batches.ReadAt(header, int64(at))
		if n < len(header) || header.Magic() != 2 || header.Size() < len(header) || t.batches == maxCounted {
			return batchCounts{bytes: size}
		}
		if header.Size() > size-at {
			break
		}
		t.batches, t.records = t.batches+1, t.records+int(header.Count())
	}
	return t
}
