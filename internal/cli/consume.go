package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/admin"
)

// idleCheck is how often a consumer that gets no records looks whether it should stop.
const idleCheck = 250 * time.Millisecond

// Consume is the command kserve consume.
type Consume struct {
	Connection
	Topic         string   `arg:"" help:"The topic."`
	FromBeginning bool     `xor:"start" help:"Start at the oldest record instead of the next new one. A group's own offsets win."`
	MaxMessages   *int     `placeholder:"N" help:"Exit after N records."`
	ExitAtEnd     bool     `help:"Exit after the last record that the topic had at the start."`
	Group         string   `placeholder:"G" xor:"partition,offset" help:"Read as a member of this group, and commit what is printed."`
	ShareGroup    string   `placeholder:"G" help:"Read as a member of this share group, and accept what is printed."`
	Partition     *int32   `placeholder:"N" xor:"partition" help:"Read only this partition."`
	Offset        *int64   `placeholder:"N" xor:"start,offset" help:"Start at this offset. Needs --partition if there are several."`
	ReadCommitted bool     `help:"Leave out open and aborted transactions."`
	Print         []string `placeholder:"FIELD" enum:"key,partition,offset,timestamp,headers,value" help:"Print these, parted by tabs: key, partition, offset, timestamp, headers, value. The value comes last unless it is named."`

	// Only the stand-in for Kafka's console consumer sets these.
	Format      func(*kgo.Record) string `kong:"-"` // a whole line
	IdleLimit   *time.Duration           `kong:"-"` // stop once no record has come for this long
	SkipCommits bool                     `kong:"-"` // leave the group's offsets as they are
}

// Help is shown by kong.
func (*Consume) Help() string {
	return examples("kserve consume orders --from-beginning --print partition,offset,key",
		"kserve consume orders --group billing --max-messages 10",
		"kserve consume jobs --share-group workers",
		"kserve consume orders --from-beginning --exit-at-end --json > orders.jsonl")
}

// Validate is called by kong once it has parsed the flags.
func (c *Consume) Validate() error {
	switch {
	case c.MaxMessages != nil && *c.MaxMessages < 1:
		return errors.New("--max-messages must be at least 1")
	case c.JSON && len(c.Print) > 0:
		return errors.New("--json prints every field: drop --print")
	}
	return cmp.Or(c.checkShareGroup(), c.Connection.Validate())
}

// Partitions returns the partitions to read.
func (c *Consume) Partitions(t admin.Topic) ([]admin.Partition, error) {
	switch n := len(t.Partitions); {
	case c.Partition != nil && (*c.Partition < 0 || int(*c.Partition) >= n):
		return nil, fmt.Errorf("topic %q has no partition %d: choose one from 0 to %d", t.Name, *c.Partition, n-1)
	case c.Partition != nil:
		return t.Partitions[*c.Partition:][:1], nil
	case c.Offset != nil && n > 1:
		return nil, fmt.Errorf("topic %q has %d partitions: say with --partition which one --offset is in", t.Name, n)
	}
	return t.Partitions, nil
}

// unread checks --offset, and returns the ends of the partitions that have something to read now.
// It asks nothing unless a flag needs the answer, so that a topic with an offline partition can be read.
func (c *Consume) unread(ctx context.Context, s *Session, partitions []admin.Partition) (admin.Offsets, error) {
	if c.Offset == nil && !c.ExitAtEnd {
		return nil, nil
	}
	starts, ends, err := s.bounds(ctx, partitions, c.ReadCommitted)
	if err != nil {
		return nil, err
	}
	var positions admin.Offsets
	if c.Group != "" {
		positions, err = s.Committed(ctx, c.Group)
		if err != nil {
			return nil, err
		}
	}
	for id, end := range ends {
		position, known := positions[id]
		switch {
		case c.Offset != nil && (*c.Offset < starts[id] || *c.Offset > end):
			return nil, fmt.Errorf("%s has no offset %d: choose one from %d to %d", id, *c.Offset, starts[id], end)
		case c.Offset != nil:
			position = *c.Offset
		case !known && !c.FromBeginning:
			position = end
		}
		if max(position, starts[id]) >= end {
			delete(ends, id)
		}
	}
	return ends, nil
}

// Options returns the options of the client that reads.
func (c *Consume) Options() []kgo.Opt {
	if c.ShareGroup != "" {
		return c.shareOptions()
	}
	start := kgo.NewOffset().AtEnd()
	if c.FromBeginning {
		start = kgo.NewOffset().AtStart()
	} else if c.Offset != nil {
		start = kgo.NewOffset().At(*c.Offset)
	}
	// A transaction's marker may be a partition's last record, so markers are needed to see the end.
	options := []kgo.Opt{
		kgo.KeepControlRecords(), kgo.FetchMaxWait(2 * idleCheck),
		kgo.ConsumeStartOffset(start), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
	}
	if c.ReadCommitted {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	if c.Group != "" {
		options = append(options, kgo.ConsumerGroup(c.Group), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
			kgo.Balancers(kgo.RangeBalancer(), kgo.RoundRobinBalancer())) // Other clients offer these by default.
	}
	if c.Partition != nil {
		return append(options, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{c.Topic: {*c.Partition: start}}))
	}
	return append(options, kgo.ConsumeTopics(c.Topic))
}

// Execute prints records until a flag or an interrupt stops it.
func (c *Consume) Execute(ctx context.Context, s *Session) error {
	t, err := s.Topic(ctx, c.Topic)
	if err != nil {
		return err
	}
	if err := c.checkGroupType(ctx, s); err != nil {
		return err
	}
	partitions, err := c.Partitions(t)
	if err != nil {
		return err
	}
	unread, err := c.unread(ctx, s, partitions)
	if err != nil {
		return err
	}
	_, err = c.PrintRecords(ctx, s, c.Options(), unread)
	return err
}

// PrintRecords reads with a client of its own, and returns how many records it has printed.
func (c *Consume) PrintRecords(ctx context.Context, s *Session, options []kgo.Opt, unread admin.Offsets) (int, error) {
	var join *firstJoin
	if c.Group != "" && !s.ForTool { // Kafka's console consumer waits for ever.
		join = &firstJoin{deadline: time.Now().Add(s.Timeout)}
		options = slices.Concat(options, join.options(s.Timeout))
	}
	acks := new(acknowledgements)
	if c.ShareGroup != "" {
		options = append(slices.Clip(options), acks.option())
	}
	client, err := s.newClient(options...)
	if err != nil {
		return 0, err
	}
	defer client.CloseAllowingRebalance()
	signal.Ignore(syscall.SIGPIPE) // SIGPIPE would kill the process before it has left its group.
	file, _ := s.Out.(*os.File)
	r := reader{
		Consume: c, s: s, client: client, join: join, acks: acks, unread: unread, out: bufio.NewWriter(s.Out), escape: isTerminal(file),
	}
	if err := r.read(ctx); !errors.Is(err, syscall.EPIPE) {
		return r.printed, err
	}
	return r.printed, nil
}

// A reader prints records until it has reason to stop.
type reader struct {
	*Consume
	s       *Session
	client  *kgo.Client
	join    *firstJoin // nil if the reader waits for its group without a limit, or has none
	acks    *acknowledgements
	out     *bufio.Writer
	escape  bool          // the output is a terminal
	unread  admin.Offsets // with --exit-at-end, the ends that have yet to be reached
	printed int
}

func (r *reader) done() bool {
	return r.MaxMessages != nil && r.printed == *r.MaxMessages || r.ExitAtEnd && len(r.unread) == 0
}

func (r *reader) read(ctx context.Context) error {
	for progress := time.Now(); !r.done() && !interrupted(ctx) && !readerLeft(r.s.Out); {
		wait, cancel := context.WithTimeout(ctx, idleCheck)
		fetches := r.client.PollFetches(wait)
		cancel()
		taken := r.take(fetches)
		if err := r.out.Flush(); err != nil {
			return err
		}
		if err := cmp.Or(r.commit(ctx, taken), r.fatal(fetches)); err != nil {
			return err
		}
		r.client.AllowRebalance()
		switch {
		case len(taken) > 0:
			progress = time.Now()
		case r.join != nil && r.join.overdue():
			return fmt.Errorf("cannot join group %q within %s (%w): see kserve health, or raise --timeout",
				r.Group, r.Timeout, r.join.failure)
		case r.IdleLimit != nil && time.Since(progress) > *r.IdleLimit:
			return nil
		case r.ExitAtEnd && time.Since(progress) > r.Timeout:
			id := slices.MinFunc(slices.Collect(maps.Keys(r.unread)), admin.TopicPartition.Compare)
			return fmt.Errorf("%s has sent nothing for %s, short of its end at offset %d: see kserve health, the broker's log and whether "+
				"another member of the group has it, or raise --timeout", id, r.Timeout, r.unread[id])
		}
	}
	return nil
}

// take prints the records that are wanted, and returns them with the markers among them.
func (r *reader) take(fetches kgo.Fetches) (taken []*kgo.Record) {
	for record := range fetches.RecordsAll() {
		if r.done() {
			break
		}
		if r.ExitAtEnd {
			id := admin.TopicPartition{Topic: record.Topic, Partition: record.Partition}
			end := r.unread[id]
			if record.Offset+1 >= end {
				delete(r.unread, id)
			}
			if record.Offset >= end {
				continue
			}
		}
		taken = append(taken, record)
		if !record.Attrs.IsControl() {
			r.print(record)
			r.printed++
		}
	}
	return taken
}

// print writes a record to the buffer. If that fails, Flush reports it.
func (r *reader) print(record *kgo.Record) {
	switch {
	case r.Format != nil && r.escape:
		_, _ = r.out.WriteString(visible.Lines(r.Format(record)))
	case r.Format != nil:
		_, _ = r.out.WriteString(r.Format(record))
	case r.JSON && r.escape:
		_ = writeVisibleJSON(r.out, encodeRecord(record))
	case r.JSON:
		_ = newEncoder(r.out).Encode(encodeRecord(record))
	default:
		r.printFields(record)
	}
}

func (r *reader) printFields(record *kgo.Record) {
	fields := r.Print
	if !slices.Contains(fields, "value") {
		fields = append(slices.Clip(fields), "value")
	}
	for i, name := range fields {
		text := field(record, name)
		if r.escape {
			text = visible.Field(text)
		}
		if i > 0 {
			_ = r.out.WriteByte('\t')
		}
		_, _ = r.out.WriteString(text)
	}
	_ = r.out.WriteByte('\n')
}

func field(record *kgo.Record, name string) string {
	switch name {
	case "key":
		return string(record.Key)
	case "partition":
		return Number(record.Partition)
	case "offset":
		return Number(record.Offset)
	case "timestamp":
		return record.Timestamp.UTC().Format(timeFormat)
	case "headers":
		pairs := make([]string, len(record.Headers))
		for i, h := range record.Headers {
			pairs[i] = h.Key + "=" + string(h.Value)
		}
		return strings.Join(pairs, ",")
	}
	return string(record.Value)
}

// commit commits the records even after an interrupt, since they have been printed.
func (r *reader) commit(ctx context.Context, records []*kgo.Record) error {
	if r.ShareGroup != "" && len(records) > 0 {
		return r.accept(ctx, records)
	}
	if r.Group == "" || r.SkipCommits || len(records) == 0 {
		return nil
	}
	ctx, cancel := r.s.step(context.WithoutCancel(ctx))
	defer cancel()
	err := r.client.CommitRecords(ctx, records...)
	rebalanced := errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.UnknownMemberID)
	if rebalanced && !r.done() {
		r.s.Note("The group has changed, so the last records are not committed and may be read again.")
		return nil
	}
	return Refused("commit the printed records for group", r.Group, err, "")
}

// fatal returns the first fetch error that a retry would not cure. It prints the others as notes.
func (r *reader) fatal(fetches kgo.Fetches) error {
	for _, failed := range fetches.Errors() {
		code, isCode := errors.AsType[*kerr.Error](failed.Err)
		switch {
		case errors.Is(failed.Err, context.DeadlineExceeded), errors.Is(failed.Err, context.Canceled):
		case !r.s.ForTool && (code == kerr.UnknownTopicID || code == kerr.UnknownTopicOrPartition):
			return notFoundError{"topic", r.Topic}
		case code == kerr.UnknownMemberID, code == kerr.IllegalGeneration, isCode && code.Retriable,
			errors.As(failed.Err, new(*kgo.ErrDataLoss)), !isCode && errors.As(failed.Err, new(*kgo.ErrGroupSession)):
			if r.join != nil && r.join.holdsBack(failed.Err) {
				continue
			}
			r.s.Note(failed.Err.Error())
		default:
			return Refused("read topic", r.Topic, failed.Err, "")
		}
	}
	return nil
}
