//go:build unix

package main

import (
	"bufio"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
)

// createTopic has the broker do some work, of which it also logs a line.
func createTopic(t *testing.T, addr, name string) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	must.NoError(t, err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, nil, name)
	must.NoError(t, err)
}

// piped runs a command that ends in kserve's arguments, with stdout and stderr on one pipe.
func piped(t *testing.T, dir string, before []string, line string) (*exec.Cmd, *os.File, *os.File) {
	t.Helper()
	self, err := os.Executable()
	must.NoError(t, err)
	words := append(append(before, self), strings.Fields(line)...)
	reader, writer, err := os.Pipe()
	must.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, []string{childVariable + "=1"}, writer, writer
	t.Cleanup(func() {
		_, _ = reader.Close(), writer.Close() // the test may have closed them
		_ = cmd.Wait()                        // reaps a process that the test has left running
	})
	return cmd, reader, writer
}

func readyOn(t *testing.T, cmd *exec.Cmd, reader, writer *os.File) string {
	t.Helper()
	must.NoError(t, cmd.Start())
	must.NoError(t, writer.Close())
	for lines := bufio.NewScanner(reader); lines.Scan(); {
		addr, found := strings.CutPrefix(lines.Text(), "kserve ready: ")
		if found {
			return addr
		}
	}
	t.Fatal("there was no ready line")
	return ""
}

func expectCleanStop(t *testing.T, cmd *exec.Cmd, by os.Signal) {
	t.Helper()
	must.NoError(t, cmd.Process.Signal(by))
	must.NoError(t, cmd.Wait())
	_, err := os.Stat(filepath.Join(cmd.Dir, "kserve-data", "clean-stop"))
	must.NoError(t, err)
}

func TestAHangupStopsCleanly(t *testing.T) {
	// A signal that is caught here is not ignored in the child, even if the tests run under nohup.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGHUP)
	defer signal.Stop(caught)
	cmd, reader, writer := piped(t, t.TempDir(), nil, anyPort)
	readyOn(t, cmd, reader, writer)
	must.NoError(t, reader.Close()) // as the terminal is gone
	expectCleanStop(t, cmd, syscall.SIGHUP)
}

func TestUnderNohupABrokerOutlastsItsTerminalAndItsLog(t *testing.T) {
	cmd, reader, writer := piped(t, t.TempDir(), []string{"nohup"}, anyPort)
	addr := readyOn(t, cmd, reader, writer)
	must.NoError(t, reader.Close())
	must.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
	for _, name := range []string{"first", "second", "third"} {
		createTopic(t, addr, name)
	}
	expectCleanStop(t, cmd, syscall.SIGTERM)
}

// fullPipe returns the writing end of a pipe that is open, and takes no more.
func fullPipe(t *testing.T) *os.File {
	t.Helper()
	reader, writer, err := os.Pipe()
	must.NoError(t, err)
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	fd := int(writer.Fd())
	must.NoError(t, syscall.SetNonblock(fd, true))
	for err == nil {
		_, err = syscall.Write(fd, make([]byte, 512))
	}
	must.NoError(t, syscall.SetNonblock(fd, false))
	return writer
}

func TestABrokerOutlastsALogThatNobodyReads(t *testing.T) {
	cmd, reader, writer := piped(t, t.TempDir(), nil, anyPort)
	cmd.Stderr = fullPipe(t)
	must.NoError(t, reader.SetReadDeadline(time.Now().Add(patience)))
	createTopic(t, readyOn(t, cmd, reader, writer), "t")
	expectCleanStop(t, cmd, syscall.SIGTERM)
}

func TestACommandEndsQuietlyWhenItsReaderLeaves(t *testing.T) {
	addr := launch(t, t.TempDir(), anyPort+"--ephemeral --topic t").ready()[0]
	cmd, reader, _ := piped(t, t.TempDir(), nil, "topics list -b "+addr)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	must.NoError(t, reader.Close())
	_ = cmd.Run() // the status tells
	status := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signal() != syscall.SIGPIPE || complaints.Len() > 0 {
		t.Errorf("got %v and %q, want a silent end by SIGPIPE", cmd.ProcessState, &complaints)
	}
}

func TestACrashIsNotTakenForAMisusedFlag(t *testing.T) {
	p := launch(t, t.TempDir(), anyPort)
	p.ready()
	must.NoError(t, p.cmd.Process.Signal(syscall.SIGSEGV))
	p.wait()
	status := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signal() != syscall.SIGABRT || !strings.Contains(p.log, "goroutine ") {
		t.Errorf("got %v, want SIGABRT after the stacks:\n%s", p.cmd.ProcessState, p.log)
	}
}
