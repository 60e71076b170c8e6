package traffic

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol"
)

const (
	// maxErrors is how many different errors are kept of a client.
	maxErrors = 8
	// maxCauses is how many causes a connection keeps for the answers that are still to come.
	maxCauses = 2 * maxErrors
)

// Error is an error that a client has met. Its JSON form is offered to users.
type Error struct {
	// Time is when it last did.
	Time time.Time `json:"time"`
	// API is empty if the broker refused the connection. Error is then the reason, and otherwise Kafka's name.
	API   string `json:"api"`
	Error string `json:"error"`
	Count uint64 `json:"count"`
	Subject
	// Partition and Message are those of the last time. The message is what the broker told the client or its log.
	Partition *int32 `json:"partition,omitempty"`
	Message   string `json:"message,omitempty"`
}

// Subject is what an error is about. Errors with different subjects are counted apart.
type Subject struct {
	Topic           string `json:"topic,omitempty"`
	Group           string `json:"group,omitempty"`
	TransactionalID string `json:"transactional_id,omitempty"`
	// User is the name that a failed login has claimed.
	User string `json:"user,omitempty"`
}

func (e Error) isLike(other Error) bool {
	return e.API == other.API && e.Error == other.Error && e.Subject == other.Subject
}

// withError adds to a list of errors in place.
func withError(errs []Error, e Error) []Error {
	if i := slices.IndexFunc(errs, e.isLike); i >= 0 {
		earlier := errs[i]
		if earlier.Time.After(e.Time) {
			earlier, e = e, earlier
		}
		e.Count += earlier.Count
		errs = slices.Delete(errs, i, i+1)
	}
	at := 0
	for at < len(errs) && errs[at].Time.After(e.Time) {
		at++
	}
	errs = slices.Insert(errs, at, e)
	return errs[:min(len(errs), maxErrors)]
}

// explains reports whether a cause is that of a failure. One answer may deny several topics or groups.
func explains(cause protocol.Cause, f failure) bool {
	agree := func(a, b string) bool { return a == "" || b == "" || a == b }
	return cause.Code == f.code && agree(cause.Topic, f.Topic) && agree(cause.Group, f.Group) &&
		agree(cause.TransactionalID, f.TransactionalID)
}

// with returns the failure with what its cause adds.
func (f failure) with(cause protocol.Cause) failure {
	f.Topic = cmp.Or(f.Topic, cause.Topic)
	f.Group = cmp.Or(f.Group, cause.Group)
	f.TransactionalID = cmp.Or(f.TransactionalID, cause.TransactionalID)
	f.User = cause.User
	f.message = cause.Text
	if cause.Denied != "" {
		f.message = cause.Denied + " is not authorized: " + cause.Text
	}
	// Whatever has a cause, such as an error that a rule has injected, is not the protocol's usual course.
	f.normal = false
	return f
}

// hangUp is a connection that is closed in place of an answer. The code is Kafka's for what the client sees.
var hangUp = failure{code: kerr.NetworkException.Code}

// asError returns a failure in its bounded form.
func (f failure) asError(api string, now time.Time) Error {
	return Error{
		Time: now, API: api, Error: protocol.ErrorName(f.code), Count: 1,
		Subject: Subject{
			Topic:           shorten(f.Topic, maxSubjectBytes),
			Group:           shorten(f.Group, maxSubjectBytes),
			TransactionalID: shorten(f.TransactionalID, maxSubjectBytes),
			User:            shorten(f.User, maxSubjectBytes),
		},
		Partition: f.partition,
		Message:   shorten(f.message, maxErrorBytes),
	}
}
