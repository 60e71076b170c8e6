package scenario

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// names translates between a script and one run of it, so that runs can share a broker and their
// answers read alike. $t is a name that only this run uses. #member1 is the first member id that
// the broker handed out. T is an hour before the run began.
type names struct {
	prefix string
	epoch  int64 // T, in milliseconds
	self   int32 // the broker that the run talks to

	values map[string]string // by label
	labels map[string]string // by kind and value
	counts map[string]int    // by kind
}

func newNames(self int32) *names {
	return &names{
		prefix: "c" + strings.ToLower(rand.Text()[:10]) + "-", epoch: time.Now().Add(-time.Hour).UnixMilli(), self: self,
		values: map[string]string{}, labels: map[string]string{}, counts: map[string]int{},
	}
}

var ownName = regexp.MustCompile(`\$([A-Za-z])`)

func (n *names) expand(text string) string { return ownName.ReplaceAllString(text, n.prefix+"$1") }

// label returns the label of a value that the broker chose, making one if it is new.
func (n *names) label(kind, value string) string {
	if label, ok := n.labels[kind+value]; ok {
		return label
	}
	n.counts[kind]++
	return n.bind(kind, value, fmt.Sprint("#", kind, n.counts[kind]))
}

func (n *names) bind(kind, value, label string) string {
	n.labels[kind+value], n.values[label] = label, value
	return label
}

// id returns the id behind a label: #t for the topic $t, or #id1. Any other is one that no broker knows.
func (n *names) id(label string) [16]byte {
	if _, ok := n.values[label]; !ok {
		n.bind("id", rand.Text()[:16], label)
	}
	return [16]byte([]byte(n.values[label]))
}

// topicLabel is the label of a topic's id.
func (n *names) topicLabel(topic string) string { return "#" + strings.TrimPrefix(topic, n.prefix) }

// learnTopic notes a topic's id. That of a deleted topic of the same name becomes #t-old.
func (n *names) learnTopic(topic string, id [16]byte) {
	label := n.topicLabel(topic)
	if _, known := n.labels["id"+string(id[:])]; known || id == [16]byte{} {
		return
	}
	if old, ok := n.values[label]; ok {
		n.bind("id", old, label+"-old")
	}
	n.bind("id", string(id[:]), label)
}

// text resolves a word or a string.
func (n *names) text(t term) (string, error) {
	switch {
	case t.is("self"):
		return strconv.Itoa(int(n.self)), nil
	case t.shape == '(' && t.text == "repeat" && len(t.items) == 2:
		count, err := n.number(t.items[1])
		return strings.Repeat(n.expand(t.items[0].text), int(count)), err
	case t.shape == 0 && strings.HasPrefix(t.text, "#"):
		if value, ok := n.values[t.text]; ok {
			return value, nil
		}
		return "", fmt.Errorf("no answer has had %s yet", t.text)
	case t.shape == 0 || t.shape == '"':
		return n.expand(t.text), nil
	}
	return "", fmt.Errorf("expected a word or a string, not %s%c", t.text, t.shape)
}

func (n *names) number(t term) (int64, error) {
	text, err := n.text(t)
	if err != nil {
		return 0, err
	}
	var base int64
	if rest, ok := strings.CutPrefix(text, "T"); ok {
		base, text = n.epoch, rest
	} else if rest, ok := strings.CutPrefix(text, "now"); ok {
		base, text = time.Now().UnixMilli(), rest
	}
	if text == "" && base != 0 {
		return base, nil
	}
	value, err := strconv.ParseInt(text, 0, 64)
	return base + value, err
}

// showText writes a string so that text would read it back.
func (n *names) showText(s string) string {
	const longest = 100
	s = strings.ReplaceAll(s, n.prefix, "$")
	if len(s) > longest && strings.Count(s, s[:1]) == len(s) {
		return fmt.Sprintf("repeat(%q %d)", s[:1], len(s))
	}
	if quoted := strconv.Quote(s); s == "" || s == "null" || s[0] == '#' || len(quoted) != len(s)+2 || strings.ContainsAny(s, punctuation) {
		return quoted
	}
	return s
}

// showTime writes a number, or the time that it is if it is near T or the present.
func (n *names) showTime(value int64) string {
	const near = 20 * 60_000
	switch since, ahead := value-n.epoch, value-time.Now().UnixMilli(); {
	case since == 0:
		return "T"
	case since > -near && since < near:
		return fmt.Sprintf("T%+d", since)
	case ahead > -near && ahead < near:
		return "now"
	}
	return strconv.FormatInt(value, 10)
}
