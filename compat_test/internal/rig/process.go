package rig

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"sync"
)

// forks keeps a fork apart from the probing of a port. Between fork and exec a child holds a copy
// of every socket, and would keep the probed port taken.
var forks sync.Mutex

type process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // set before done closes
}

func spawn(cmd *exec.Cmd) (*process, error) {
	p := &process{cmd: cmd, done: make(chan struct{})}
	dieWithParent(cmd)
	started := make(chan error)
	go func() {
		// To Linux the parent is the thread that forked, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		forks.Lock()
		err := cmd.Start()
		forks.Unlock()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has exited already
	<-p.done
}

// Run runs a tool to its end, or to that of ctx, and returns its stdout. An error quotes all that
// the tool printed.
func Run(ctx context.Context, cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := Exec(ctx, cmd)
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), err
}

// Exec is Run for a tool whose output the caller has directed.
func Exec(ctx context.Context, cmd *exec.Cmd) error {
	cmd.WaitDelay = Patience
	p, err := spawn(cmd)
	if err != nil {
		return err
	}
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		p.kill()
		return ctx.Err()
	}
}
