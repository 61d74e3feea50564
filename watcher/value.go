package watcher

import (
	"context"
	"time"
)

// A Value is a variable that can be watched. The zero Value holds the zero T.
//
// Its methods are safe for concurrent use. It must not be copied after first use.
type Value[T any] struct {
	audience audience[T]
	value    T // guarded by audience.mu
}

// Get returns the current value.
func (v *Value[T]) Get() T {
	v.audience.mu.Lock()
	defer v.audience.mu.Unlock()
	return v.value
}

// Set changes the value and tells the watchers, even if it is equal to the last.
// They all get the same value, so nobody should change what it points to.
//
// Set never waits for a reader, runs no user code and allocates nothing, so it is
// safe to call under a lock.
func (v *Value[T]) Set(value T) {
	a := &v.audience
	a.mu.Lock()
	defer a.mu.Unlock()
	v.value = value
	if len(a.listeners) == 0 {
		return
	}
	now := time.Now()
	for _, l := range a.listeners {
		select {
		case <-l.w.events:
		default:
		}
		l.w.events <- value // there is room: nobody else sends
		l.lastEvent = now
	}
}

// Watch returns an inert watcher. Its first event is the value when a catacomb
// takes it, and a reader that falls behind gets only the latest. It uses no
// goroutine.
func (v *Value[T]) Watch(name string) *Watcher[T] {
	l := v.audience.newListener()
	l.w.inert.Init(kind, name, func(ctx context.Context) error {
		l.w.events = make(chan T, 1)
		return v.audience.join(ctx, l, &v.value)
	})
	return l.w
}
