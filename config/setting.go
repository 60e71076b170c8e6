package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/config/source"
)

// The types that DescribeConfigs reports, under names short enough for a table.
const (
	boolean  = kmsg.ConfigTypeBoolean
	text     = kmsg.ConfigTypeString
	short    = kmsg.ConfigTypeShort
	integer  = kmsg.ConfigTypeInt
	long     = kmsg.ConfigTypeLong
	double   = kmsg.ConfigTypeDouble
	list     = kmsg.ConfigTypeList
	class    = kmsg.ConfigTypeClass
	password = kmsg.ConfigTypePassword
)

const (
	// null stands for the default of a setting that has no default.
	null = "null"
	// never is the largest long, with which Kafka turns a limit off.
	never = "9223372036854775807"
)

// setting is one row of the table. A row has an effect if it has one of node, topic, rates, byName and perListener.
// Any other row is only accepted, validated and described, and its description says so.
type setting struct {
	name  string
	kind  kmsg.ConfigType
	def   string
	check func(parsed) error // refuses values that are of the right type but invalid; may be nil
	doc   string

	dynamic  bool // a broker setting that the metadata may override
	internal bool // DescribeConfigs lists it only if it is set

	// node stores the value of a broker setting in the Node. The few settings that differ among the nodes of one
	// process also have current, which reads the value back for DescribeConfigs.
	node    func(*Draft, parsed)
	current func(*Node) string

	// byName marks a broker setting that has no field in Node, and is looked up through a scope when it is needed.
	// perListener means the same, and also lets each listener have a value of its own.
	byName, perListener bool

	// rates stores the value of a replication throttle, which is read anew when the metadata changes.
	rates func(*Rates, parsed)

	// topic stores the value of a topic setting. broker names the broker setting that supplies its default, whose row
	// the table derives from this one. If there are fallbacks, the last of them holds the default.
	topic     func(*Topic, parsed)
	broker    string
	fallbacks []fallback

	family []string // derived: the broker settings that stand for the same thing, strongest first
}

// fallback is a static broker setting that gives a time in a coarser unit, or under an older name.
type fallback struct {
	name  string
	kind  kmsg.ConfigType
	def   string
	check func(parsed) error
	unit  time.Duration
}

func (s *setting) hasEffect() bool {
	return s.node != nil || s.topic != nil || s.rates != nil || s.byName || s.perListener
}

// parsed is a valid value. Besides text, only the field for the setting's type is filled.
type parsed struct {
	text   string // as Kafka would print it
	on     bool
	number int64
	real   float64
	items  []string
}

// entries returns the items of a list, without the empty ones that a stray comma leaves.
func (p parsed) entries() []string { return source.NonEmpty(source.SplitList(p.text)) }

// millis reads the number as milliseconds, capped at the longest Duration.
func (p parsed) millis() time.Duration {
	return time.Duration(min(p.number, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// parse checks a value against the row. The error does not repeat the name or the value.
func (s *setting) parse(raw string) (parsed, error) {
	p, err := parseAs(s.kind, strings.TrimSpace(raw))
	if err == nil && s.check != nil {
		err = s.check(p)
	}
	return p, err
}

func parseAs(kind kmsg.ConfigType, raw string) (parsed, error) {
	switch kind {
	case boolean:
		lower := strings.ToLower(raw)
		if lower != "true" && lower != "false" {
			return parsed{}, errors.New("must be true or false")
		}
		return parsed{text: lower, on: lower == "true"}, nil
	case short:
		return parseWhole(raw, 16)
	case integer:
		return parseWhole(raw, 32)
	case long:
		return parseWhole(raw, 64)
	case double:
		f, err := ParseDecimal(raw)
		if err != nil {
			return parsed{}, err
		}
		return parsed{text: formatDouble(f), real: f}, nil
	case list:
		items := source.SplitList(raw)
		return parsed{text: strings.Join(items, ","), items: items}, nil
	default:
		return parsed{text: raw}, nil
	}
}

func parseWhole(raw string, bits int) (parsed, error) {
	n, err := strconv.ParseInt(raw, 10, bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return parsed{}, fmt.Errorf("must fit in %d bits", bits)
	case err != nil:
		return parsed{}, errors.New("must be a whole number in plain digits, with no unit")
	}
	return parsed{text: strconv.FormatInt(n, 10), number: n}, nil
}

// formatDouble prints a number as Java does, since tools compare the text that they read back.
func formatDouble(f float64) string {
	format := byte('f')
	if size := math.Abs(f); size != 0 && (size < 1e-3 || size >= 1e7) {
		format = 'E'
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(f, format, -1, 64), "E")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	if !scientific {
		return digits
	}
	power, _ := strconv.Atoi(exponent) // FormatFloat wrote it
	return digits + "E" + strconv.Itoa(power)
}

func atLeast(low int64) func(parsed) error { return between(low, math.MaxInt64) }

func between(low, high int64) func(parsed) error {
	return func(p parsed) error {
		switch {
		case p.number >= low && p.number <= high:
			return nil
		case high == math.MaxInt64:
			return fmt.Errorf("must be at least %d", low)
		default:
			return fmt.Errorf("must be between %d and %d", low, high)
		}
	}
}

func oneOf(choices ...string) func(parsed) error {
	return func(p parsed) error {
		if !slices.Contains(choices, p.text) {
			return fmt.Errorf("must be one of %s", strings.Join(choices, ", "))
		}
		return nil
	}
}

func someOf(choices ...string) func(parsed) error {
	return func(p parsed) error {
		for _, item := range p.items {
			if !slices.Contains(choices, item) {
				return fmt.Errorf("may list only %s", strings.Join(choices, " and "))
			}
		}
		return nil
	}
}
