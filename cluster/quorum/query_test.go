package quorum

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func (h *host) answer(ctx context.Context, request []byte) ([]byte, error) {
	switch string(request) {
	case "wait":
		<-ctx.Done()
		return nil, ctx.Err()
	case "much":
		return make([]byte, MaxQueryBytes+1), nil
	}
	return fmt.Appendf(nil, "%d: %s", h.id, request), nil
}

func TestAnyNodeCanQueryAnyOther(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		c.start(4, 5)
		time.Sleep(eventually)
		everyPair := func() {
			t.Helper()
			for _, from := range c.running() {
				for _, to := range c.others(from) {
					if got, err := from.Query(t.Context(), to.id, []byte("hello")); err != nil || string(got) != fmt.Sprint(to.id, ": hello") {
						t.Errorf("%d to %d: %q, %v", from.id, to.id, got, err)
					}
				}
			}
		}
		everyPair()
		c.host(1).kill()
		c.host(2).kill()
		time.Sleep(eventually)
		everyPair() // without a leader

		learner := c.host(4)
		if _, err := learner.Query(t.Context(), 1, nil); !errors.Is(err, ErrUnreachable) {
			t.Errorf("a node that is down: %v", err)
		}
		_, err := learner.Query(t.Context(), 5, []byte("much"))
		expectError(t, err, "exceeds the limit")

		failed := make(chan error)
		for range maxQueries {
			go func() {
				_, err := learner.Query(t.Context(), 5, []byte("wait"))
				failed <- err
			}()
		}
		synctest.Wait()
		_, err = learner.Query(t.Context(), 5, nil)
		expectError(t, err, "which is the limit")
		c.host(5).kill()
		for range maxQueries {
			if err := <-failed; err == nil {
				t.Error("a node that died has answered")
			}
		}
	})
}
