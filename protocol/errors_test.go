package protocol

import (
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// errorCodeFields returns every field named ErrorCode that a value holds, however it is nested.
func errorCodeFields(v reflect.Value) (found []reflect.Value) {
	v = reflect.Indirect(v)
	switch v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			found = append(found, errorCodeFields(v.Index(i))...)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name == "ErrorCode" || field.Name == "AcknowledgeErrorCode" {
				found = append(found, value)
			}
			found = append(found, errorCodeFields(value)...)
		}
	}
	return found
}

func TestEveryErrorCodeOfEveryResponseIsFound(t *testing.T) {
	for key := range APIs() {
		resp := key.Response()
		populate(reflect.ValueOf(resp).Elem())
		fields := errorCodeFields(reflect.ValueOf(resp))
		for _, field := range fields {
			field.SetInt(0)
		}
		if errs, codes := slices.Collect(Errors(resp)), ErrorCodesOf(resp); len(fields) == 0 || len(errs)+len(codes.List()) > 0 {
			t.Errorf("%s has %d error codes, and as a success the errors %v and %v", key.Name(), len(fields), errs, codes.List())
		}
		for i, field := range fields {
			field.SetInt(7)
			errs, codes := slices.Collect(Errors(resp)), ErrorCodesOf(resp)
			if len(errs) != 1 || errs[0].Code != 7 || !slices.Equal(codes.List(), []int16{7}) {
				t.Errorf("%s, error code %d of %d: found %v and %v", key.Name(), i+1, len(fields), errs, codes.List())
			}
			field.SetInt(0)
		}
	}
}

func TestEveryAPIAndVersionCanBeRefused(t *testing.T) {
	apis := APIs()
	refusals := []ResponseError{
		{Code: kerr.PolicyViolation.Code, Message: "why"},
		{Code: kerr.ClusterAuthorizationFailed.Code},
		{Code: kerr.UnsupportedVersion.Code},
		{Code: kerr.UnknownTopicOrPartition.Code, Subject: Subject{Topic: "text"}},
	}
	everyRequest(apis, func(_ API, made kmsg.Request) {
		// An empty request may leave no place for an error, but must be refused without a panic.
		empty := kmsg.RequestForKey(made.Key())
		empty.SetVersion(made.GetVersion())
		isEmpty := reflect.DeepEqual(made, empty)
		req := kmsg.RequestForKey(made.Key())
		req.SetVersion(made.GetVersion())
		if err := req.ReadFrom(made.AppendTo(nil)); err != nil {
			t.Fatalf("%T %d: %v", req, req.GetVersion(), err)
		}
		for _, want := range refusals {
			resp := apis.Refuse(req, want)
			got := slices.Collect(Errors(AsSent(resp)))
			isOther := func(e ResponseError) bool { return e.Code != want.Code || e.Message != "" && e.Message != want.Message }
			if !isEmpty && (len(got) == 0 || ErrorCodesOf(resp).n != 1) || slices.ContainsFunc(got, isOther) {
				t.Errorf("%T %d, refused with %+v, has the errors %+v", req, req.GetVersion(), want, got)
			}
		}
	})
}

func TestAnErrorNamesWhatItIsAbout(t *testing.T) {
	req := &kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{
		{Group: "g", Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "t", Partitions: []int32{3}}}},
	}}
	for code, want := range map[*kerr.Error]Subject{
		kerr.NotCoordinator:       {Group: "g"},
		kerr.UnstableOffsetCommit: {Group: "g", Topic: "t", Partition: 3, OfPartition: true},
	} {
		got := slices.Collect(Errors(AsSent(APIs().Refuse(req, ResponseError{Code: code.Code}))))
		if !slices.Equal(got, []ResponseError{{Code: code.Code, Subject: want}}) {
			t.Errorf("%s: got %+v, want it for %+v", code.Message, got, want)
		}
	}
}

func TestTheErrorCodesOfProduceAndFetchCostNoAllocation(t *testing.T) {
	for _, resp := range []kmsg.Response{new(kmsg.ProduceResponse), new(kmsg.FetchResponse)} {
		populate(reflect.ValueOf(resp).Elem())
		if n := testing.AllocsPerRun(100, func() { ErrorCodesOf(resp) }); n > 0 {
			t.Errorf("%T: %v allocations", resp, n)
		}
	}
}
