// Package errcode carries Kafka's error codes in Go errors, from the component that refuses a
// request to the handler that answers it. It is part of the broker's insides.
package errcode

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

type explained struct {
	code    *kerr.Error
	message string
}

func (e *explained) Error() string { return e.message }
func (e *explained) Unwrap() error { return e.code }

// New returns an error with the given code and a message for the client. Where the code says it
// all, return the [kerr.Error] itself.
func New(code *kerr.Error, format string, args ...any) error {
	return &explained{code, fmt.Sprintf(format, args...)}
}

// Of returns the code to answer with: 0 for nil, and UNKNOWN_SERVER_ERROR for an error that
// carries none.
func Of(err error) int16 {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code.Code
	}
	return kerr.UnknownServerError.Code
}

// Message returns the text to answer with, or nil if there is nothing to add to the code.
func Message(err error) *string {
	if _, bare := err.(*kerr.Error); bare || err == nil { //nolint:errorlint // only an unwrapped code has no text
		return nil
	}
	return new(err.Error())
}
