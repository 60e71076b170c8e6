package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
)

// childVariable makes the test binary run as kserve itself.
const childVariable = "KSERVE_TEST_CHILD"

// patience only ends a test that hangs; no test waits for it.
const patience = 2 * time.Minute

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// process is a running kserve.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr *bufio.Reader
	log            string // what has been read of stderr
}

// launch runs kserve in dir, which is also its temporary directory. The arguments are parted by
// spaces; as in a shell, leading ones that start with KAFKA_ are variables.
func launch(t *testing.T, dir, line string) *process {
	t.Helper()
	self, err := os.Executable()
	must.NoError(t, err)
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "KAFKA_") })
	args := strings.Fields(line)
	for len(args) > 0 && strings.HasPrefix(args[0], "KAFKA_") {
		env, args = append(env, args[0]), args[1:]
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	cmd := exec.CommandContext(ctx, self, args...)
	env = append(env, childVariable+"=1", "TMPDIR="+dir, "TMP="+dir)
	cmd.Dir, cmd.Env = dir, env
	stdout, err := cmd.StdoutPipe()
	must.NoError(t, err)
	stderr, err := cmd.StderrPipe()
	must.NoError(t, err)
	must.NoError(t, cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // reaps a process that the test has left running
	})
	return &process{t: t, cmd: cmd, stdout: bufio.NewReader(stdout), stderr: bufio.NewReader(stderr)}
}

// ready waits for the ready line and returns its addresses.
func (p *process) ready() []string {
	p.t.Helper()
	line, _ := p.stdout.ReadString('\n')
	addrs, ok := strings.CutPrefix(line, "kserve ready: ")
	if !ok {
		code, _ := p.wait()
		p.t.Fatalf("got %q and exit code %d instead of the ready line\n%s", line, code, p.log)
	}
	return strings.Split(strings.TrimSuffix(addrs, "\n"), ",")
}

// logs waits for the next line on stderr that holds text, and returns what follows it there.
func (p *process) logs(text string) string {
	p.t.Helper()
	for {
		line, err := p.stderr.ReadString('\n')
		p.log += line
		if _, rest, found := strings.Cut(line, text); found {
			return strings.TrimSpace(rest)
		}
		if err != nil {
			p.t.Fatalf("stderr ended without %q:\n%s", text, p.log)
		}
	}
}

// wait returns the exit code, and what was left on stdout.
func (p *process) wait() (int, string) {
	log, _ := io.ReadAll(p.stderr)
	out, _ := io.ReadAll(p.stdout)
	p.log += string(log)
	_ = p.cmd.Wait() // the exit code tells
	return p.cmd.ProcessState.ExitCode(), string(out)
}

// fails checks for the exit code, with one line on stderr and nothing on stdout.
func (p *process) fails(code int, want string) {
	p.t.Helper()
	got, out := p.wait()
	if got != code || out != "" || strings.Count(p.log, "\n") != 1 || !strings.HasPrefix(p.log, "kserve: ") || !strings.Contains(p.log, want) {
		p.t.Errorf("%q: got code %d, stdout %q and stderr:\n%swant code %d and one line with: %s", p.cmd.Args[1:], got, out, p.log, code, want)
	}
}

// occupy holds a free port until the test ends, or until the listener is closed.
func occupy(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func get(t *testing.T, url string) (int, string) {
	t.Helper()
	resp, err := http.Get(url)
	must.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must.NoError(t, err)
	return resp.StatusCode, string(body)
}
