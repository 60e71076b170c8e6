// Package loggers gives a node's log the named loggers of a Kafka broker, whose levels can be changed while it runs.
//
// A line belongs to the logger of the package that wrote it, so no code has to name its logger. A logger without a level of
// its own has that of its parent: kafka.log.remote has that of kafka.log, then of kafka, then of root. Until a level is set, the
// underlying handler alone decides.
//
// It is part of the broker's insides and may change in any release.
package loggers

import (
	"context"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Root is the ancestor of all other loggers.
const Root = "root"

// levelNames returns Log4j's names for the levels, from the most verbose on. They lie 4 apart, as slog's do.
func levelNames() []string { return []string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"} }

const (
	levelStep  = slog.LevelInfo - slog.LevelDebug
	levelTrace = slog.LevelDebug - levelStep
	levelFatal = slog.LevelError + levelStep
)

// ParseLevel returns the level that has one of Log4j's names.
func ParseLevel(name string) (level slog.Level, ok bool) {
	i := slices.Index(levelNames(), name)
	return levelTrace + slog.Level(i)*levelStep, i >= 0
}

// LevelName is the inverse of [ParseLevel].
func LevelName(level slog.Level) string { return levelNames()[(level-levelTrace)/levelStep] }

// Set is the loggers of one node. It is safe for concurrent use.
type Set struct {
	base slog.Handler
	// byPackage maps an import path to the logger of that package and those below it.
	byPackage map[string]string

	mu sync.Mutex // is held to replace levels
	// levels holds the levels that have been set, by logger. It is nil while there are none.
	levels atomic.Pointer[map[string]slog.Level]
}

// New returns loggers that write to base. Each is given with the import path of its packages. A package that lies below
// several of these paths belongs to the longest, and one below none of them to [Root].
func New(base slog.Handler, byPackage map[string]string) *Set {
	return &Set{base: base, byPackage: byPackage}
}

// Logger returns the logger through which all of the node's packages write.
func (s *Set) Logger() *slog.Logger { return slog.New(handler{s.base, s}) }

// Names lists the loggers, in order.
func (s *Set) Names() []string {
	names := append(slices.Collect(maps.Values(s.byPackage)), Root)
	slices.Sort(names)
	return slices.Compact(names)
}

// Level returns the least level that a logger writes.
func (s *Set) Level(name string) slog.Level {
	if level, ok := s.inherited(name); ok {
		return level
	}
	level := slog.LevelDebug
	for level < levelFatal && !s.base.Enabled(context.Background(), level) {
		level += levelStep
	}
	return level
}

// inherited returns the level that has been set for a logger or its nearest ancestor, if there is one.
func (s *Set) inherited(name string) (level slog.Level, ok bool) {
	levels := s.levels.Load()
	if levels == nil {
		return 0, false
	}
	for ; name != ""; name = name[:max(strings.LastIndexByte(name, '.'), 0)] {
		if level, ok := (*levels)[name]; ok {
			return level, true
		}
	}
	level, ok = (*levels)[Root]
	return level, ok
}

// SetLevel gives a logger a level of its own.
func (s *Set) SetLevel(name string, level slog.Level) {
	s.change(func(levels map[string]slog.Level) { levels[name] = level })
}

// Unset gives a logger the level of its parent again.
func (s *Set) Unset(name string) {
	s.change(func(levels map[string]slog.Level) { delete(levels, name) })
}

func (s *Set) change(edit func(map[string]slog.Level)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := map[string]slog.Level{}
	if levels := s.levels.Load(); levels != nil {
		maps.Copy(next, *levels)
	}
	edit(next)
	if len(next) == 0 {
		s.levels.Store(nil)
	} else {
		s.levels.Store(&next)
	}
}

// nameAt returns the logger of the function that has the given program counter.
func (s *Set) nameAt(pc uintptr) string {
	frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	name, longest := Root, 0
	for path, logger := range s.byPackage {
		rest, below := strings.CutPrefix(frame.Function, path)
		if below && strings.IndexAny(rest, "./") == 0 && len(path) > longest {
			name, longest = logger, len(path)
		}
	}
	return name
}

// handler drops the lines that are below their logger's level.
type handler struct {
	next slog.Handler
	set  *Set
}

// Enabled does not know who is about to write, so it reports whether any logger would.
func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	if levels := h.set.levels.Load(); levels != nil {
		for _, least := range *levels {
			if level >= least {
				return true
			}
		}
	}
	return h.next.Enabled(ctx, level)
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	wanted := h.next.Enabled(ctx, r.Level)
	if h.set.levels.Load() != nil {
		if least, ok := h.set.inherited(h.set.nameAt(r.PC)); ok {
			wanted = r.Level >= least
		}
	}
	if !wanted {
		return nil
	}
	return h.next.Handle(ctx, r)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.next.WithAttrs(attrs), h.set}
}

func (h handler) WithGroup(name string) slog.Handler { return handler{h.next.WithGroup(name), h.set} }
