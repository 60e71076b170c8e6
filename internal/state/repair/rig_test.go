package repair_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net"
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
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config/source"
	"github.com/kserve-broker/kserve/internal/node/fleet"
	"github.com/kserve-broker/kserve/internal/state/repair"
	"github.com/kserve-broker/kserve/security"
)

const (
	metadataLog  = "data/quorum/metadata.log"
	firstSegment = "00000000000000000000.log"
)

// host is a machine on which one process after another runs in the directory "data".
type host struct {
	t        *testing.T
	net      *memnet.Network
	name     string
	disk     *vfs.Mem // with Windows' rules, which are the stricter
	brokers  int
	voters   int // its controllers
	settings string
	*fleet.Fleet
}

func onOneHost(t *testing.T, brokers int, story func(*testing.T, *host)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, memnet.New(), "h", "")
		h.brokers = brokers
		story(t, h)
	})
}

func newHost(t *testing.T, network *memnet.Network, name, settings string) *host {
	h := &host{t: t, net: network, name: name, disk: vfs.NewWindowsMem(), settings: settings}
	t.Cleanup(h.stop)
	return h
}

func (h *host) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *host) spawn() (err error) {
	settings := "log.dirs=data " + h.settings
	if !strings.Contains(settings, "process.roles=controller") {
		settings += " listeners=PLAINTEXT://" + h.name + ":9092"
	}
	var values []source.Value
	for pair := range strings.FieldsSeq(settings) {
		name, text, _ := strings.Cut(pair, "=")
		values = append(values, source.Value{Name: name, Text: text})
	}
	node, _, err := security.Load(values)
	h.check(err)
	h.Fleet, err = fleet.Start(fleet.Options{
		Config: node, Brokers: h.brokers, Controllers: h.voters, FS: vfs.UnixSharing(h.disk), Network: h.net.Host(h.name),
		Logger: slog.New(slog.NewTextHandler(h.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	return err
}

func (h *host) await() error {
	ctx, cancel := context.WithTimeout(h.t.Context(), time.Minute)
	defer cancel()
	return h.AwaitReady(ctx)
}

func (h *host) start() {
	h.t.Helper()
	h.check(h.spawn())
	h.check(h.await())
}

func (h *host) stop() {
	if h.Fleet != nil {
		_ = h.Close() // a stop with a damaged replica is not clean
		h.Fleet = nil
	}
}

// refuses checks that a start ends at once, with the given words.
func (h *host) refuses(words ...string) {
	h.t.Helper()
	wantWords(h.t, h.spawn(), append(words, "kserve repair --data-dir data")...)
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
	dialer := h.net.Host("client")
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(h.Addrs()...), kgo.RecordDeliveryTimeout(time.Minute),
		kgo.Dialer(func(ctx context.Context, _, addr string) (net.Conn, error) { return dialer.Dial(ctx, addr) }))...)
	h.check(err)
	return client
}

func (h *host) admin(use func(context.Context, *kadm.Client) error) {
	h.t.Helper()
	client := h.client()
	defer client.Close()
	h.check(use(h.t.Context(), kadm.NewClient(client)))
}

// create makes a topic of one partition, with settings as NAME=VALUE.
func (h *host) create(topic string, factor int16, settings ...string) {
	h.t.Helper()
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
	h.t.Helper()
	client := h.client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer client.Close()
	for i := from; i < to; i++ {
		last = &kgo.Record{Topic: topic, Key: []byte("k"), Value: fmt.Appendf(nil, "%04d", i)}
		h.check(client.ProduceSync(h.t.Context(), last).FirstErr())
	}
	return last
}

// wantRecords checks that a topic holds the numbers in a range, and nothing else.
func (h *host) wantRecords(topic string, from, to int) {
	h.t.Helper()
	client := h.client(kgo.ConsumeTopics(topic))
	defer client.Close()
	ctx, cancel := context.WithTimeout(h.t.Context(), 20*time.Second)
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
		h.t.Fatalf("%s holds %v, want %d to %d", topic, got, from, to-1)
	}
}

func (h *host) read(path string) []byte {
	h.t.Helper()
	data, err := vfs.ReadFile(h.disk, path)
	h.check(err)
	return data
}

func (h *host) write(path string, data []byte) {
	h.t.Helper()
	h.check(vfs.MkdirDurable(h.disk, filepath.Dir(path)))
	h.check(vfs.WriteAtomic(h.disk, path, data))
}

func (h *host) flip(path string, pos int) {
	h.t.Helper()
	data := h.read(path)
	data[pos] ^= 0x10
	h.write(path, data)
}

func (h *host) remove(path string) {
	h.t.Helper()
	h.check(errors.Join(h.disk.RemoveAll(path), h.disk.SyncDir(filepath.Dir(path))))
}

// tree returns the files below a directory, by their paths from there.
func (h *host) tree(dir string) map[string]string {
	h.t.Helper()
	files := map[string]string{}
	entries, err := h.disk.List(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		h.check(err)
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
	h.t.Helper()
	h.remove(dir)
	for path, data := range files {
		h.write(filepath.Join(dir, path), []byte(data))
	}
}

// request reads flags as the command does.
func (h *host) request(flags string) repair.Request {
	r := repair.Request{FS: vfs.UnixSharing(h.disk), Dir: "data"}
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
			h.check(err)
			r.Lost, words = append(r.Lost, ids.Node(id)), words[1:]
		case "--node":
			id, err := strconv.Atoi(words[1])
			h.check(err)
			r.Node, words = new(ids.Node(id)), words[1:]
		default:
			action, partition, _ := strings.Cut(strings.TrimPrefix(words[0], "--"), "=")
			r.Steps = append(r.Steps, repair.Step{Action: repair.Action(action), Partition: partition})
		}
	}
	return r
}

func (h *host) repair(flags string) repair.Report {
	h.t.Helper()
	report, err := repair.Run(h.t.Context(), h.request(flags))
	h.check(err)
	return report
}

// declines checks that a repair is refused with the given words, and changes nothing.
func (h *host) declines(flags string, words ...string) {
	h.t.Helper()
	before := h.tree("data")
	_, err := repair.Run(h.t.Context(), h.request(flags))
	wantWords(h.t, err, words...)
	if !maps.Equal(before, h.tree("data")) {
		h.t.Fatalf("%s was refused, but changed files", flags)
	}
}

// wantFaults checks the flags of each fault's first remedy, and that looking changes nothing.
func (h *host) wantFaults(flags ...string) []repair.Fault {
	h.t.Helper()
	before := h.tree("data")
	faults := h.repair("").Faults
	var got []string
	for _, f := range faults {
		got = append(got, strings.TrimPrefix(f.Remedies[0].Command, "kserve repair --data-dir data "))
	}
	if !slices.Equal(got, flags) {
		h.t.Fatalf("the remedies are %q, want %q: %+v", got, flags, faults)
	}
	if !maps.Equal(before, h.tree("data")) {
		h.t.Fatal("the check changed files")
	}
	return faults
}

// interrupt runs a repair on the present files once for each disk operation, at which it is killed, with and
// without a power loss. It then runs the repair again, and has check look at the outcome.
func (h *host) interrupt(flags string, check func()) {
	h.t.Helper()
	files := h.tree(".")
	for n, failed := 1, true; failed; n++ {
		for _, powerLoss := range []bool{false, true} {
			h.disk = vfs.NewWindowsMem()
			for path, data := range files {
				h.write(path, []byte(strings.Clone(data)))
			}
			var changes atomic.Int32
			h.disk.Intercept(func(op vfs.Op, _ string) error {
				if op != vfs.OpRead && op != vfs.OpOpen && op != vfs.OpList {
					changes.Add(1)
				}
				if int(changes.Load()) >= n {
					return syscall.EIO
				}
				return nil
			})
			_, err := repair.Run(h.t.Context(), h.request(flags))
			failed = err != nil
			h.disk.Intercept(nil)
			if powerLoss {
				h.disk.PowerLoss(nil)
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
