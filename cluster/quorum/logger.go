package quorum

import (
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
)

const (
	// warnEvery spaces out a warning whose cause lasts, such as a peer that redials in vain.
	warnEvery = time.Minute
	// maxWarnings bounds the different warnings in that time; the rest are not logged.
	maxWarnings = 256
)

type warning struct {
	text string
	peer ids.Node
}

// warn logs a warning, unless the same text was logged within warnEvery. The arguments are those of
// [slog.Logger.Warn].
func (l *loop) warn(text string, args ...any) {
	if l.shouldWarn(warning{text: text}) {
		l.log.Warn(text, args...)
	}
}

// warnAbout is like warn, for each peer separately.
func (l *loop) warnAbout(peer ids.Node, text string, args ...any) {
	if l.shouldWarn(warning{text, peer}) {
		l.log.With("peer", peer).Warn(text, args...)
	}
}

func (l *loop) shouldWarn(w warning) bool {
	warned := l.peers.warned
	maps.DeleteFunc(warned, func(_ warning, at time.Time) bool { return time.Since(at) >= warnEvery })
	if _, recent := warned[w]; recent || len(warned) >= maxWarnings {
		return false
	}
	warned[w] = time.Now()
	return true
}

// raftPanic is the value with which the Raft library panics when one of its invariants is broken. The loop recovers
// it and stops only this node, because restoring a data directory from an old copy is enough to cause one.
type raftPanic string

// raftLogger implements raft.Logger. It drops Raft's debug and info messages.
type raftLogger struct{ log *slog.Logger }

func (raftLogger) Debug(...any)          {}
func (raftLogger) Debugf(string, ...any) {}
func (raftLogger) Info(...any)           {}
func (raftLogger) Infof(string, ...any)  {}

func (r raftLogger) Warning(v ...any)            { r.log.Debug("raft: " + fmt.Sprint(v...)) }
func (r raftLogger) Warningf(f string, v ...any) { r.Warning(fmt.Sprintf(f, v...)) }
func (r raftLogger) Error(v ...any)              { r.log.Warn("raft: " + fmt.Sprint(v...)) }
func (r raftLogger) Errorf(f string, v ...any)   { r.Error(fmt.Sprintf(f, v...)) }

func (r raftLogger) Fatal(v ...any)            { r.Panic(v...) }
func (r raftLogger) Fatalf(f string, v ...any) { r.Panicf(f, v...) }
func (raftLogger) Panic(v ...any)              { panic(raftPanic(fmt.Sprint(v...))) }
func (r raftLogger) Panicf(f string, v ...any) { r.Panic(fmt.Sprintf(f, v...)) }
