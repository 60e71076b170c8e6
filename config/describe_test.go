package config

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// render writes an entry in the form of testdata/kafka-topic.txt.
func render(e Entry) string {
	show := func(s *string) string {
		if s == nil {
			return "<nil>"
		}
		return *s
	}
	line := fmt.Sprintf("%s=%s %v %d", e.Name, show(e.Value), e.Type, e.Source)
	for _, s := range e.Synonyms {
		line += fmt.Sprintf(" %s=%s@%d", s.Name, show(s.Value), s.Source)
	}
	return line
}

func renderAll(entries []Entry) []string {
	var lines []string
	for _, e := range entries {
		lines = append(lines, render(e))
	}
	return lines
}

func expectEntries(t *testing.T, entries []Entry, want ...string) {
	t.Helper()
	for _, line := range want {
		name, _, _ := strings.Cut(line, "=")
		if got := render(entryNamed(t, entries, name)); got != line {
			t.Errorf("\n got %s\nwant %s", got, line)
		}
	}
}

func entryNamed(t *testing.T, entries []Entry, name string) Entry {
	t.Helper()
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
	if i < 0 {
		t.Fatalf("%s is not described", name)
	}
	return entries[i]
}

func TestANewTopicIsDescribedAsByKafka(t *testing.T) {
	recorded, err := os.ReadFile("testdata/kafka-topic.txt")
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for line := range strings.Lines(string(recorded)) {
		if line[0] != '#' {
			want = append(want, strings.TrimSpace(line))
		}
	}
	got := renderAll(mustLoad(t, "").DescribeTopic(Dynamic{Cluster: overrides("min.insync.replicas=1")}, nil))
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestDescribeTopic(t *testing.T) {
	n := mustLoad(t, "message.max.bytes=4 log.retention.hours=1 log.retention.minutes=2 log.roll.ms=7")
	d := Dynamic{Cluster: overrides("message.max.bytes=3"), Broker: overrides("message.max.bytes=2")}
	entries := n.DescribeTopic(d, overrides("max.message.bytes=+01 min.cleanable.dirty.ratio=0.0001 internal.segment.bytes=9"))
	expectEntries(t, entries,
		"max.message.bytes=1 INT 1 max.message.bytes=1@1 message.max.bytes=2@2 message.max.bytes=3@3 message.max.bytes=4@4 message.max.bytes=1048588@5",
		"retention.ms=120000 LONG 5", // Kafka too names no source for a value in another unit
		"segment.ms=7 LONG 4 log.roll.ms=7@4 log.roll.hours=168@5",
		"min.cleanable.dirty.ratio=1.0E-4 DOUBLE 1 min.cleanable.dirty.ratio=1.0E-4@1 log.cleaner.min.cleanable.ratio=0.5@5",
		"internal.segment.bytes=9 INT 1 internal.segment.bytes=9@1")
	expectEntries(t, mustLoad(t, "log.retention.hours=-1").DescribeTopic(Dynamic{}, nil), "retention.ms=-1 LONG 5")
	for name, idle := range map[string]bool{"preallocate": true, "flush.ms": false} {
		if e := entryNamed(t, entries, name); strings.Contains(e.Doc, "no effect") != idle || e.ReadOnly {
			t.Errorf("%s: %+v", name, e)
		}
	}
}

func TestDescribeBroker(t *testing.T) {
	n := mustLoad(t, "num.partitions=3 ssl.key.password=hunter2 listener.name.plaintext.ssl.key.password=hunter2 sll.key.password=hunter2")
	n.ID = 2 // as for the second broker of a process
	entries := n.DescribeBroker(Dynamic{Cluster: overrides("min.insync.replicas=2")})
	expectEntries(t, entries,
		"node.id=2 INT 4 node.id=2@4 node.id=1@5",
		"num.partitions=3 INT 4 num.partitions=3@4 num.partitions=1@5",
		"min.insync.replicas=2 INT 3 min.insync.replicas=2@3 min.insync.replicas=1@5",
		"log.retention.ms=<nil> LONG 5",
		"log.retention.hours=168 INT 5 log.retention.hours=168@5",
		"num.io.threads=8 INT 5 num.io.threads=8@5",
		"ssl.key.password=<nil> PASSWORD 4 ssl.key.password=<nil>@4")
	if all := strings.Join(renderAll(entries), "\n"); strings.Contains(all, "hunter2") {
		t.Errorf("a secret shows:\n%s", all)
	}
	if !entryNamed(t, entries, "num.partitions").ReadOnly || entryNamed(t, entries, "message.max.bytes").ReadOnly {
		t.Error("want num.partitions read-only, and message.max.bytes not")
	}
	if got := len(mustLoad(t, "").DescribeBroker(Dynamic{})); got != 350 {
		t.Errorf("%d settings are described, but Kafka 4.4 describes 350", got)
	}
}

func TestDescribeClusterDefaults(t *testing.T) {
	got := renderAll(new(Node).DescribeClusterDefaults(overrides("min.insync.replicas=2")))
	if want := []string{"min.insync.replicas=2 INT 3 min.insync.replicas=2@3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
