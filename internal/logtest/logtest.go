// Package logtest records what is logged, for tests to look at.
//
//	var log logtest.Recorder
//	ctx = catacomb.WithLogger(ctx, log.Logger())
//	// ...
//	assert.Equal(t, "root/cache", log.Find("slow to stop")[0].Attrs["worker"])
package logtest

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

// An Entry is one line of log.
type Entry struct {
	Time    time.Time
	Level   slog.Level
	Message string
	Attrs   map[string]string // a key inside a group is "group.key"
}

func (e Entry) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%v %s", e.Level, e.Message)
	for _, key := range slices.Sorted(maps.Keys(e.Attrs)) {
		fmt.Fprintf(&b, " %s=%s", key, e.Attrs[key])
	}
	return b.String()
}

// A Recorder keeps entries of every level. The zero value is ready, and is safe
// for concurrent use.
type Recorder struct {
	mu      sync.Mutex
	entries []Entry
}

// Logger returns a logger that writes to r.
func (r *Recorder) Logger() *slog.Logger { return slog.New(handler{r: r, attrs: map[string]string{}}) }

// Entries returns all that has been logged, oldest first.
func (r *Recorder) Entries() []Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.entries)
}

// Find returns the entries that have text in their message or attributes.
func (r *Recorder) Find(text string) []Entry {
	return slices.DeleteFunc(r.Entries(), func(e Entry) bool { return !strings.Contains(e.String(), text) })
}

// String returns the whole log, an entry on each line.
func (r *Recorder) String() string {
	var b strings.Builder
	for _, e := range r.Entries() {
		fmt.Fprintln(&b, e)
	}
	return b.String()
}

type handler struct {
	r      *Recorder
	prefix string // of the open groups
	attrs  map[string]string
}

func (handler) Enabled(context.Context, slog.Level) bool { return true }

func (h handler) Handle(_ context.Context, record slog.Record) error {
	e := Entry{record.Time, record.Level, record.Message, maps.Clone(h.attrs)}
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
