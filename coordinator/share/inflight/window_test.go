package inflight

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// story is a window on a log, and the commands that a test gives it. Offsets are written as 3 or 3-5.
//
//	log BATCH...                        adds batches; one that ends in ! is aborted
//	load START [OFFSETS=STATE/COUNT...] replaces the window by a stored state
//	fetch MEMBER MAX [strict|BATCHSIZE] acquires, and prints OFFSETS/DELIVERIES
//	ack MEMBER OFFSETS=TYPES...         acknowledges; the types are g, a, r (release), x (reject) and n (renew)
//	begin, commit, fail, write          prints a write, ends it one way or the other, or does the first two
//	wait SECONDS, leave MEMBER          ends locks
//	skip OFFSET, letters, archive OFFSETS, start, settled
type story struct {
	*Window
	rules Rules
	log   []Batch
	now   time.Time
}

var stateNames = []string{"available", "acquired", "acknowledged", "archiving", "archived"}

func number(s string) int64 {
	n, _ := strconv.ParseInt(s, 10, 64)
	return n
}

func parseSpan(s string) Span {
	first, last, ok := strings.Cut(s, "-")
	if !ok {
		last = first
	}
	return Span{record.Offset(number(first)), record.Offset(number(last))}
}

func spell(s Span) string {
	if s.Len() == 1 {
		return fmt.Sprint(s.First)
	}
	return fmt.Sprintf("%d-%d", s.First, s.Last)
}

func (s *story) fetch(d Demand) []Acquired {
	wanted, ok := s.Wanted(d, s.rules)
	var read []Batch
	for _, b := range s.log {
		if b.Last >= wanted.First && (len(read) == 0 || int64(read[len(read)-1].Last+1-max(wanted.First, read[0].First)) < wanted.Len()) {
			read = append(read, b)
		}
	}
	if !ok || len(read) == 0 {
		return nil
	}
	return s.Acquire(d, wanted.First, read, s.rules, s.now)
}

func (s *story) acknowledge(member string, args []string) error {
	var acks []Acknowledgement
	for _, arg := range args {
		offsets, types, _ := strings.Cut(arg, "=")
		ack := Acknowledgement{Span: parseSpan(offsets)}
		for _, letter := range types {
			ack.Types = append(ack.Types, int8(strings.IndexRune("garxn", letter)))
		}
		acks = append(acks, ack)
	}
	if err := Check(acks, true); err != nil {
		return err
	}
	_, err := s.Acknowledge(member, acks, s.rules, s.now)
	return err
}

func (s *story) load(args []string) {
	stored := share.State{StartOffset: record.Offset(number(args[0]))}
	for _, arg := range args[1:] {
		parts := strings.FieldsFunc(arg, func(r rune) bool { return r == '=' || r == '/' })
		offsets, state := parseSpan(parts[0]), share.DeliveryState(slices.Index(stateNames, parts[1]))
		stored.Batches = append(stored.Batches,
			share.StateBatch{First: offsets.First, Last: offsets.Last, State: state, DeliveryCount: int16(number(parts[2]))})
	}
	s.Window = Load(stored, s.rules)
}

func (s *story) do(command string, args []string) (out []string) {
	printf := func(format string, args ...any) { out = append(out, fmt.Sprintf(format, args...)) }
	switch command {
	case "log":
		for _, arg := range args {
			offsets, aborted := strings.CutSuffix(arg, "!")
			s.log = append(s.log, Batch{parseSpan(offsets), aborted})
		}
	case "load":
		s.load(args)
	case "fetch":
		mode := append(args, "500")[2]
		for _, a := range s.fetch(Demand{Member: args[0], MaxRecords: number(args[1]), Strict: mode == "strict", BatchSize: number(mode)}) {
			printf("%s/%d", spell(a.Span), a.Deliveries)
		}
	case "ack":
		if err := s.acknowledge(args[0], args[1:]); err != nil {
			printf("%s", kerr.TypedErrorForCode(errcode.Of(err)).Message)
		}
	case "begin", "write":
		if update, needed := s.BeginWrite(); needed {
			printf("start=%d complete=%d", update.StartOffset, update.DeliveryCompleteCount)
			for _, b := range update.Batches {
				printf("%s=%s/%d", spell(Span{b.First, b.Last}), stateNames[b.State], b.DeliveryCount)
			}
		}
		if command == "write" {
			s.EndWrite(true)
		}
	case "commit", "fail":
		s.EndWrite(command == "commit")
	case "wait":
		s.now = s.now.Add(time.Duration(number(args[0])) * time.Second)
		if next := s.Expire(s.rules, s.now); !next.IsZero() {
			printf("next in %s", next.Sub(s.now))
		}
	case "leave":
		s.EndLocks(func(member string) bool { return member == args[0] }, s.now)
		s.Expire(s.rules, s.now)
	case "skip":
		s.SkipTo(record.Offset(number(args[0])))
	case "letters":
		for _, l := range s.DeadLetters() {
			printf("%s/%d rejected=%t", spell(l.Span), l.Deliveries, l.Rejected)
		}
	case "archive":
		s.Archive(parseSpan(args[0]))
	case "start":
		printf("%d", s.Start())
	case "settled":
		printf("%t", s.IsSettled())
	default:
		printf("unknown command")
	}
	return out
}

func newStory(change func(*Rules)) *story {
	s := &story{Window: new(Window), now: time.Unix(1000, 0)}
	s.rules = Rules{LockDuration: 30 * time.Second, DeliveryLimit: 5, MaxInFlight: 100, RenewEnabled: true}
	if change != nil {
		change(&s.rules)
	}
	return s
}

func TestStories(t *testing.T) {
	for name, tc := range map[string]struct {
		rules func(*Rules)
		// Each line has a command, and after -> what it prints.
		script string
	}{
		"members share the records, in whole batches": {script: `
			log 0-2 3-5 6-8
			fetch a 3 -> 0-2/1
			fetch b 4 -> 3-8/1
			fetch c 9`},
		"the batch size divides new records where batches begin": {script: `
			log 0-1 2-3 4-8 9
			fetch a 99 3 -> 0-3/1 4-8/1 9/1`},
		"record_limit stops inside a batch, and leaves the rest to others": {script: `
			log 0-4 5-9
			fetch a 2 strict -> 0-1/1
			fetch b 4 strict -> 2-4/1 5/1
			fetch c 1 -> 6-9/1`},
		"an acknowledgement takes effect when it is committed": {script: `
			log 0-3
			fetch a 9 -> 0-3/1
			ack a 0-3=arxg
			begin -> start=0 complete=3 0=acknowledged/1 1=available/1 2=archived/1 3=archived/1
			fetch b 9
			start -> 0
			commit
			start -> 1
			fetch b 9 -> 1/2
			ack b 1=a
			write -> start=1 complete=3 1=acknowledged/2
			start -> 4
			settled -> true`},
		"after a failed write the member holds its records again": {script: `
			log 0-1
			fetch a 9 -> 0-1/1
			ack a 0-1=a
			begin -> start=0 complete=2 0-1=acknowledged/1
			ack a 0=a -> INVALID_RECORD_STATE
			fail
			start -> 0
			settled -> false
			ack a 0=a
			wait 30
			write -> start=0 complete=1 0=acknowledged/1 1=available/1`},
		"a write ends only its own changes": {script: `
			log 0-1
			fetch a 9 -> 0-1/1
			ack a 0=a
			begin -> start=0 complete=1 0=acknowledged/1
			ack a 1=a
			commit
			start -> 1
			write -> start=1 complete=1 1=acknowledged/1`},
		"only the holder acknowledges, and all or nothing": {script: `
			log 0-1 2-3
			ack a 0=a -> INVALID_RECORD_STATE
			fetch a 2 -> 0-1/1
			fetch b 2 -> 2-3/1
			ack a 0-1=a 2=a -> INVALID_RECORD_STATE
			ack a 0-1=a 1=a -> INVALID_RECORD_STATE
			ack b 3-4=a -> INVALID_REQUEST
			write`},
		"acknowledgements must be well formed": {script: `
			ack a 1-0=a -> INVALID_REQUEST
			ack a 2=a 1=a -> INVALID_REQUEST
			ack a 0= -> INVALID_REQUEST
			ack a 0-2=aa -> INVALID_REQUEST
			ack a 0=? -> INVALID_REQUEST`},
		"a lock ends on time, unless it is renewed": {script: `
			log 0-1
			fetch a 9 -> 0-1/1
			wait 29 -> next in 1s
			ack a 1=n
			write
			wait 1 -> next in 29s
			ack a 0=a -> INVALID_RECORD_STATE
			write -> start=0 complete=0 0=available/1
			fetch b 9 -> 0/2`},
		"a group can forbid renewal": {rules: func(r *Rules) { r.RenewEnabled = false }, script: `
			log 0
			fetch a 9 -> 0/1
			ack a 0=n -> INVALID_RECORD_STATE`},
		"a member that leaves gives up even what it failed to acknowledge": {script: `
			log 0-1 2
			fetch a 2 -> 0-1/1
			fetch b 2 -> 2/1
			ack a 0=a
			begin -> start=0 complete=1 0=acknowledged/1
			leave a
			fail
			wait 0 -> next in 30s
			write -> start=0 complete=0 0=available/1 1=available/1`},
		"the last delivery archives": {rules: func(r *Rules) { r.DeliveryLimit = 2 }, script: `
			log 0-1
			load 0 0-1=available/1
			fetch a 9 -> 0-1/2
			ack a 0=r
			wait 30
			write -> start=0 complete=2 0=archived/2 1=archived/2
			fetch a 9`},
		"records that keep failing come in smaller portions, and at last alone": {script: `
			log 0 1-8 9-16 17
			load 0 0=available/2 1-8=available/3 9-16=available/4
			fetch a 99 -> 0/3
			fetch a 99 -> 1-4/4
			fetch a 99 -> 5-8/4
			fetch a 99 -> 9/5
			fetch a 99 -> 10/5`},
		"a full window only delivers again": {rules: func(r *Rules) { r.MaxInFlight = 4 }, script: `
			log 0-1 2-3 4-5 6-7
			fetch a 99 -> 0-3/1
			ack a 1-3=aar
			write -> start=0 complete=2 1-2=acknowledged/1 3=available/1
			fetch b 99 -> 3/2
			fetch b 99
			ack a 0=a
			write -> start=0 complete=3 0=acknowledged/1
			fetch b 99 -> 4-7/1`},
		"a huge batch is acquired in parts": {script: `
			log 0-99999
			fetch a 1 -> 0-29999/1`},
		"offsets that compaction has removed are passed over": {script: `
			log 1000000-1000001 1000005 2000000
			load 0 0-3=available/1
			fetch a 6 -> 1000000-1000005/1
			start -> 1000000
			fetch b 1 -> 2000000/1`},
		"aborted records are archived without a delivery": {script: `
			log 0-1! 2 3-4! 5
			fetch a 99 -> 2/1 5/1
			ack a 2=a 5=g
			write -> start=2 complete=4 2=acknowledged/1 5=archived/1
			start -> 6`},
		"deleted records end their locks": {script: `
			log 0-3
			fetch a 9 -> 0-3/1
			skip 2
			write -> start=2 complete=0
			ack a 0=r 1-3=a
			write -> start=2 complete=2 2-3=acknowledged/1`},
		"a new leader delivers what the stored state leaves open": {script: `
			log 0-9 10-11
			load 1 1=acknowledged/1 4-5=acknowledged/1 6=available/2 8=archived/1
			start -> 2
			fetch a 99 -> 2-3/1 6/3 7/1 9-11/1`},
		"dead letters go out after their fate is committed": {rules: func(r *Rules) { r.DeadLetters, r.DeliveryLimit = true, 1 }, script: `
			log 0-2
			fetch a 9 -> 0-2/1
			ack a 0-2=xrg
			begin -> start=0 complete=1 0=archiving/1 1=archiving/1 2=archived/1
			letters
			commit
			letters -> 0/1 rejected=true 1/1 rejected=false
			settled -> false
			archive 0-1
			begin -> start=0 complete=3 0=archived/1 1=archived/1
			fail
			letters
			write -> start=0 complete=3 0=archived/1 1=archived/1
			start -> 3`},
		"a new leader sends the dead letters that are left": {script: `
			log 0-2
			load 0 0=archiving/5 1=archiving/2
			letters -> 0/5 rejected=false 1/2 rejected=true
			fetch a 9 -> 2/1`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(tc.rules)
			for line := range strings.Lines(strings.TrimSpace(tc.script)) {
				command, want, _ := strings.Cut(strings.TrimSpace(line), " -> ")
				words := strings.Fields(command)
				if got := strings.Join(s.do(words[0], words[1:]), " "); got != want {
					t.Fatalf("%s: got %q, want %q", command, got, want)
				}
			}
		})
	}
}

// storedOffsets is a coordinator that keeps each offset by itself.
type storedOffsets struct {
	start   record.Offset
	offsets map[record.Offset]share.StateBatch
}

func (s *storedOffsets) write(update share.Update) {
	s.start = max(s.start, update.StartOffset)
	for _, b := range update.Batches {
		for o := b.First; o <= b.Last; o++ {
			if old := s.offsets[o]; b.DeliveryCount > old.DeliveryCount || b.DeliveryCount == old.DeliveryCount && b.State > old.State {
				s.offsets[o] = share.StateBatch{First: o, Last: o, State: b.State, DeliveryCount: b.DeliveryCount}
			}
		}
	}
}

func (s *storedOffsets) read(end record.Offset) share.State {
	state := share.State{StartOffset: s.start}
	for o := s.start; o < end; o++ {
		if b, ok := s.offsets[o]; ok {
			state.Batches = append(state.Batches, b)
		}
	}
	return state
}

func TestEveryRecordIsAcceptedAndThenNeverDeliveredAgain(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := newStory(func(r *Rules) { r.DeliveryLimit, r.MaxInFlight = 1000, 1+random.IntN(30) })
		var end record.Offset
		open, aborted := map[record.Offset]bool{}, map[record.Offset]bool{}
		for range 20 {
			first := end + record.Offset(random.IntN(2)*random.IntN(4))
			b := Batch{Span{first, first + record.Offset(random.IntN(6))}, random.IntN(6) == 0}
			for o := b.First; o <= b.Last; o++ {
				open[o], aborted[o] = !b.Aborted, b.Aborted
			}
			s.log, end = append(s.log, b), b.Last+1
		}
		stored, accepted := storedOffsets{offsets: map[record.Offset]share.StateBatch{}}, map[record.Offset]bool{}
		for step := 0; s.Start() < end; step++ {
			if step == 10_000 {
				t.Fatalf("seed %d: the start is stuck at %d", seed, s.Start())
			}
			d := Demand{Member: "a", MaxRecords: 1 + random.Int64N(10), Strict: random.IntN(2) == 0, BatchSize: random.Int64N(5)}
			var count int64
			for _, a := range s.fetch(d) {
				count += a.Len()
				for o := a.First; o <= a.Last; o++ {
					if accepted[o] || aborted[o] {
						t.Fatalf("seed %d: offset %d is delivered, but was accepted or aborted", seed, o)
					}
					if kind := []string{"a", "a", "r", "n"}[random.IntN(4)]; s.acknowledge("a", []string{fmt.Sprint(o, "=", kind)}) != nil {
						t.Fatalf("seed %d: offset %d is delivered, but not held", seed, o)
					}
				}
			}
			if d.Strict && count > d.MaxRecords {
				t.Fatalf("seed %d: %d records for a limit of %d", seed, count, d.MaxRecords)
			}
			s.do("wait", []string{"10"})
			update, _ := s.BeginWrite()
			lands := random.IntN(5) > 0
			answered := lands && random.IntN(5) > 0
			if lands {
				stored.write(update)
			}
			for _, b := range update.Batches {
				for o := b.First; o <= b.Last && lands && b.State == share.Acknowledged; o++ {
					open[o], accepted[o] = false, answered
				}
			}
			s.EndWrite(answered)
			if random.IntN(10) == 0 {
				s.Window = Load(stored.read(end), s.rules)
			}
		}
		for o, skipped := range open {
			if skipped {
				t.Fatalf("seed %d: offset %d was skipped", seed, o)
			}
		}
	}
}
