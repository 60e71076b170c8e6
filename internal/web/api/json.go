package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/kserve-broker/kserve/base/textfile"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/apierr"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/web"
)

// maxBodyBytes holds a rule with the longest client id that the protocol allows.
const maxBodyBytes = 64 << 10

// Failure is the body of every answer that is an error. The pages show its message as it is, so a message that a
// person can cause names no route, parameter or flag.
type Failure struct {
	Message string `json:"message"`
	// NodeDown says that the cause is that the process's own node is down.
	NodeDown bool `json:"node_down,omitempty"`
	// Write is set if a produced record may appear in spite of the error.
	Write *admin.UnsettledWrite `json:"write,omitempty"`
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[*web.StatusError](err); ok {
		return refused.Status
	}
	switch {
	case errors.Is(err, apierr.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, apierr.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, apierr.ErrConflict):
		return http.StatusConflict
	case errors.Is(err, quorum.ErrUnreachable), errors.Is(err, inspect.ErrNodeDown):
		return http.StatusServiceUnavailable
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	}
	return http.StatusInternalServerError
}

func fail(w http.ResponseWriter, err error) {
	status := statusOf(err)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="kserve"`)
	}
	failure := Failure{Message: err.Error(), NodeDown: errors.Is(err, inspect.ErrNodeDown)}
	if unsettled, ok := errors.AsType[*admin.UnsettledError](err); ok {
		failure.Write = &unsettled.Write
	}
	reply(w, status, failure)
}

func reply[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // A write fails only if the caller has gone.
}

// decode reads a body that is one JSON object with no fields but Body's. An empty body counts as {}.
// The content type is ignored, because curl -d and Python's urllib call everything a form.
func decode[Body any](w http.ResponseWriter, r *http.Request) (Body, error) {
	return decodeUpTo[Body](w, r, maxBodyBytes)
}

func decodeUpTo[Body any](w http.ResponseWriter, r *http.Request, maxBytes int64) (body Body, err error) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, web.Errorf(http.StatusRequestEntityTooLarge, "the request is larger than the limit of %d bytes: send less", maxBytes)
	} else if err != nil {
		return body, web.Errorf(http.StatusBadRequest, "the request has not arrived whole: %v: send it again", err)
	}
	data = bytes.TrimSpace([]byte(textfile.Decode(data)))
	if len(data) == 0 {
		return body, nil
	}
	if data[0] != '{' || !json.Valid(data) {
		return body, web.Errorf(http.StatusBadRequest, "the body is not one JSON object: check its braces, commas and double quotes")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return body, web.Errorf(http.StatusBadRequest, "%s", explainJSON(err))
	}
	return body, nil
}

// explainJSON rewords an error of encoding/json without Go's names. A person can type a bad value into a form, but only a
// program can send a field that is unknown or of the wrong type, so only those errors point to the OpenAPI file.
func explainJSON(err error) string {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		text := fmt.Sprintf("%.200s", strings.TrimPrefix(err.Error(), "json: "))
		if strings.HasPrefix(text, "unknown field") {
			return text + ": see " + specPath
		}
		return text
	}
	// The value is spelt out only for a number that its numeric field cannot hold.
	if number, ok := strings.CutPrefix(mismatch.Value, "number "); ok {
		return fmt.Sprintf("%.40s is out of range for the %s: give a whole number with fewer digits",
			number, strings.ReplaceAll(mismatch.Field, "_", " "))
	}
	want := "a string"
	switch mismatch.Type.Kind() {
	case reflect.Int, reflect.Int32:
		want = "a whole number of 32 bits"
	case reflect.Bool:
		want = "true or false"
	case reflect.Slice:
		want = "an array"
	}
	return fmt.Sprintf("field %q takes %s, not this %.40s: see %s", mismatch.Field, want, mismatch.Value, specPath)
}

// replyUnless answers 200 with a body, unless there is an error to return.
func replyUnless[Body any](w http.ResponseWriter, body Body, err error) error {
	if err == nil {
		reply(w, http.StatusOK, body)
	}
	return err
}
