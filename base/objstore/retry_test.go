package objstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
)

// troubled lists two names, and between them fails for as many calls as it has failures left.
type troubled struct {
	Store
	fail        func(context.Context) error
	left, calls int
}

func (s *troubled) List(ctx context.Context, _ string, each func(string) error) error {
	s.calls++
	if err := each("a"); err != nil {
		return err
	}
	if s.calls <= s.left {
		return s.fail(ctx)
	}
	return each("b")
}

func TestOnlyRetriableFailuresAreRepeatedAndNotForEver(t *testing.T) {
	retriable := func(context.Context) error { return backoff.Retriable(errors.New("busy")) }
	lasting := func(context.Context) error { return errors.New("denied") }
	hang := func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	const gaveUp = "; gave up after 30s: check the store, and run the command again"
	for name, tc := range map[string]struct {
		store  troubled
		want   string
		within time.Duration
	}{
		"retriable":       {troubled{fail: retriable, left: 10}, "[a b] <nil>", RetryTime},
		"a hang":          {troubled{fail: hang, left: 2}, "[a b] <nil>", 2*StallTimeout + time.Second},
		"lasting":         {troubled{fail: lasting, left: 1}, "[] denied", 0},
		"never retriable": {troubled{fail: retriable, left: 1000}, "[] busy" + gaveUp, RetryTime + 3*time.Second},
		"always hanging":  {troubled{fail: hang, left: 1000}, "[] " + errStalled.Error() + gaveUp, RetryTime + 2*StallTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			var names []string
			began := time.Now()
			err := Retrying(Watched(&tc.store)).List(t.Context(), "", func(name string) error {
				names = append(names, name)
				return nil
			})
			if got := fmt.Sprint(names, " ", err); got != tc.want || time.Since(began) > tc.within {
				t.Errorf("%s: got %s after %v", name, got, time.Since(began))
			}
		})
	}
}

// breaking serves "abcd" slowly. Each download gets one byte further than the last, up to a limit, and then breaks off.
type breaking struct {
	Store
	reach, limit int
}

func (s *breaking) Get(context.Context, string, int64, int64) (io.ReadCloser, error) {
	const content = "abcd"
	time.Sleep(RetryTime)
	s.reach = min(s.reach+1, s.limit)
	if s.reach == len(content) {
		return io.NopCloser(strings.NewReader(content)), nil
	}
	return io.NopCloser(io.MultiReader(strings.NewReader(content[:s.reach]), iotest.ErrReader(backoff.Retriable(errors.New("reset"))))), nil
}

func TestDownloadIsRepeatedWhileItComesFurther(t *testing.T) {
	for limit, want := range map[int]string{4: "abcd", 2: "ab"} {
		synctest.Test(t, func(t *testing.T) {
			body, err := Retrying(&breaking{limit: limit}).Get(t.Context(), "", 0, -1)
			if err != nil {
				t.Fatal(err)
			}
			defer body.Close()
			got, err := io.ReadAll(body)
			if string(got) != want || (err == nil) != (want == "abcd") {
				t.Errorf("got %q (%v), want %q", got, err, want)
			}
			if _, err := body.Read(make([]byte, 1)); err == nil {
				t.Error("a read after the end has succeeded")
			}
		})
	}
}
