package repair_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/memnet"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/internal/state/repair"
)

const (
	metadataLog  = "data/quorum/metadata.log"
	firstSegment = "00000000000000000000.log"
)

// host is a machine on which one process after another runs in the directory "data".
type host struct {
	*sim.Process
	// settings are NAME=VALUE pairs, separated by spaces.
	settings string
}

func onOneHost(t *testing.T, brokers int, story func(*testing.T, *host)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, memnet.New(), "h", "")
		h.Options.Brokers = brokers
		story(t, h)
	})
}

func newHost(t *testing.T, network *memnet.Network, name, settings string) *host {
	h := &host{Process: sim.NewProcess(t, network, name), settings: settings}
	h.Disk, h.Windows = vfs.NewWindowsMem(), true // Windows' rules are the stricter.
	return h
}

func (h *host) spawn() error {
	h.Settings = strings.Fields("log.dirs=data " + h.settings)
	if strings.Contains(h.settings, "process.roles=controller") {
		h.Set("listeners")
	}
	return h.TryStart()
}

func (h *host) start() {
	h.T.Helper()
	must.NoError(h.T, h.spawn())
	must.NoError(h.T, h.AwaitReady())
}

func (h *host) stop() {
	if h.Running() {
		_ = h.Stop() // a stop with a damaged replica is not clean
	}
}

// refuses checks that a start ends at once, with the given words.
func (h *host) refuses(words ...string) {
	h.T.Helper()
	wantWords(h.T, h.spawn(), append(words, "kserve repair --data-dir data")...)
}

func wantWords(t *testing.T, got any, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(got), word) {
			t.Fatalf("%q is not in: %v", word, got)
		}
	}
}

func (h *host) client(opts ...kgo.Opt) *kgo.Client {
	return sim.NewClient(h.T, h, append(opts, kgo.RecordDeliveryTimeout(time.Minute))...)
}

func (h *host) admin(use func(context.Context, *kadm.Client) error) {
	h.T.Helper()
	client := h.client()
	defer client.Close()
	must.NoError(h.T, use(h.T.Context(), kadm.NewClient(client)))
}

// create makes a topic of one partition, with settings as NAME=VALUE.
func (h *host) create(topic string, factor int16, settings ...string) {
	h.T.Helper()
	configs := map[string]*string{}
	for _, pair := range settings {
		name, value, _ := strings.Cut(pair, "=")
		configs[name] = &value
	}
	h.admin(func(ctx context.Context, a *kadm.Client) error {
		_, err := a.CreateTopic(ctx, 1, factor, configs, topic)
		return err
	})
}

// produce writes the numbers in a range, each as a batch, and returns the last record.
func (h *host) produce(topic string, from, to int) (last *kgo.Record) {
	h.T.Helper()
	client := h.client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer client.Close()
	for i := from; i < to; i++ {
		last = &kgo.Record{Topic: topic, Key: []byte("k"), Value: fmt.Appendf(nil, "%04d", i)}
		must.NoError(h.T, client.ProduceSync(h.T.Context(), last).FirstErr())
	}
	return last
}

// wantRecords checks that a topic holds the numbers in a range, and nothing else.
func (h *host) wantRecords(topic string, from, to int) {
	h.T.Helper()
	client := h.client(kgo.ConsumeTopics(topic))
	defer client.Close()
	ctx, cancel := context.WithTimeout(h.T.Context(), 20*time.Second)
	defer cancel()
	var got, want []int
	for ctx.Err() == nil {
		for _, r := range client.PollFetches(ctx).Records() {
			n, _ := strconv.Atoi(string(r.Value))
			got = append(got, n)
		}
	}
	for i := from; i < to; i++ {
		want = append(want, i)
	}
	if !slices.Equal(got, want) {
		h.T.Fatalf("%s holds %v, want %d to %d", topic, got, from, to-1)
	}
}

func (h *host) read(path string) []byte {
	h.T.Helper()
	data, err := vfs.ReadFile(h.Disk, path)
	must.NoError(h.T, err)
	return data
}

func (h *host) write(path string, data []byte) {
	h.T.Helper()
	must.NoError(h.T, vfs.MkdirDurable(h.Disk, filepath.Dir(path)))
	must.NoError(h.T, vfs.WriteAtomic(h.Disk, path, data))
}

func (h *host) flip(path string, pos int) {
	h.T.Helper()
	data := h.read(path)
	data[pos] ^= 0x10
	h.write(path, data)
}

func (h *host) remove(path string) {
	h.T.Helper()
	must.NoError(h.T, errors.Join(h.Disk.RemoveAll(path), h.Disk.SyncDir(filepath.Dir(path))))
}

// tree returns the files below a directory, by their paths from there.
func (h *host) tree(dir string) map[string]string {
	h.T.Helper()
	files := map[string]string{}
	entries, err := h.Disk.List(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		must.NoError(h.T, err)
	}
	for _, e := range entries {
		if !e.IsDir {
			files[e.Name] = string(h.read(filepath.Join(dir, e.Name)))
			continue
		}
		for path, data := range h.tree(filepath.Join(dir, e.Name)) {
			files[e.Name+"/"+path] = data
		}
	}
	return files
}

// putBack replaces a directory by a tree.
func (h *host) putBack(dir string, files map[string]string) {
	h.T.Helper()
	h.remove(dir)
	for path, data := range files {
		h.write(filepath.Join(dir, path), []byte(data))
	}
}

// request reads flags as the command does.
func (h *host) request(flags string) repair.Request {
	r := repair.Request{FS: vfs.UnixSharing(h.Disk), Dir: "data"}
	for words := strings.Fields(flags); len(words) > 0; words = words[1:] {
		switch words[0] {
		case "--data-dir":
			r.Dir, words = words[1], words[1:]
		case "--tier":
			r.Store, words = objstore.Dir(r.FS, words[1]), words[1:]
		case "--from":
			r.From, words = append(r.From, words[1]), words[1:]
		case "--lost":
			id, err := strconv.Atoi(words[1])
			must.NoError(h.T, err)
			r.Lost, words = append(r.Lost, ids.Node(id)), words[1:]
		case "--node":
			id, err := strconv.Atoi(words[1])
			must.NoError(h.T, err)
			r.Node, words = new(ids.Node(id)), words[1:]
		default:
			action, partition, _ := strings.Cut(strings.TrimPrefix(words[0], "--"), "=")
			r.Steps = append(r.Steps, repair.Step{Action: repair.Action(action), Partition: partition})
		}
	}
	return r
}

func (h *host) repair(flags string) repair.Report {
	h.T.Helper()
	report, err := repair.Run(h.T.Context(), h.request(flags))
	must.NoError(h.T, err)
	return report
}

// declines checks that a repair is refused with the given words, and changes nothing.
func (h *host) declines(flags string, words ...string) {
	h.T.Helper()
	before := h.tree("data")
	_, err := repair.Run(h.T.Context(), h.request(flags))
	wantWords(h.T, err, words...)
	if !maps.Equal(before, h.tree("data")) {
		h.T.Fatalf("%s was refused, but changed files", flags)
	}
}

// wantFaults checks the flags of each fault's first remedy, and that looking changes nothing.
func (h *host) wantFaults(flags ...string) []repair.Fault {
	h.T.Helper()
	before := h.tree("data")
	faults := h.repair("").Faults
	var got []string
	for _, f := range faults {
		got = append(got, strings.TrimPrefix(f.Remedies[0].Command, "kserve repair --data-dir data "))
	}
	if !slices.Equal(got, flags) {
		h.T.Fatalf("the remedies are %q, want %q: %+v", got, flags, faults)
	}
	if !maps.Equal(before, h.tree("data")) {
		h.T.Fatal("the check changed files")
	}
	return faults
}

// interrupt runs a repair on the present files once for each disk operation, at which it is killed, with and
// without a power loss. It then runs the repair again, and has check look at the outcome.
func (h *host) interrupt(flags string, check func()) {
	h.T.Helper()
	files := h.tree(".")
	for n, failed := 1, true; failed; n++ {
		for _, powerLoss := range []bool{false, true} {
			h.Disk = vfs.NewWindowsMem()
			for path, data := range files {
				h.write(path, []byte(strings.Clone(data)))
			}
			var changes atomic.Int32
			h.Disk.Intercept(func(op vfs.Op, _ string) error {
				if op != vfs.OpRead && op != vfs.OpOpen && op != vfs.OpList {
					changes.Add(1)
				}
				if int(changes.Load()) >= n {
					return syscall.EIO
				}
				return nil
			})
			_, err := repair.Run(h.T.Context(), h.request(flags))
			failed = err != nil
			h.Disk.Intercept(nil)
			if powerLoss {
				h.Disk.PowerLoss(nil)
			}
			if failed {
				h.repair(flags)
			}
			h.wantFaults()
			check()
		}
	}
}

// keeps reports whether a file below the directory holds the data.
func (h *host) keeps(dir string, data []byte) bool {
	files := slices.Collect(maps.Values(h.tree(dir)))
	return slices.ContainsFunc(files, func(file string) bool { return strings.Contains(file, string(data)) })
}
