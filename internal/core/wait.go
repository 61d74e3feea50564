package core

import (
	"context"
	"sync/atomic"
	"time"
)

// A Wait is something that a worker is waiting for.
type Wait struct {
	Since time.Time
	text  atomic.Pointer[string]
}

// Set says what is awaited now, and why.
func (w *Wait) Set(text string) { w.text.Store(&text) }

func (w *Wait) String() string {
	if text := w.text.Load(); text != nil {
		return *text
	}
	return ""
}

// ShowWait makes text the status of ctx's worker or task, if it has one, until end
// is called.
func ShowWait(ctx context.Context, text string) (end func()) {
	s := ScopeOf(ctx)
	if s == nil {
		return func() {}
	}
	w := &Wait{Since: time.Now()}
	w.Set(text)
	s.BeginWait(w)
	return func() { s.EndWait(w) }
}
