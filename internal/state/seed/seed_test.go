package seed

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/state"
)

func inTopic(records string) string { return "topics:\n- name: t\n  records:\n  - " + records }

// shown is the first record of a seed.
func shown(t *testing.T, name, text string) string {
	t.Helper()
	var s Seed
	if err := s.AddText(name, []byte(text)); err != nil {
		t.Fatal(err)
	}
	show := func(data []byte) string {
		if data == nil {
			return "<null>"
		}
		return string(data)
	}
	e := s.Topics[0].Records[0]
	out := show(e.Key) + "=" + show(e.Value)
	for _, h := range e.Headers {
		out += " " + show(h.Key) + ":" + show(h.Value)
	}
	if e.Timestamp != state.Unset {
		out += fmt.Sprint(" @", e.Timestamp)
	}
	return out
}

func TestRecordsAreStoredAsWritten(t *testing.T) {
	for written, want := range map[string]string{
		`007`:                     `<null>=007`,
		`{key: no, value: 1.50}`:  `no=1.50`,
		`{key: "", value: ""}`:    `=`,
		`{key: k, value: null}`:   `k=<null>`,
		`{key: ~, value: "null"}`: `<null>=null`,
		`value: {z: 1.50, a: [007, no, True, ~, "1", 1e400, <é>], 3: {}}`: `<null>={"z":1.50,"a":["007","no",true,null,"1",1e400,"<é>"],"3":{}}`,
		`{key: &k {a: 1, b: 1}, value: {<<: *k, b: 2}}`:                   `{"a":1,"b":1}={"b":2,"a":1}`,
		`{key_base64: "", value_base64: aGk=}`:                            `=hi`,
		`{value: v, headers: {b: 1, a: null}}`:                            `<null>=v b:1 a:<null>`,
		`{value: v, headers: [a: 1, a: 2]}`:                               `<null>=v a:1 a:2`,
		`{value: v, timestamp: 1970-01-01T01:00:01.5+01:00}`:              `<null>=v @1500`,
		"value: a\tb":              "<null>=a\tb",
		`{value: v, timestamp: 0}`: `<null>=v @0`,
	} {
		if got := shown(t, "s.yaml", inTopic(written)); got != want {
			t.Errorf("%s gives %s, want %s", written, got, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	long := strings.Repeat("é", 100_000)
	for name, text := range map[string]string{
		"s.yaml": inTopic(`value: {é: "😀/` + long + `", n: 1.0}`),
		"s.json": "\t{\n\t\"topics\":\t[{\"name\"\n: \"t\", \"records\": [{\"value\": {\"é\": \"\\ud83d\\ude00\\/" + long + "\", \"n\": 1.0}}]}]\n}",
	} {
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		for form, saved := range map[string]string{"plain": text, "BOM": "\ufeff" + text, "CRLF": strings.ReplaceAll(text+"\n", "\n", "\r\n"), "UTF-16": wide} {
			if got := shown(t, name, saved); got != `<null>={"é":"😀/`+long+`","n":1.0}` {
				t.Errorf("%s, %s: %.60s", name, form, got)
			}
		}
		for _, empty := range []string{"", "\ufeff\r\n", "{}"} {
			if s := new(Seed); s.AddText(name, []byte(empty)) != nil || !s.Empty() {
				t.Errorf("%s with %q is not an empty seed", name, empty)
			}
		}
	}
}

func TestAMistakeNamesItsLineAndCause(t *testing.T) {
	node, _, err := config.Load(nil)
	if err != nil {
		t.Fatal(err)
	}
	bomb := "topics:\n- &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("- &a%d [*a%d, *a%[2]d]\n", i+1, i)
	}
	const user, acl = "users:\n- name: a\n  ", "acls:\n- {principal: 'User:a', "
	for _, tc := range []struct{ text, want string }{
		{"topcis: []", `s:1: a seed has no key "topcis"; the nearest is topics`},
		{"topics:\n- name: a\n  name: b", "s:3: this name is already on line 2"},
		{"topics:\n- a\n- a", "s:3: topic a is already given by s:2"},
		{"topics:\n- a.b\n- a_b", "s:3: topic a_b collides with a.b"},
		{"topics: [é]", "s:1: The topic name"},
		{"topics: [__consumer_offsets]", "is reserved"},
		{"topics: ['a:0']", "is not NAME[:PARTITIONS[:REPLICAS]]"},
		{"topics: ['a:1:4']", "s:1: topic a needs 4 brokers"},
		{"topics: ['a:60000', 'b:60000']", "at most 100000 partitions"},
		{"topics:\n- name: a\n  partitions: many", "s:3: partitions must be a whole number from 1"},
		{"topics:\n- name: a\n  configs:\n    retention.sm: 1", "s:4: unknown topic setting"},
		{"# one\ntopics:\n  - name: a\n    partitions: 1\n   replicas: 1\n  - b", "s:5: this is not YAML"},
		{"topics:\n- a\n- @b", "s:3: this is not YAML"},
		{"topics: a: b", "s:1: this is not YAML: mapping values"},
		{"topics:\n- caf\xe9", "s:2: this is not UTF-8"},
		{"configs:\n  retention.ms: 1", "s:2: unknown setting"},
		{"configs:\n  listener.name.plaintext.max.connections: 9\n  listener.name.plantext.max.connections: 9",
			`s:3: "listener.name.plantext.max.connections" is for a listener that does not exist`},
		{"configs:\n  node.id: 1", "cannot change while the broker runs"},
		{"configs:\n  sasl.user.a: hunter2", "holds a password"},
		{inTopic("key: k"), "s:4: the record's value is missing"},
		{inTopic("{value: v, value_base64: aGk=}"), "give either value or value_base64"},
		{inTopic("value_base64: a*b"), "is not standard base64"},
		{inTopic("{value: v, partition: 1}"), "s:4: topic t has no partition 1"},
		{inTopic("{value: v, timestamp: 2026-01-01}"), "is neither milliseconds"},
		{inTopic("{value: v, timestamp: 2999-01-01T00:00:00Z}"), "s:4: the timestamp is further ahead"},
		{inTopic("v\n  configs: {cleanup.policy: [compact, delete]}"), "s:4: topic t is compacted"},
		{inTopic("v\n  - " + strings.Repeat("x", 50) + "\n  configs: {max.message.bytes: 100}"), "s:5: the record takes 118 bytes"},
		{inTopic("value: &v [*v]"), "contains itself"},
		{bomb, "with its aliases written out"},
		{user + "password: *hunter2", "s:3: this is not YAML: an alias has no anchor"},
		{user + "password: !hunter2", "s:3: a seed has no YAML tags"},
		{user + "password: ${env:hunter2}", "s:3: the user's password has a ${...}"},
		{user + "password: &hunter2", "s:3: the user's password has no value"},
		{"users: [{name: a, password:hunter2}]", "the nearest is password"},
		{user + "password: hunter2\n  mechanisms: PLAIN", "s:4: a stored user's mechanisms"},
		{user + "password: hunter2\n- {name: a, password: b}", `s:4: the user "a" is already given by s:2`},
		{acl + "operations: raed, topic: t}", "the nearest is read"},
		{acl + "operations: read, topic: t, group: g}", "an ACL is for one resource"},
		{acl + "operations: read, topic: t, host: example.org}", "would match nobody"},
		{acl + "operations: [describe_configs], cluster: true}", "s:2: ACLs need an authorizer"},
		{"{\n\"topics\": [\n{\"name\": \"a\",\n\"replica\": 1}]}", "s:4: a topic has no key"},
		{strings.Repeat(" ", maxFileBytes+1), "larger than the limit of 16777216 bytes"},
	} {
		var s Seed
		err := s.AddText("s", []byte(tc.text))
		if err == nil {
			err = s.Check(node, 3, time.Now())
		} else if !s.Empty() {
			t.Errorf("%.80q was added in part", tc.text)
		}
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80q: %v, want %s", tc.text, err, tc.want)
		}
	}
	err = new(Seed).AddText("s.json", []byte("{\n\"topics\": [],\n}"))
	if want := "s.json:3: this is not JSON"; err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("a comma too many: %v, want %s", err, want)
	}
}
