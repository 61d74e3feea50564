package watcher

import (
	"context"
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/core"
)

// An audience is the running watchers of a Value or a Hub.
type audience[T any] struct {
	// mu guards the rest, and the listeners. Nothing that can wait is done under
	// it, and no catacomb is called.
	mu        sync.Mutex
	listeners []*listener[T]
}

// A listener is a watcher's place in an audience. It holds the watcher's catacomb
// back from death, and whoever removes it must release that.
type listener[T any] struct {
	w          *Watcher[T]
	invocation core.Invocation
	index      int // in listeners, or -1
	removed    bool
	lastEvent  time.Time
}

// newListener returns the place of a new watcher, which has yet to join.
func (a *audience[T]) newListener() *listener[T] {
	l := &listener[T]{w: newWatcher[T](), index: -1}
	l.w.describe = func(r *catacomb.Report) { a.describe(l, r) }
	return l
}

// join starts l's watcher, with no goroutine. If first is set, it is read under
// mu and is the first event.
func (a *audience[T]) join(ctx context.Context, l *listener[T], first *T) error {
	l.invocation = core.Invocation{Context: ctx, Hold: true, OnDying: func() {
		a.mu.Lock()
		removed := a.remove(l)
		a.mu.Unlock()
		if removed {
			l.release()
		}
	}}
	if err := catacomb.Invoke(&l.invocation, catacomb.Plan{Name: l.w.inert.Name(), Site: &l.w.c}); err != nil {
		return err
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if l.removed {
		return nil
	}
	l.index = len(a.listeners)
	a.listeners = append(a.listeners, l)
	if first != nil {
		l.w.events <- *first
		l.lastEvent = time.Now()
	}
	return nil
}

// remove reports whether it was this call that removed l. It is called with mu
// held, and moves the last listener to l's index.
func (a *audience[T]) remove(l *listener[T]) bool {
	if l.removed {
		return false
	}
	l.removed = true
	if l.index >= 0 {
		end := len(a.listeners) - 1
		moved := a.listeners[end]
		a.listeners[l.index], moved.index = moved, l.index
		a.listeners[end] = nil
		a.listeners, l.index = a.listeners[:end], -1
	}
	return true
}

func (l *listener[T]) release() { l.invocation.Scope.Release() }

func (a *audience[T]) describe(l *listener[T], r *catacomb.Report) {
	a.mu.Lock()
	defer a.mu.Unlock()
	setEventAge(r, l.lastEvent)
	if l.index >= 0 && len(l.w.events) > 0 {
		core.SetDetail(&r.Details, detailUnread, len(l.w.events))
	}
}
