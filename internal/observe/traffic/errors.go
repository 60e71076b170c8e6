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
	// Time is when the client last met it.
	Time time.Time `json:"time"`
	// API is empty if the broker refused the connection. Error is then the reason, and otherwise Kafka's name.
	API   string `json:"api"`
	Error string `json:"error"`
	Count uint64 `json:"count"`
	Subject
	// Partition and Message are those of the latest occurrence. The message is what the broker told the client or its log.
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

func (s Subject) bounded() Subject {
	return Subject{
		Topic:           shorten(s.Topic, maxSubjectBytes),
		Group:           shorten(s.Group, maxSubjectBytes),
		TransactionalID: shorten(s.TransactionalID, maxSubjectBytes),
		User:            shorten(s.User, maxSubjectBytes),
	}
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

// cause is a [protocol.Cause] in its bounded form.
type cause struct {
	Subject
	code    int16
	message string
}

func causeOf(given protocol.Cause) cause {
	message := given.Text
	if given.Denied != "" {
		message = given.Denied + " is not authorized: " + message
	}
	subject := Subject{Topic: given.Topic, Group: given.Group, TransactionalID: given.TransactionalID, User: given.User}
	return cause{Subject: subject.bounded(), code: given.Code, message: shorten(message, maxErrorBytes)}
}

// explains reports whether a cause is that of a failure whose subject is bounded. One answer may deny several topics or groups.
func (c cause) explains(f failure) bool {
	agree := func(a, b string) bool { return a == "" || b == "" || a == b }
	return c.code == f.code && agree(c.Topic, f.Topic) && agree(c.Group, f.Group) && agree(c.TransactionalID, f.TransactionalID)
}

// with returns the failure with what its cause adds.
func (f failure) with(c cause) failure {
	f.Topic = cmp.Or(f.Topic, c.Topic)
	f.Group = cmp.Or(f.Group, c.Group)
	f.TransactionalID = cmp.Or(f.TransactionalID, c.TransactionalID)
	f.User = c.User
	f.message = c.message
	// An error that has a cause, such as one that a rule has injected, is never a normal step.
	f.normal = false
	return f
}

// hangUp is a connection that is closed in place of an answer. The code is Kafka's for what the client sees.
var hangUp = failure{code: kerr.NetworkException.Code}

// isLike reports whether two failures of one answer count as one error.
func (f failure) isLike(other failure) bool {
	return f.code == other.code && f.Subject == other.Subject
}

// asError returns a failure, whose subject is bounded, as users see it.
func (f failure) asError(api string, now time.Time) Error {
	e := Error{
		Time: now, API: api, Error: protocol.ErrorName(f.code), Count: 1,
		Subject: f.Subject, Message: shorten(f.message, maxErrorBytes),
	}
	if f.ofPartition {
		e.Partition = new(f.partition)
	}
	return e
}
