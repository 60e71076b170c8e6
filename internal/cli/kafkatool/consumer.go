package kafkatool

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/internal/cli"
)

// consoleConsumer is consume as Kafka's tool does it: it waits for a topic that does not exist.
type consoleConsumer struct {
	cli.Consume
	pattern bool // Topic is a regular expression
}

func consumerTool(l *call) error {
	l.declareConnectionFlags("consumer.config")
	l.clientPairs = l.repeated("A setting of the client, as NAME=VALUE.", "command-property", "consumer-property")
	c := new(consoleConsumer)
	l.StringVar(&c.Topic, "topic", "", "The topic.")
	l.StringVar(&c.Group, "group", "", "Read as a member of this group, and commit what is printed.")
	l.BoolVar(&c.FromBeginning, "from-beginning", false, "Start at the oldest record. A group's own offsets win.")
	var (
		include   = l.String("include", "", "Read the topics that match this regular expression.")
		partition = l.number("partition", 0, 0, math.MaxInt32, "Read only this partition.")
		offset    = l.String("offset", "latest", "Where to start in it: earliest, latest or an offset.")
		limit     = l.number("max-messages", -1, math.MinInt32, math.MaxInt32, "Exit after this many records.")
		idle      = l.number("timeout-ms", -1, math.MinInt32, math.MaxInt32, "Exit once no record has come for this long.")
		isolation = l.String("isolation-level", "", "read_committed or read_uncommitted.")
		formatter = l.String("formatter", "DefaultMessageFormatter", "Only DefaultMessageFormatter is supported.")
		pairs     = l.repeated("What to print, such as print.key=true or key.separator=:.", "formatter-property", "property")
		file      = l.String("formatter-config", "", "A file of such properties.")
		keys      = l.String("key-deserializer", "", "Kafka's StringDeserializer, IntegerDeserializer or LongDeserializer.")
		values    = l.String("value-deserializer", "", "The same for values.")
	)
	l.alias("include", "whitelist")
	if err := l.read("--bootstrap-server HOST:PORT --topic NAME", 0); err != nil {
		return err
	}
	switch {
	case (c.Topic == "") == (*include == ""):
		return errors.New("give exactly one of --topic, --include")
	case !strings.HasSuffix(*formatter, "DefaultMessageFormatter"):
		return errors.New("kserve cannot run a Java formatter: drop --formatter, or see kserve consume --json")
	case l.has("offset") && (!l.has("partition") || c.FromBeginning):
		return errors.New("--offset needs --partition, and does not go with --from-beginning")
	case l.has("partition") && (c.Topic == "" || c.Group != ""):
		return errors.New("--partition needs --topic and one of its partitions, and does not go with --group")
	case l.has("partition"):
		c.Partition = new(int32(*partition))
	case *include != "":
		pattern, err := topicPattern(*include)
		if err != nil {
			return err
		}
		c.Topic, c.pattern = pattern.String(), true
	}
	if *limit >= 0 {
		c.MaxMessages = new(int(*limit))
	}
	if *idle >= 0 {
		c.IdleLimit = new(time.Duration(*idle) * time.Millisecond)
	}
	format, err := loadProperties(*file, "--property", *pairs)
	if err != nil {
		return err
	}
	c.Format, err = recordFormat(format, *keys, *values)
	if err != nil {
		return err
	}
	connection, err := l.connection(func(p properties) ([]kgo.Opt, error) { return nil, c.applyProperties(p, *offset, *isolation) })
	if err != nil {
		return err
	}
	return connection.RunUntilInterrupted(l.Streams, c.Execute)
}

// applyProperties adds the client's properties to the flags.
func (c *consoleConsumer) applyProperties(p properties, offset, isolation string) error {
	oldest, badReset := choose("auto.offset.reset", p.get("auto.offset.reset"),
		map[string]bool{"": false, "latest": false, "earliest": true})
	committed, badLevel := choose("the isolation level", cmp.Or(isolation, p.get("isolation.level")),
		map[string]bool{"": false, "read_uncommitted": false, "read_committed": true})
	if c.Partition == nil {
		c.Group, c.FromBeginning = cmp.Or(c.Group, p.get("group.id")), c.FromBeginning || oldest
	}
	c.ReadCommitted, c.SkipCommits = committed, !p.flag("enable.auto.commit", true)
	switch at, err := strconv.ParseUint(offset, 10, 63); {
	case err == nil:
		c.Offset = new(int64(at))
	case strings.EqualFold(offset, "earliest"):
		c.FromBeginning = true
	case !strings.EqualFold(offset, "latest"):
		return errors.New("--offset must be earliest, latest, or a number that is at least 0")
	}
	return cmp.Or(badReset, badLevel)
}

func (c *consoleConsumer) Execute(ctx context.Context, s *cli.Session) error {
	options := append(c.Options(), kgo.AllowAutoTopicCreation(), kgo.MetadataMaxAge(cli.ShortWait))
	if c.pattern {
		options = append(options, kgo.ConsumeRegex())
	} else if t, err := s.Topic(ctx, c.Topic); err == nil {
		if _, err := c.Partitions(t); err != nil {
			return err
		}
	} else if !cli.IsMissing(err) {
		return err
	}
	printed, err := c.PrintRecords(ctx, s, options, nil)
	s.Note(fmt.Sprintf("Processed a total of %d messages", printed))
	return err
}

// deserializer takes the class of one of Kafka's. Bytes of the wrong length for a number stay as they are.
func deserializer(class, null string) (func([]byte) string, error) {
	width, err := choose("a deserializer", strings.TrimPrefix(class, "org.apache.kafka.common.serialization."),
		map[string]int{"": -1, "StringDeserializer": -1, "IntegerDeserializer": 4, "LongDeserializer": 8})
	return func(data []byte) string {
		switch {
		case data == nil:
			return null
		case len(data) != width:
			return string(data)
		case width == 4:
			return cli.Number(int32(binary.BigEndian.Uint32(data)))
		}
		return cli.Number(int64(binary.BigEndian.Uint64(data)))
	}, err
}

// recordFormat prints as Kafka's DefaultMessageFormatter does, with its properties.
func recordFormat(p properties, keyClass, valueClass string) (func(*kgo.Record) string, error) {
	null, end := p.or("null.literal", "null"), p.or("line.separator", "\n")
	between, betweenHeaders := p.or("key.separator", "\t"), p.or("headers.separator", ",")
	key, badKey := deserializer(p.or("key.deserializer", keyClass), null)
	value, badValue := deserializer(p.or("value.deserializer", valueClass), null)
	header, badHeader := deserializer(p.get("headers.deserializer"), null)
	var columns []func(*kgo.Record) string
	add := func(name string, column func(*kgo.Record) string) {
		if p.flag("print."+name, name == "value") {
			columns = append(columns, column)
		}
	}
	add("timestamp", func(r *kgo.Record) string {
		kind, known := map[int8]string{0: "CreateTime:", 1: "LogAppendTime:"}[r.Attrs.TimestampType()]
		if !known {
			return "NO_TIMESTAMP"
		}
		return kind + cli.Number(r.Timestamp.UnixMilli())
	})
	add("partition", func(r *kgo.Record) string { return "Partition:" + cli.Number(r.Partition) })
	add("offset", func(r *kgo.Record) string { return "Offset:" + cli.Number(r.Offset) })
	add("headers", func(r *kgo.Record) string {
		pairs := make([]string, len(r.Headers))
		for i, h := range r.Headers {
			pairs[i] = h.Key + ":" + header(h.Value)
		}
		return cmp.Or(strings.Join(pairs, betweenHeaders), "NO_HEADERS")
	})
	add("key", func(r *kgo.Record) string { return key(r.Key) })
	add("value", func(r *kgo.Record) string { return value(r.Value) })
	return func(r *kgo.Record) string {
		texts := make([]string, len(columns))
		for i, column := range columns {
			texts[i] = column(r)
		}
		return strings.Join(texts, between) + end
	}, cmp.Or(badKey, badValue, badHeader, refuseUnused(p))
}
