package testutil

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// A LogEntry is one line of log.
type LogEntry struct {
	Time    time.Time
	Level   slog.Level
	Message string
	Attrs   map[string]string // a key inside a group is "group.key"
}

func (e LogEntry) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%v %s", e.Level, e.Message)
	for _, key := range slices.Sorted(maps.Keys(e.Attrs)) {
		fmt.Fprintf(&b, " %s=%s", key, e.Attrs[key])
	}
	return b.String()
}

// A LogRecorder keeps log entries of every level, for a test to look at. The zero
// value is ready, and is safe for concurrent use.
type LogRecorder struct {
	mu      sync.Mutex
	entries []LogEntry
}

// Logger returns a logger that writes to r.
func (r *LogRecorder) Logger() *slog.Logger {
	return slog.New(handler{r: r, attrs: map[string]string{}})
}

// Entries returns all that has been logged, oldest first.
func (r *LogRecorder) Entries() []LogEntry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.entries)
}

// Find returns the entries that have text in their message or attributes.
func (r *LogRecorder) Find(text string) []LogEntry {
	return slices.DeleteFunc(r.Entries(), func(e LogEntry) bool { return !strings.Contains(e.String(), text) })
}

// String returns the whole log, an entry on each line.
func (r *LogRecorder) String() string {
	var b strings.Builder
	for _, e := range r.Entries() {
		fmt.Fprintln(&b, e)
	}
	return b.String()
}

type handler struct {
	r      *LogRecorder
	prefix string // of the open groups
	attrs  map[string]string
}

func (handler) Enabled(context.Context, slog.Level) bool { return true }

func (h handler) Handle(_ context.Context, record slog.Record) error {
	e := LogEntry{record.Time, record.Level, record.Message, maps.Clone(h.attrs)}
	for a := range record.Attrs {
		flatten(e.Attrs, h.prefix, a)
	}
	h.r.mu.Lock()
	defer h.r.mu.Unlock()
	h.r.entries = append(h.r.entries, e)
	return nil
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = maps.Clone(h.attrs)
	for _, a := range attrs {
		flatten(h.attrs, h.prefix, a)
	}
	return h
}

func (h handler) WithGroup(name string) slog.Handler {
	h.prefix += name + "."
	return h
}

func flatten(into map[string]string, prefix string, a slog.Attr) {
	value := a.Value.Resolve()
	if value.Kind() != slog.KindGroup {
		into[prefix+a.Key] = value.String()
		return
	}
	if a.Key != "" {
		prefix += a.Key + "."
	}
	for _, a := range value.Group() {
		flatten(into, prefix, a)
	}
}
