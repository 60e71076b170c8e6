package record

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// maxRecordErrors keeps a response small however many records are at fault. A client fails the
// records that are not listed all the same, with a less exact message.
const maxRecordErrors = 100

// RecordErrors refuses a batch because of single records. It carries INVALID_TIMESTAMP if any of
// them has a bad time, and INVALID_RECORD otherwise.
type RecordErrors struct { //nolint:revive // about single records, as opposed to the batch; Kafka's name for it
	Records []RecordError // the first of them, in order

	total   int
	badTime bool
}

// RecordError says what is wrong with the record at an index of its batch.
type RecordError struct { //nolint:revive // about single records, as opposed to the batch; Kafka's name for it
	Index   int32
	Message string
}

func (e *RecordErrors) Error() string {
	first := e.Records[0]
	return fmt.Sprintf("the batch is refused for %d of its records, first for record %d: %s", e.total, first.Index, first.Message)
}

// Unwrap returns the error code.
func (e *RecordErrors) Unwrap() error {
	if e.badTime {
		return kerr.InvalidTimestamp
	}
	return kerr.InvalidRecord
}

func (e *RecordErrors) missingKey(index int32) *RecordErrors {
	return e.add(index, false, func() string { return "it has no key, which a compacted topic requires" })
}

func (e *RecordErrors) claimedAppendTime(index int32) *RecordErrors {
	return e.add(index, true, func() string { return "its timestamp type is LogAppendTime, which only the broker may set" })
}

func (e *RecordErrors) outOfRange(index int32, timestamp int64, r *Rules) *RecordErrors {
	return e.add(index, true, func() string {
		side, limit := "before", r.BeforeMaxMs
		if timestamp > r.Now {
			side, limit = "after", r.AfterMaxMs
		}
		return fmt.Sprintf("its timestamp %d is more than %d ms %s the broker's time %d: "+
			"check the producer's clock, or raise message.timestamp.%[3]s.max.ms", timestamp, limit, side, r.Now)
	})
}

// add counts one more record, starting a list if e is nil. Only listed records cost a message.
func (e *RecordErrors) add(index int32, badTime bool, message func() string) *RecordErrors {
	if e == nil {
		e = new(RecordErrors)
	}
	e.total++
	e.badTime = e.badTime || badTime
	if len(e.Records) < maxRecordErrors {
		e.Records = append(e.Records, RecordError{index, message()})
	}
	return e
}
