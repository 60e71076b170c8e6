package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/compat_test/internal/randomwalk"
)

// An excuse recognises a deliberate difference. It counts only if the manual lists its id.
type excuse struct {
	id string
	// parts says that the brokers' states may differ from then on, which ends the comparison.
	parts bool
	fits  func(randomwalk.Difference) bool
}

var excuses = []excuse{
	{"kafka-crashes", true, func(d randomwalk.Difference) bool {
		return d.Last().Crashed() && !(randomwalk.Step{Answer: d.Got}).Crashed()
	}},
	{"stale-epoch", true, refusesStaleEpoch},
	{"aborted-list", false, omitsAborted},
	{"session-topic", true, endsAtNewTopic},
	{"sequence-after-refusal", true, takesNextInSequence},
	{"aborted-sequence", true, refusesAbortedSequence},
	{"repeated-heartbeat", false, repeatsAssignment},
	{"repeated-heartbeat", true, repeatsJoin},
	{"folded-epoch", true, foldsEpochs},
	{"empty-subscription", true, followsEmptyJoin},
}

var producerEpoch = regexp.MustCompile(`ProducerID=(#pid\d+) ProducerEpoch=(\d+)`)

// refusesStaleEpoch fits if a producer is fenced whose epoch an earlier request has indeed ended,
// or that was never given out.
func refusesStaleEpoch(d randomwalk.Difference) bool {
	last := d.Last()
	claimed := producerEpoch.FindStringSubmatch(last.Text)
	if claimed == nil || last.API() != "InitProducerID" && !strings.HasPrefix(last.Text, "> EndTxn@5") ||
		!strings.HasPrefix(d.Got, "ErrorCode=PRODUCER_FENCED") && !strings.HasPrefix(d.Got, "ErrorCode=INVALID_PRODUCER_EPOCH") {
		return false
	}
	epoch, _ := strconv.Atoi(claimed[2])
	latest := 0
	for _, step := range d.Steps[:len(d.Steps)-1] {
		if given := producerEpoch.FindStringSubmatch(step.Answer); given != nil && given[1] == claimed[1] {
			seen, _ := strconv.Atoi(given[2])
			latest = max(latest, seen)
		} else if step.API() == "InitProducerID" && strings.Contains(step.Answer, "CONCURRENT_TRANSACTIONS") {
			latest++ // it has aborted a transaction, in a new epoch
		}
	}
	return epoch < latest || epoch > latest && last.API() == "InitProducerID"
}

var (
	abortedList = regexp.MustCompile(`AbortedTransactions=\[[^\]]*\]`)
	abortedItem = regexp.MustCompile(`\{[^}]*\}`)
)

// omitsAborted fits if the answers are alike, but that Kafka's lists have further aborted transactions.
func omitsAborted(d randomwalk.Difference) bool {
	kafka := d.Last().Answer
	if abortedList.ReplaceAllString(kafka, "[]") != abortedList.ReplaceAllString(d.Got, "[]") {
		return false
	}
	theirs := abortedList.FindAllString(kafka, -1)
	for i, list := range abortedList.FindAllString(d.Got, -1) {
		if slices.ContainsFunc(abortedItem.FindAllString(list, -1), func(item string) bool { return !strings.Contains(theirs[i], item) }) {
			return false
		}
	}
	return true
}

// takesNextInSequence fits if Kafka holds an earlier transactional batch, which it did not append, against this one.
func takesNextInSequence(d randomwalk.Difference) bool {
	transactional := func(s randomwalk.Step) bool {
		return s.API() == "Produce" && strings.Contains(s.Text, "Transactional=true")
	}
	const code = "OUT_OF_ORDER_SEQUENCE_NUMBER"
	return d.Last().API() == "Produce" && strings.Count(d.Last().Answer, code) > strings.Count(d.Got, code) &&
		slices.ContainsFunc(d.Steps[:len(d.Steps)-1], func(s randomwalk.Step) bool {
			return transactional(s) && (s.Codes()[0] != "NONE" || strings.Contains(s.Answer, "LogAppendTime=")) // refused, or a duplicate
		})
}

// refusesAbortedSequence fits if a transactional batch that Kafka takes for a duplicate is refused, after an abort.
func refusesAbortedSequence(d randomwalk.Difference) bool {
	const code = "OUT_OF_ORDER_SEQUENCE_NUMBER"
	last := d.Last()
	aborts := func(s randomwalk.Step) bool {
		return s.API() == "EndTxn" && !strings.Contains(s.Text, "Commit=true") && s.Codes()[0] == "NONE"
	}
	return last.API() == "Produce" && strings.Contains(last.Text, "Transactional=true") && strings.Contains(last.Answer, "LogAppendTime=") &&
		strings.Count(d.Got, code) > strings.Count(last.Answer, code) && slices.ContainsFunc(d.Steps, aborts)
}

var sessionByName = regexp.MustCompile(`^> Fetch@([7-9]|1[0-2]) .*SessionID=`)

// endsAtNewTopic fits if a session that names its topics misses one that has been deleted.
func endsAtNewTopic(d randomwalk.Difference) bool {
	const code = "UNKNOWN_TOPIC_OR_PARTITION"
	return sessionByName.MatchString(d.Last().Text) && strings.Count(d.Got, code) > strings.Count(d.Last().Answer, code) &&
		slices.ContainsFunc(d.Steps, func(s randomwalk.Step) bool { return s.API() == "DeleteTopics" && s.Codes()[0] == "NONE" })
}

var heartbeatOf = regexp.MustCompile(`MemberID=(\S+) MemberEpoch=(\d+)`)

// repeatsAssignment fits if a member that has missed its latest epoch is told its assignment again.
func repeatsAssignment(d randomwalk.Difference) bool {
	last := d.Last()
	return strings.HasSuffix(last.API(), "GroupHeartbeat") && strings.HasPrefix(d.Got, last.Answer+" Assignment=") &&
		heartbeatOf.FindString(last.Text) != heartbeatOf.FindString(last.Answer)
}

// repeatsJoin fits if a static member is let in again under the member id that it already has.
func repeatsJoin(d randomwalk.Difference) bool {
	member := heartbeatOf.FindStringSubmatch(d.Got)
	return d.Last().Answer == "ErrorCode=UNRELEASED_INSTANCE_ID" && member != nil &&
		slices.ContainsFunc(d.Steps, func(s randomwalk.Step) bool { return strings.HasPrefix(s.Answer, "MemberID="+member[1]+" ") })
}

var groupEpoch = regexp.MustCompile(`(Epoch|Generation)=\d+`)

// foldsEpochs fits if a group's answers differ only in epochs, after a member has left and then a
// topic has changed, with no heartbeat between.
func foldsEpochs(d randomwalk.Difference) bool {
	left, folded := false, false
	for _, s := range d.Steps {
		switch api := s.API(); {
		case api == "LeaveGroup" || strings.Contains(s.Answer, "MemberEpoch=-1"):
			left = true
		case api == "CreateTopics" || api == "DeleteTopics" || api == "CreatePartitions":
			folded = folded || left
		case api == "ConsumerGroupHeartbeat" && s.Codes()[0] == "NONE":
			left = false
		}
	}
	return folded && isAboutAssignment(d.Last()) && groupEpoch.ReplaceAllString(d.Last().Answer, "") == groupEpoch.ReplaceAllString(d.Got, "")
}

// followsEmptyJoin fits if assignments differ in a group that a member has joined with no topics.
func followsEmptyJoin(d randomwalk.Difference) bool {
	return isAboutAssignment(d.Last()) && d.Last().Codes()[0] == "NONE" && !strings.Contains(d.Got, "ErrorCode") &&
		slices.ContainsFunc(d.Steps, func(s randomwalk.Step) bool {
			return strings.Contains(s.Text, " MemberEpoch=0 ") && strings.Contains(s.Text, "SubscribedTopicNames=[]") && s.Codes()[0] == "NONE"
		})
}

func isAboutAssignment(s randomwalk.Step) bool {
	return slices.Contains([]string{"ConsumerGroupHeartbeat", "ConsumerGroupDescribe", "JoinGroup"}, s.API())
}

// A verdict is what came of comparing two plays of a sequence.
type verdict struct {
	compared int            // how many steps
	listed   map[int]string // the ids of deliberate differences, by step
	unlisted *randomwalk.Difference
}

func judge(kafka, got []randomwalk.Step, listed []string) verdict {
	v := verdict{listed: map[int]string{}}
	for i := range min(len(kafka), len(got)) {
		v.compared++
		if kafka[i] == got[i] {
			continue
		}
		d := randomwalk.Difference{Steps: kafka[:i+1], Got: got[i].Answer}
		at := slices.IndexFunc(excuses, func(e excuse) bool { return slices.Contains(listed, e.id) && e.fits(d) })
		if at < 0 {
			v.unlisted = &d
			break
		}
		v.listed[i] = excuses[at].id
		if excuses[at].parts {
			break
		}
	}
	return v
}
