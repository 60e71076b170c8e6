package sim

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/internal/node/fleet"
	"github.com/kserve-broker/kserve/security"
)

// DataDir is where a process keeps its data, unless its settings say otherwise.
const DataDir = "/data"

// Process is a kserve process on a host and a disk of its own. It can be started, stopped and killed any
// number of times, by one goroutine at a time. Package fleet does all three, as it does for users.
type Process struct {
	T       *testing.T
	Net     *memnet.Network
	Host    string
	History *History

	// The fields from Disk to Options take effect at the next start.
	Disk *vfs.Mem
	// Windows says that Disk has Windows' rules for open files.
	Windows bool
	// Settings are NAME=VALUE pairs. A bare NAME unsets one.
	Settings []string
	// Options may set the numbers of nodes, a seed and an HTTP address. A start fills in the rest.
	Options fleet.Options

	// Fleet is the running nodes, or nil while the process is down.
	Fleet *fleet.Fleet

	defaults []string           // the settings that Settings override
	killed   *atomic.Bool       // of the latest start
	cutDisk  func()             // see mount
	ended    func(*fleet.Fleet) // is called after each stop or kill
}

// NewProcess returns a process that has not started yet, and that is killed when the test ends. With no
// settings or options it is one broker, at port 9092 of its host. Call it inside a synctest bubble.
func NewProcess(t *testing.T, network *memnet.Network, host string, settings ...string) *Process {
	p := &Process{
		T: t, Net: network, Host: host, History: newHistory(t), Disk: vfs.NewMem(), Settings: settings,
		defaults: []string{"log.dirs=" + DataDir, "listeners=PLAINTEXT://" + host + ":9092"}, ended: func(*fleet.Fleet) {},
	}
	t.Cleanup(p.Kill)
	return p
}

// Running reports whether the process has been started and not stopped.
func (p *Process) Running() bool { return p.Fleet != nil }

// Set adds settings, which take effect at the next start.
func (p *Process) Set(settings ...string) { p.Settings = slices.Concat(p.Settings, settings) }

// Start starts the process, without waiting until it is ready.
func (p *Process) Start() {
	p.T.Helper()
	must.NoError(p.T, p.TryStart())
}

// TryStart is Start for a process that may refuse to start.
func (p *Process) TryStart() (err error) {
	p.History.Add("start %s", p.Host)
	o := p.Options
	o.Config, err = loadConfig(slices.Concat(p.defaults, p.Settings))
	if err != nil {
		return err
	}
	o.FS, o.Network, o.Logger = p.mount(), p.Net.Host(p.Host), p.History.logger(p.Host)
	p.killed = new(atomic.Bool)
	p.Fleet, err = fleet.Start(o)
	return err
}

// loadConfig takes a warning for an error, so that a test cannot misspell a setting unnoticed.
func loadConfig(pairs []string) (*config.Node, error) {
	var values []source.Value
	for _, pair := range pairs {
		if name, text, set := strings.Cut(pair, "="); set {
			values = append(values, source.Value{Name: name, Text: text, Origin: "the test"})
		} else {
			values = slices.DeleteFunc(values, func(v source.Value) bool { return v.Name == name })
		}
	}
	node, warnings, err := security.Load(values)
	if err == nil && len(warnings) > 0 {
		err = errors.New(strings.Join(warnings, "; "))
	}
	return node, err
}

// mount returns the disk as one start of the process sees it. On Windows, closing a file can remove it. The fleet
// closes the files of a killed node, so the disk must also be cut off below the layer that would remove them.
func (p *Process) mount() (disk vfs.FS) {
	if !p.Windows {
		return p.Disk
	}
	disk, p.cutDisk = vfs.Cuttable(p.Disk)
	return vfs.UnixSharing(disk)
}

// AwaitReady waits until the process would print its ready line, or has failed.
func (p *Process) AwaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return p.Fleet.AwaitReady(ctx)
}

// Stop stops the process as SIGTERM does. It returns what kept the stop from being clean.
func (p *Process) Stop() error { return p.end("stop", p.Fleet.Close) }

// Close stops the process cleanly without a handover, as when the whole cluster stops at once.
func (p *Process) Close() error { return p.end("close", p.Fleet.CloseWithoutHandover) }

// Kill ends the process, if it runs, as kill -9 does: whatever it has written stays in the disk's cache.
func (p *Process) Kill() {
	if !p.Running() {
		return
	}
	p.killed.Store(true)
	if p.Windows {
		p.cutDisk()
	}
	_ = p.end("kill", p.Fleet.Kill) // It fails to release the locks on a disk that is cut off.
}

func (p *Process) end(how string, do func() error) error {
	p.History.Add("%s %s", how, p.Host)
	defer p.ended(p.Fleet)
	p.Fleet = nil
	return do()
}

// LosePower kills the process and loses what r chooses of the unsynced data, or with nil all of it.
func (p *Process) LosePower(r *rand.Rand) {
	p.Kill()
	p.History.Add("power loss on %s", p.Host)
	p.Disk.PowerLoss(r)
}

// Wipe kills the process and replaces its disk.
func (p *Process) Wipe() {
	p.Kill()
	p.History.Add("wipe %s", p.Host)
	p.Disk = newDisk(p.Windows)
}

func newDisk(windows bool) *vfs.Mem {
	if windows {
		return vfs.NewWindowsMem()
	}
	return vfs.NewMem()
}

// Addrs implements [Brokers].
func (p *Process) Addrs() []string { return p.Fleet.Addrs() }

// Dial implements [Brokers].
func (p *Process) Dial(ctx context.Context, _, addr string) (net.Conn, error) {
	return p.Net.Host(ClientHost).Dial(ctx, addr)
}
