package protocol

import (
	"cmp"
	"maps"
	"reflect"
	"runtime"
	"slices"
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

// everyRequest calls f with an empty and a full request of each version in a table.
func everyRequest(apis Table, f func(row API, req kmsg.Request)) {
	for _, key := range slices.Sorted(maps.Keys(apis)) {
		row := apis[key]
		for version := row.MinVersion; version <= row.MaxVersion; version++ {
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
	all := Table{}
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if req := key.Request(); req != nil {
			all[key] = API{MaxVersion: req.MaxVersion()}
		}
	}
	everyRequest(all, func(_ API, req kmsg.Request) {
		body, s := req.AppendTo(nil), requestShapes[req.Key()].at(req.GetVersion())
		w := requestCounter{Reader: kbin.Reader{Src: body}, flexible: req.IsFlexible()}
		w.value(&s)
		if !w.Ok() || len(w.Src) > 0 {
			t.Errorf("%T %d: %d of %d bytes are left, and all was there: %v", req, req.GetVersion(), len(w.Src), len(body), w.Ok())
		}
		for cut := range body {
			if _, err := countRequest(body[:cut], &s, req.IsFlexible()); err == nil {
				t.Fatalf("%T %d: accepted the first %d of %d bytes", req, req.GetVersion(), cut, len(body))
			}
		}
	})
}

func TestRequestCountsAreBounded(t *testing.T) {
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
		{named(defaultMaxTopLevel), requestCounts{entries: defaultMaxTopLevel, topLevel: defaultMaxTopLevel}, ""},
		{named(defaultMaxTopLevel + 1), requestCounts{entries: defaultMaxTopLevel + 1, topLevel: defaultMaxTopLevel + 1}, "entries"},
		{numbered(maxNumbers), requestCounts{entries: 1, topLevel: 1, numbers: maxNumbers}, ""},
		{numbered(maxNumbers + 1), requestCounts{}, "numbers"},
	} {
		row := APIs()[kmsg.Key(tc.req.Key())]
		s := requestShapes[tc.req.Key()].at(tc.req.GetVersion())
		got, err := countRequest(tc.req.AppendTo(nil), &s, tc.req.IsFlexible())
		err = cmp.Or(err, got.checkTopLevel(&row))
		if got != tc.want || (err != nil) != (tc.refusal != "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
			t.Errorf("%T: got %+v, %v; want %+v, %q", tc.req, got, err, tc.want, tc.refusal)
		}
	}
}

// FuzzRequestCounts checks the point of counting: kmsg allocates no more for a request than it is charged.
func FuzzRequestCounts(f *testing.F) {
	everyRequest(APIs(), func(row API, req kmsg.Request) {
		if req.GetVersion() == row.MinVersion || req.GetVersion() == row.MaxVersion {
			f.Add(req.Key(), req.GetVersion(), req.AppendTo(nil))
		}
	})
	f.Fuzz(func(t *testing.T, key, version int16, body []byte) {
		row, served := APIs()[kmsg.Key(key)]
		if !served || version < row.MinVersion || version > row.MaxVersion {
			return
		}
		req, s := kmsg.RequestForKey(key), requestShapes[key].at(version)
		req.SetVersion(version)
		c, err := countRequest(body, &s, req.IsFlexible())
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
