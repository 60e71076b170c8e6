package protocol

import (
	"cmp"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// populate gives every field a value other than its default, and every list two elements.
func populate(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		if tags, ok := v.Addr().Interface().(*kmsg.Tags); ok {
			tags.Set(9, []byte("tag"))
			return
		}
		for i := range v.NumField() {
			populate(v.Field(i))
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		populate(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fallthrough
	case reflect.Array:
		populate(v.Index(0))
		populate(v.Index(1))
	case reflect.String:
		v.SetString("text")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(77).Convert(v.Type()))
	}
}

// everyRequest calls f with an empty and a full request of each version that is served.
func everyRequest(f func(row api, req kmsg.Request)) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		row, served := lookupAPI(key)
		for version := row.min; served && version <= row.max; version++ {
			full := key.Request()
			populate(reflect.ValueOf(full).Elem())
			for _, req := range []kmsg.Request{key.Request(), full} {
				req.SetVersion(version)
				f(row, req)
			}
		}
	}
}

func TestEveryShapeIsWhatKmsgWrites(t *testing.T) {
	everyRequest(func(row api, req kmsg.Request) {
		body, s := req.AppendTo(nil), parseShape(row.shape, req.GetVersion())
		w := walk{Reader: kbin.Reader{Src: body}, flexible: req.IsFlexible()}
		w.value(&s)
		if !w.Ok() || len(w.Src) > 0 {
			t.Errorf("%T %d: %d of %d bytes are left, and all was there: %v", req, req.GetVersion(), len(w.Src), len(body), w.Ok())
		}
		for cut := range body {
			if _, err := takeCensus(body[:cut], &s, req.IsFlexible()); err == nil {
				t.Fatalf("%T %d: accepted the first %d of %d bytes", req, req.GetVersion(), cut, len(body))
			}
		}
	})
}

func TestCensusBounds(t *testing.T) {
	tagged := func(n uint32) kmsg.Request {
		req := &kmsg.FetchRequest{Version: 18}
		for tag := range n {
			req.ReplicaState.UnknownTags.Set(tag, nil) // inside a tagged field
		}
		return req
	}
	named := func(n int) kmsg.Request { return &kmsg.DeleteGroupsRequest{Groups: make([]string, n)} }
	numbered := func(n int) kmsg.Request {
		return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Partitions: make([]int32, n)}}}
	}
	for _, tc := range []struct {
		req     kmsg.Request
		want    requestCounts
		refusal string
	}{
		{tagged(maxUnknownTags), requestCounts{unknownTags: maxUnknownTags}, ""},
		{tagged(maxUnknownTags + 1), requestCounts{}, "tagged fields"},
		{named(maxOuterEntries), requestCounts{entries: maxOuterEntries, outer: maxOuterEntries}, ""},
		{named(maxOuterEntries + 1), requestCounts{entries: maxOuterEntries + 1, outer: maxOuterEntries + 1}, "entries"},
		{numbered(maxNumbers), requestCounts{entries: 1, outer: 1, numbers: maxNumbers}, ""},
		{numbered(maxNumbers + 1), requestCounts{}, "numbers"},
	} {
		row, _ := lookupAPI(kmsg.Key(tc.req.Key()))
		s := parseShape(row.shape, tc.req.GetVersion())
		got, err := takeCensus(tc.req.AppendTo(nil), &s, tc.req.IsFlexible())
		err = cmp.Or(err, got.checkOuter(kmsg.Key(tc.req.Key())))
		if got != tc.want || (err != nil) != (tc.refusal != "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
			t.Errorf("%T: got %+v, %v; want %+v, %q", tc.req, got, err, tc.want, tc.refusal)
		}
	}
}

// FuzzCensus checks the point of a census: kmsg allocates no more for a request than it is charged.
func FuzzCensus(f *testing.F) {
	everyRequest(func(row api, req kmsg.Request) {
		if req.GetVersion() == row.min || req.GetVersion() == row.max {
			f.Add(req.Key(), req.GetVersion(), req.AppendTo(nil))
		}
	})
	f.Fuzz(func(t *testing.T, key, version int16, body []byte) {
		row, served := lookupAPI(kmsg.Key(key))
		if !served || version < row.min || version > row.max {
			return
		}
		req, s := kmsg.RequestForKey(key), parseShape(row.shape, version)
		req.SetVersion(version)
		c, err := takeCensus(body, &s, req.IsFlexible())
		if err != nil {
			return
		}
		// Other goroutines allocate too, so the least of a few tries counts.
		allowed, took := c.cost()+int64(2*len(body))+1024, int64(0)
		for range 5 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_ = req.ReadFrom(body) // it may refuse a null that the walk lets pass
			runtime.ReadMemStats(&after)
			took = int64(after.TotalAlloc - before.TotalAlloc)
			if took <= allowed {
				return
			}
		}
		t.Errorf("%T %d with %+v took %d bytes, want at most %d", req, version, c, took, allowed)
	})
}
