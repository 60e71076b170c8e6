//go:build ecosystem

package clients_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// A program runs to its end. An error quotes all that it printed.
type program func(ctx context.Context, args ...string) (string, error)

func javaProgram(path kafka.Program) program {
	return func(ctx context.Context, args ...string) (string, error) { return path.Run(ctx, "", args...) }
}

// A driver commands a program from testdata. The program's first argument is a port on 127.0.0.1,
// which it connects to, so that its libraries may print what they like. It reads one command per
// line, and answers "ok" when that is done, or exits. Its other lines go to a transcript.
type driver struct {
	t      *testing.T
	conn   net.Conn
	oks    chan struct{}
	exited chan struct{}
}

// startDriver runs the program until the test ends, and shows its output after a failure.
func startDriver(t *testing.T, run program, out *transcript, args ...string) *driver {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must.NoError(t, err)
	defer func() { _ = listener.Close() }()
	port := fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)

	d := &driver{t: t, oks: make(chan struct{}, 1), exited: make(chan struct{})}
	var running sync.WaitGroup
	var exit error
	running.Go(func() {
		defer close(d.exited)
		_, exit = run(t.Context(), append([]string{port}, args...)...)
		_ = listener.Close()
	})
	t.Cleanup(func() {
		running.Wait()
		if t.Failed() {
			t.Log(exit)
		}
	})

	d.conn, err = listener.Accept()
	must.NoError(t, err)
	running.Go(func() {
		defer d.conn.Close()
		for lines := bufio.NewScanner(d.conn); lines.Scan(); {
			if lines.Text() == "ok" {
				d.oks <- struct{}{}
			} else {
				out.note(lines.Text())
			}
		}
	})
	return d
}

// do sends a command and waits until it is done.
func (d *driver) do(words ...string) {
	d.t.Helper()
	command := strings.Join(words, " ")
	_, err := fmt.Fprintln(d.conn, command)
	must.NoError(d.t, err)
	select {
	case <-d.oks:
	case <-d.exited:
		d.t.Fatalf("the program exited instead of doing %q", command)
	case <-rig.Context(d.t).Done():
		d.t.Fatalf("the program did not finish %q", command)
	}
}

// A drivenApp is a copier in another process, with a command for each method.
type drivenApp struct{ *driver }

// driven is the library of a program whose arguments are the port, the brokers and then args.
func driven(run program, args ...string) library {
	return func(t *testing.T, brokers []string, out *transcript) app {
		return drivenApp{startDriver(t, run, out, slices.Concat([]string{strings.Join(brokers, ",")}, args)...)}
	}
}

func (a drivenApp) join(group, topic string, settings ...string) {
	a.do(append([]string{"join", group, topic}, settings...)...)
}

func (a drivenApp) leave() { a.do("leave") }

func (a drivenApp) copyTwo(group, from, to string, settings ...string) {
	a.do(append([]string{"copy", group, from, to}, settings...)...)
}
