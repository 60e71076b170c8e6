package protocol

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestIdleTimeIsNoWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(Call)
		for range 2 {
			worked := c.Measure(func() {
				time.Sleep(time.Second)
				c.Idle(func() { time.Sleep(time.Minute) })
				time.Sleep(time.Second)
			})
			if worked != 2*time.Second {
				t.Errorf("the handler worked for %v", worked)
			}
		}
	})
}
